"""The steps that make a release store something, and that make this build use it."""

import contextlib
import hashlib
import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.programs import Programs
from support.random_model import write_model
from support.shapes import Shape
from support.terminal import Terminal

COMMIT = "0123456789abcdef0123456789abcdef01234567"
# The name to pull, and the flags to run it with. Between them, these two have every role of a tensor.
DOWNLOADS = {"samples/dense": ("--quantize", "q8_0"), "samples/mixture:Q4_0": ()}
DENSE = Shape("qwen2", 32, 64, 2, 2, 2, 32, 260, tied=True, context=512)
MIXTURE = Shape("qwen3moe", 32, 64, 2, 2, 2, 32, 260, experts=3, experts_used=2, context=512)
# Shares are remembered for models of 32 MB or more. These are narrow, so that they compute little for each
# value that they send.
WORTH_MEASURING = {
    "dense": Shape("llama", 64, 16384, 6, 2, 2, 32, 260, context=512),
    "mixture": Shape("qwen3moe", 64, 8192, 3, 2, 2, 32, 260, experts=4, experts_used=2, context=512),
}
# What is typed, and the message that it makes.
TYPED = {'größer "as"\x1b\r世界 \\n': 'größer "as"\n世界 \\n', "second": "second", "last": "last"}


class HubHandler(BaseHTTPRequestHandler):
    server: "StaticHub"

    def do_GET(self) -> None:
        self.server.authorizations.append(self.headers["Authorization"])
        repository, _, rest = self.path.removeprefix("/api/models").partition("/tree/")
        if rest:
            files = (self.server.folder / repository[1:]).iterdir()
            body = json.dumps([{"type": "file", "path": file.name} for file in files]).encode()
        else:
            repository, _, rest = self.path.partition("/resolve/")
            file = self.server.folder / repository[1:] / rest.partition("/")[2]
            if not file.is_file():
                return self.send_error(404)
            body = file.read_bytes()
            if self.command == "GET":
                self.server.downloads.append(file.name)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_: object) -> None:
        pass


class StaticHub(ThreadingHTTPServer):
    """Serves FOLDER/OWNER/NAME as the Hugging Face hub would."""

    def __init__(self, folder: Path):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.folder = folder
        self.authorizations: list[str | None] = []  # of every request
        self.downloads: list[str] = []
        self.env = {"HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}", "no_proxy": "127.0.0.1"}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


def write_repositories(folder: Path) -> Path:
    write_model(folder / "samples/dense", DENSE, "bf16")
    (folder / "samples/mixture").mkdir()
    write_model(folder / "samples/mixture/mixture-Q4_0.gguf", MIXTURE, "q4_0")
    return folder


def weights_file(cache: Path, name: str) -> Path:
    snapshot = cache / "models/v1" / name.partition(":")[0] / "snapshots" / COMMIT
    (file,) = (file for file in snapshot.iterdir() if file.suffix in (".gguf", ".safetensors"))
    return file


def model_flags(name: str) -> tuple:
    return ("--model", name, *DOWNLOADS[name], "--nthreads", 1)


def perplexity(programs: Programs, *flags: object, env: dict | None = None) -> float:
    command = ("perplexity", "--json", "--prompt", "Any text will do here.", *flags)
    return json.loads(programs.run(*command, env=env or {"HF_HUB_OFFLINE": 1}).stdout)["perplexity"]


def load_onto_worker(programs: Programs, name: str, worker_cache: Path) -> tuple[int, float]:
    """The bytes of weights that a new worker is sent, and the perplexity that it then helps to compute."""
    worker = programs.worker("--cache-dir", worker_cache)
    flags = (*model_flags(name), "--workers", worker.address, "--shares", "1,2")
    bench = ("bench", "--json", "--prompt-tokens", 0, "--decode-tokens", 1, "--repetitions", 1)
    report = json.loads(programs.run(*bench, *flags, env={"HF_HUB_OFFLINE": 1}).stdout)
    result = report["weight_bytes_sent"], perplexity(programs, *flags)
    worker.stop()
    return result


def planned_shares(programs: Programs, model: Path, cache: Path) -> list[float]:
    """Plans for two nodes whose link is so slow that it alone sets their speeds, which are thus equal."""
    nodes = ("--local-workers", 1, "--nthreads", 1, "--link", "1mbit,1ms", "--cache-dir", cache)
    plan = programs.run(
        "plan", "--json", "--model", model, *nodes, env={"BRAMBLE_ISA": "scalar", "BRAMBLE_SPLIT": "rows"}
    )
    return [node["share"] for node in json.loads(plan.stdout)["nodes"]]


@contextlib.contextmanager
def chatting(programs: Programs, *flags: object, env: dict | None = None) -> Iterator[Terminal]:
    with contextlib.closing(Terminal(programs, "chat", *flags, env=env)) as terminal:
        terminal.prompt()
        yield terminal
