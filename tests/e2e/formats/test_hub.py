"""Downloads, against a loopback server that answers as the Hugging Face hub does, and fails on demand."""

import hashlib
import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote

import pytest

from support.programs import free_port, wait_until
from support.random_model import write_hf
from support.shapes import SHAPES

NAME = "owner/tiny"
WEIGHTS = "model.safetensors"


def is_large(path: str) -> bool:
    return path.endswith((".safetensors", ".gguf"))


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, headers=None, body=b"", sent=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:sent])

    def do_GET(self):
        hub, path = self.server.hub, unquote(self.path)
        on_cdn = self.server is hub.cdn
        hub.tokens[on_cdn].add(self.headers["Authorization"])
        if hub.refusals and not on_cdn:
            self.reply(*hub.refusals.pop(0))
        elif path.startswith("/content/"):
            self.send_content(hub, path.removeprefix("/content/"))
        elif path.startswith(f"/api/models/{NAME}/tree/") and hub.lists_files:
            self.send_page(hub, int(path.partition("page=")[2] or 0))
        elif path.startswith(f"/{NAME}/resolve/"):
            self.resolve(hub, *path.split("/", 5)[4:])
        else:
            self.reply(401, {"X-Error-Code": "RepoNotFound"})

    do_HEAD = do_GET

    def send_page(self, hub, page):
        more = {"Link": f'<{hub.url}/api/models/{NAME}/tree/main?page={page + 1}>; rel="next"'}
        entries = [{"type": "file", "path": sorted(hub.files)[page]}]
        self.reply(200, more if page + 1 < len(hub.files) else {}, json.dumps(entries).encode())

    def resolve(self, hub, revision, path):
        if path not in hub.files or revision not in ("main", hub.commit):
            self.reply(404, {"X-Error-Code": "EntryNotFound"})
            return
        headers = {"X-Repo-Commit": hub.commit, "X-Linked-Etag": f'"{hub.etag(path)}"'}
        headers["Location"] = f"/content/{quote(path)}"
        if is_large(path):
            headers["X-Linked-Size"] = len(hub.files[path])
            headers["Location"] = f"http://127.0.0.1:{hub.cdn.server_port}{headers['Location']}"
        self.reply(302 if is_large(path) else 307, headers)

    def send_content(self, hub, path):
        content, fault = hub.files[path], None
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        if self.command == "GET":
            hub.downloads[path].append(start)
            fault = hub.faults[path].pop(0) if hub.faults[path] else None
        if fault == "damage":
            content = content[:-1] + bytes([content[-1] ^ 1])
        if fault == "whole" or start == 0:
            status, headers, body = 200, {}, content + (b"more" if fault == "long" else b"")
        else:
            status, body = 206, content[start:]
            headers = {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"}
        if isinstance(fault, int):
            self.reply(fault, {"RateLimit": '"resolvers";r=0;t=1'}, b"an error page")
            return
        self.reply(status, headers, body, 100_000 if fault in ("cut", "stall") else None)
        if fault == "stall":
            hub.resume.wait(60)


class Hub:
    def __init__(self, folder: Path):
        self.files = {path.name: path.read_bytes() for path in folder.iterdir()}
        self.commit = "a" * 40
        self.lists_files = True
        self.refusals = []  # replies that the next requests get
        self.faults = defaultdict(list)  # by file: what its next downloads suffer
        self.downloads = defaultdict(list)  # by file: the first byte of each download
        self.tokens = defaultdict(set)  # by whether the CDN got them
        self.resume = threading.Event()
        self.main, self.cdn = (ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2))
        self.url = f"http://127.0.0.1:{self.main.server_port}"
        self.env = {"HF_ENDPOINT": self.url + "/", "no_proxy": "127.0.0.1"}
        for server in (self.main, self.cdn):
            server.hub = self
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def etag(self, path: str) -> str:
        content = self.files[path]
        if is_large(path):
            return hashlib.sha256(content).hexdigest()
        return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()

    def close(self):
        self.resume.set()
        for server in (self.main, self.cdn):
            server.shutdown()
            server.server_close()


@pytest.fixture
def hub(random_model):
    started = Hub(random_model("tiny", "f16", "hf"))
    yield started
    started.close()


def pull(programs, hub, name=NAME, **env) -> Path:
    return Path(programs.run("pull", name, env=hub.env | env).stdout.strip())


def failure(programs, hub, name=NAME, **env) -> str:
    process = programs.run("pull", name, env=hub.env | env, check=False)
    assert process.returncode != 0
    return process.stderr


def opens(programs, hub, name=NAME, **env) -> bool:
    cache = programs.home / ".cache" / "bramble"
    return programs.tool("sources_describe", cache, name, env=hub.env | env, check=False).returncode == 0


def contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_pulled_model_starts_without_the_hub(programs, hub):
    assert "HF_HUB_OFFLINE" in failure(programs, hub, HF_HUB_OFFLINE=1)
    assert not hub.tokens
    hub.lists_files = False
    assert contents(pull(programs, hub)) == hub.files
    hub.tokens.clear()
    assert opens(programs, hub)
    assert not hub.tokens


def test_sharded_safetensors(programs, hub, tmp_path):
    hub.files = contents(write_hf(tmp_path, SHAPES["tiny"], "f16", shards=3))
    assert opens(programs, hub)
    assert hub.downloads == {path: [0] for path in hub.files}


def test_tokenize_fetches_no_weights(programs, hub):
    assert "256" in programs.run("tokenize", "--model", NAME, stdin="th", env=hub.env).stdout
    assert WEIGHTS not in hub.downloads
    assert opens(programs, hub)


def test_an_unsupported_model_is_refused_before_its_weights(programs, hub):
    hub.files["config.json"] = b'{"model_type": "gemma3"}'
    assert "'gemma3' is not supported" in failure(programs, hub)
    assert WEIGHTS not in hub.downloads


def test_a_quantisation_chooses_its_gguf_with_all_parts(programs, hub):
    parts = [f"Q8_0/tiny é-Q8_0-0000{part}-of-00002.gguf" for part in (1, 2)]
    others = ["tiny-Q4_K_M.gguf", "mmproj-Q8_0.gguf", "../outside-Q8_0.gguf"]
    hub.files = {path: path.encode() for path in parts + others}
    assert pull(programs, hub, f"{NAME}:q8_0").read_text() == parts[0]
    assert list(hub.downloads) == parts
    assert pull(programs, hub).name == "tiny-Q4_K_M.gguf"
    assert "'tiny-Q4_K_M.gguf'" in failure(programs, hub, f"{NAME}:Q2_K")


def test_a_gguf_is_found_without_a_listing(programs, hub, tiny_model):
    hub.files, hub.lists_files = {"tiny-q4_0.gguf": tiny_model.read_bytes()}, False
    assert opens(programs, hub, f"{NAME}:Q4_0")


@pytest.mark.parametrize(
    ("faults", "starts"),
    [
        (["cut"] * 7, list(range(0, 800_000, 100_000))),
        (["cut", "whole"], [0, 100_000]),
        (["cut", 503, 429], [0, 100_000, 100_000, 100_000]),
        (["damage"], [0, 0]),
    ],
)
def test_a_download_survives_faults(programs, hub, faults, starts):
    hub.faults[WEIGHTS] = list(faults)
    assert contents(pull(programs, hub)) == hub.files
    assert hub.downloads[WEIGHTS] == starts


@pytest.mark.parametrize(
    ("path", "faults", "words"),
    [
        (WEIGHTS, ["damage"] * 2, "checksum"),
        ("tokenizer.json", ["damage"] * 2, "checksum"),
        (WEIGHTS, ["long"], "sent more"),
        (WEIGHTS, ["cut", *[500] * 5], "HTTP 500"),
    ],
)
def test_a_failed_download_is_never_taken_for_whole(programs, hub, path, faults, words):
    hub.faults[path] = list(faults)
    assert words in failure(programs, hub)
    assert not list(programs.home.rglob(path))
    assert not opens(programs, hub, HF_HUB_OFFLINE=1)
    assert contents(pull(programs, hub)) == hub.files


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_second_process_waits_then_resumes(programs, hub, end):
    hub.faults[WEIGHTS] = ["stall"]
    first = programs.start("pull", NAME, env=hub.env)
    wait_until(
        lambda: [path.stat().st_size for path in programs.home.rglob(WEIGHTS + ".partial")] == [100_000],
        "the download to stall",
    )
    second = programs.start("pull", NAME, env=hub.env)
    second.wait_for_output("waiting for another process")
    getattr(first, end)()
    assert second.wait() == 0
    assert contents(Path(second.stdout.strip())) == hub.files
    assert hub.downloads == {path: [0] for path in hub.files} | {WEIGHTS: [0, 100_000]}


def test_a_new_commit_fetches_only_what_changed(programs, hub):
    old = pull(programs, hub)
    hub.commit, hub.files["config.json"] = "b" * 40, hub.files["config.json"] + b"\n"
    hub.downloads.clear()
    assert contents(pull(programs, hub)) == hub.files
    assert list(hub.downloads) == ["config.json"]
    assert not old.exists()


def test_the_token_goes_to_the_hub_alone(programs, hub, tmp_path):
    (tmp_path / "token").write_text("from-file\r\n")
    pull(programs, hub, HF_HOME=tmp_path)
    assert hub.tokens == {False: {"Bearer from-file"}, True: {None}}
    hub.tokens.clear()
    pull(programs, hub, HF_HOME=tmp_path, HF_TOKEN="from-variable")
    assert hub.tokens == {False: {"Bearer from-variable"}}


def test_the_hubs_refusals_are_explained(programs, hub):
    assert "check the spelling" in failure(programs, hub, "owner/typo")
    hub.refusals = [(401, {"X-Error-Code": "GatedRepo"})]
    assert "accept its terms" in failure(programs, hub)
    hub.refusals = [(200, {}, b"<html>Sign in to the network")]
    assert "check HF_ENDPOINT" in failure(programs, hub)
    hub.close()
    assert "check the network" in failure(programs, hub)
    assert not list(programs.home.rglob("owner"))


def test_a_dead_proxy_is_named_and_not_the_hub_alone(programs):
    port = free_port()
    env = {"HF_ENDPOINT": "http://hub.invalid", "http_proxy": f"http://127.0.0.1:{port}", "no_proxy": ""}
    assert f"port {port}: Connection refused" in programs.run("pull", NAME, env=env, check=False).stderr


def test_the_hugging_face_cache_is_reused(programs, hub, tmp_path):
    shared = tmp_path / "models--owner--tiny"
    for folder in ("refs", "blobs", f"snapshots/{hub.commit}"):
        (shared / folder).mkdir(parents=True)
    (shared / "refs" / "main").write_text(hub.commit)
    for path, content in hub.files.items():
        (shared / "blobs" / hub.etag(path)).write_bytes(content)
        (shared / "snapshots" / hub.commit / path).symlink_to(f"../../blobs/{hub.etag(path)}")
    assert opens(programs, hub, HF_HUB_CACHE=tmp_path, HF_HUB_OFFLINE=1)
    assert contents(pull(programs, hub, HF_HUB_CACHE=tmp_path)) == hub.files
    assert not hub.downloads

    (shared / "blobs" / hub.etag(WEIGHTS)).unlink()
    assert opens(programs, hub, HF_HUB_CACHE=tmp_path)
    assert list(hub.downloads) == [WEIGHTS]
