"""Writes stores as Ollama does, after the package `manifest` of its commit 03224ff."""

import hashlib
import json
from pathlib import Path

MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"
LIST = "application/vnd.ollama.manifest.list.v2+json"


def write_blob(store: Path, content: bytes | dict) -> str:
    """Returns the digest."""
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    digest = hashlib.sha256(data).hexdigest()
    (store / "blobs").mkdir(parents=True, exist_ok=True)
    (store / "blobs" / f"sha256-{digest}").write_bytes(data)
    return f"sha256:{digest}"


def manifest_of(store: Path, *layers: tuple[str, bytes | dict]) -> dict:
    """Stores the layers, each a kind and its content."""
    entries = [
        {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": write_blob(store, content)}
        for kind, content in layers
    ]
    return {"schemaVersion": 2, "mediaType": MANIFEST, "layers": entries}


def list_of(**children: str | dict) -> dict:
    """By runner: the digest of a manifest, or the manifest itself."""
    entries = [
        ({"mediaType": MANIFEST, "digest": child} if isinstance(child, str) else child) | {"runner": runner}
        for runner, child in children.items()
    ]
    return {"schemaVersion": 2, "mediaType": LIST, "manifests": entries}


def link_manifest(store: Path, name: str, manifest: dict, host: str = "ollama.com") -> Path:
    """Names a manifest as Ollama 0.40 does. `name` is NAMESPACE/NAME/TAG."""
    link = store / "manifests-v2" / host / name
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to("../../../../blobs/" + write_blob(store, manifest).replace(":", "-"))
    return link


def write_ollama(
    store: Path, name: str, layers: dict[str, bytes | dict], host: str = "registry.example"
) -> None:
    """Stores a model as earlier versions do."""
    path = store / "manifests" / host / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(manifest_of(store, *layers.items())))
