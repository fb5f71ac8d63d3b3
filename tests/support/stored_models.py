"""Fills a download cache, and looks at it through `bramble list` and through the file system."""

import json
import os
from pathlib import Path

from support.hub import NAME, Hub
from support.programs import Programs, wait_until


def cache_of(programs: Programs) -> Path:
    return programs.home / ".cache/bramble"


def repository_of(programs: Programs, name: str = NAME) -> Path:
    return cache_of(programs) / "models/v1" / name


def store_of(programs: Programs) -> Path:
    return programs.home / "ollama/models"


def run(programs: Programs, *args: object, check: bool = True, **env: object):
    """Without the machine's own Ollama store."""
    return programs.run(*args, env={"OLLAMA_MODELS": store_of(programs)} | env, check=check)


def listed(programs: Programs, **env: object) -> dict[str, dict]:
    models = json.loads(run(programs, "list", "--json", **env).stdout)["models"]
    by_name = {model["name"]: model for model in models}
    assert len(by_name) == len(models)
    return by_name


def statuses(programs: Programs) -> dict[str, str]:
    return {name: model["status"] for name, model in listed(programs).items()}


def tree(folder: Path) -> dict[str, bytes | str | None]:
    """Everything below a folder: a file's content, a link's target, or None for a folder."""

    def content(path: Path) -> bytes | str | None:
        return os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None

    return {str(path.relative_to(folder)): content(path) for path in folder.rglob("*")}


def disk_bytes(folder: Path) -> int:
    """Of the files below a folder, without following links, and with hard links counted once."""
    files = [path.stat() for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
    return sum({file.st_ino: file.st_size for file in files}.values())


def shown_size(size: int) -> str:
    return f"{size / 1e3:.1f} kB" if size < 1e6 else f"{size / 1e6:.1f} MB"


def store_download(programs: Programs, name: str, model: Path) -> Path:
    """Puts a file or a folder's files in the cache as OWNER/NAME, and returns the snapshot."""
    folder, commit = repository_of(programs, name), "c" * 40
    root, snapshot = model if model.is_dir() else model.parent, folder / "snapshots" / commit
    files = sorted(filter(Path.is_file, model.rglob("*"))) if model.is_dir() else [model]
    names = sorted((str(file.relative_to(root)) for file in files), key=lambda path: "/" in path)
    for path in names:
        (snapshot / path).parent.mkdir(parents=True, exist_ok=True)
        (snapshot / path).write_bytes((root / path).read_bytes())
    (folder / "refs").mkdir()
    (folder / "refs/default").write_text("\n".join([commit, *names, ""]))
    return snapshot


def start_stalled_pull(programs: Programs, hub: Hub, name: str, file: str):
    """Returns a `pull` that holds the lock and has written a part of the file."""
    hub.faults[file].append("stall")
    process = programs.start("pull", name, env=hub.env)
    partial = repository_of(programs) / "snapshots" / hub.commit / f"{file}.partial"
    wait_until(lambda: partial.exists() and partial.stat().st_size > 0, "a part of the file")
    return process


def fill_hugging_face_cache(programs: Programs, hub: Hub) -> Path:
    shared = programs.home / ".cache/huggingface/hub/models--owner--tiny"
    (shared / "blobs").mkdir(parents=True)
    for path, content in hub.files.items():
        (shared / "blobs" / hub.etag(path)).write_bytes(content)
    return shared
