"""A loopback server that answers as the Hugging Face hub does, and fails on demand."""

import hashlib
import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote

NAME = "owner/tiny"
OLD_NAME = "owner/renamed"
EXPIRED_TOKEN = "hf_expired"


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
        elif not on_cdn and self.headers["Authorization"] == f"Bearer {EXPIRED_TOKEN}":
            self.reply(401, {"X-Error-Message": "Invalid credentials in Authorization header"})
        elif not on_cdn and path.startswith(tuple(hub.answers)):
            self.reply(*next(answer for start, answer in hub.answers.items() if path.startswith(start)))
        elif OLD_NAME in path:
            self.reply(307, {"Location": hub.moved_to + self.path.replace(OLD_NAME, NAME)})
        elif path.startswith("/content/"):
            self.send_content(hub, path.removeprefix("/content/"))
        elif path.startswith(f"/api/models/{NAME}/tree/") and hub.lists_files:
            self.send_page(hub, int(path.partition("page=")[2] or 0))
        elif path.startswith(f"/{NAME}/resolve/"):
            self.resolve(hub, *map(unquote, self.path.split("/", 5)[4:]))
        else:
            self.reply(401, {"X-Error-Code": "RepoNotFound"})

    do_HEAD = do_GET

    def send_page(self, hub, page):
        more = {"Link": f'<{hub.public_url}/api/models/{NAME}/tree/main?page={page + 1}>; rel="next"'}
        entries = [{"type": "file", "path": sorted(hub.files)[page]}]
        self.reply(200, more if page + 1 < len(hub.files) else {}, json.dumps(entries).encode())

    def resolve(self, hub, revision, path):
        if revision not in (hub.branch, hub.commit):
            self.reply(
                404, {"X-Error-Code": "RevisionNotFound", "X-Error-Message": f"Invalid rev id: {revision}"}
            )
            return
        if path not in hub.files:
            self.reply(404, {"X-Error-Code": "EntryNotFound"})
            return
        headers = {"X-Repo-Commit": hub.commit, "X-Linked-Etag": f'"{hub.etag(path)}"'}
        headers["Location"] = f"/content/{quote(path)}"
        if is_large(path):
            headers["X-Linked-Size"] = len(hub.files[path])
            headers["Location"] = hub.cdn_url + headers["Location"]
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
        self.branch = "main"
        self.lists_files = True
        self.answers = {}  # by the start of a path: the reply that it always gets
        self.refusals = []  # replies that the next requests get
        self.faults = defaultdict(list)  # by file: what its next downloads suffer
        self.downloads = defaultdict(list)  # by file: the first byte of each download
        self.tokens = defaultdict(set)  # by whether the CDN got them
        self.resume = threading.Event()
        self.main, self.cdn = (ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2))
        self.url = f"http://127.0.0.1:{self.main.server_port}"
        self.cdn_url = f"http://127.0.0.1:{self.cdn.server_port}"
        self.moved_to = self.url  # what the redirects for OLD_NAME begin with
        self.public_url = self.url  # what the links to further pages begin with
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


def pull(programs, hub, name=NAME, **env) -> Path:
    return Path(programs.run("pull", name, env=hub.env | env).stdout.strip())


def failure(programs, hub, name=NAME, **env) -> str:
    process = programs.run("pull", name, env=hub.env | env, check=False)
    assert process.returncode != 0
    return process.stderr
