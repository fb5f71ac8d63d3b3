"""A reverse proxy with the server under a sub-path. A test may write a chat's reply in the model's place."""

import contextlib
import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.api_client import connect
from support.programs import DEADLINE, Process

from .tab import LAN_NAME

PREFIX = "/apps/llm"


class Script:
    """The events of one reply, which reach the page as they are added."""

    def __init__(self):
        self.parts: queue.Queue[bytes | None] = queue.Queue()

    def event(self, delta: dict | None = None, finish_reason: str | None = None, **fields) -> "Script":
        chunk = {"choices": [{"index": 0, "delta": delta or {}, "finish_reason": finish_reason}]} | fields
        self.parts.put(f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n".encode())
        return self

    def say(self, *pieces: str) -> "Script":
        for piece in pieces:
            self.event({"content": piece})
        return self

    def finish(self, **fields) -> None:
        self.event(finish_reason="stop", **fields)
        self.parts.put(b"data: [DONE]\n\n")
        self.hang_up()

    def hang_up(self) -> None:
        self.parts.put(None)


class Handler(BaseHTTPRequestHandler):
    server: "Proxy"

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with contextlib.suppress(ConnectionError):  # the page has stopped listening
            if not self.path.startswith(f"{PREFIX}/"):
                self.send_error(404)
            elif self.path.endswith("/chat/completions") and not self.server.pending.empty():
                self.play(self.server.pending.get())
            else:
                self.forward(body)

    do_POST = do_GET

    def play(self, script: Script) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        while part := script.parts.get(timeout=DEADLINE):
            self.wfile.write(part)

    def forward(self, body: bytes) -> None:
        with contextlib.closing(connect(self.server.upstream)) as connection:
            connection.request(self.command, self.path.removeprefix(PREFIX), body or None, dict(self.headers))
            response = connection.getresponse()
            self.send_response(response.status)
            for name, value in response.getheaders():
                if name not in ("Connection", "Keep-Alive", "Transfer-Encoding"):
                    self.send_header(name, value)
            self.end_headers()
            while part := response.read1():
                self.wfile.write(part)

    def log_message(self, *_) -> None:
        pass


class Proxy(ThreadingHTTPServer):
    request_queue_size = 32

    def __init__(self, upstream: Process):
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream = upstream
        self.url = f"http://{LAN_NAME}:{self.server_port}{PREFIX}/"
        self.pending: queue.Queue[Script] = queue.Queue()
        self._scripts: list[Script] = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def script(self) -> Script:
        """Answers the next chat request."""
        self._scripts.append(Script())
        self.pending.put(self._scripts[-1])
        return self._scripts[-1]

    def __exit__(self, *_) -> None:
        for script in self._scripts:
            script.hang_up()
        self.shutdown()
        self.server_close()
