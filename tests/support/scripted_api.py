"""Another maker's server of the OpenAI API, which records what it is asked and answers as a test says."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.programs import DEADLINE

HOLD = object()  # in an answer: go silent until the client leaves


def delta(finish_reason: str | None = None, **members: str) -> dict:
    return {"choices": [{"index": 0, "delta": members, "finish_reason": finish_reason}]}


class Handler(BaseHTTPRequestHandler):
    server: "ScriptedApi"
    timeout = DEADLINE

    def answer(self, status: int, body: dict) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self) -> None:
        if self.path != f"{self.server.base}/models":
            return self.answer(404, {})
        self.answer(200, {"data": [{"id": "first"}, {"id": "second"}]})

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != f"{self.server.base}/chat/completions":
            return self.answer(404, {})
        self.server.requests.append(body)
        numbered = [delta(content=f"reply {len(self.server.requests)}"), delta("stop")]
        events = self.server.answers.pop(0) if self.server.answers else numbered
        if isinstance(events, tuple):
            return self.answer(*events)
        self.send_response(200)
        self.end_headers()
        for event in events:
            if event is HOLD:
                self.rfile.read(1)
                return self.server.client_left.set()
            self.wfile.write(f": ping\r\n\r\ndata: {json.dumps(event)}\r\n\r\n".encode())

    def log_message(self, *_: object) -> None:
        pass


class ScriptedApi(ThreadingHTTPServer):
    """Each of `answers` is a list of events, or a status and a body. After them, request N gets "reply N"."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.base = "/v1"
        self.answers: list[list | tuple] = []
        self.requests: list[dict] = []
        self.client_left = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def said(self) -> list[str]:
        """The texts of the latest request's messages."""
        return [message["content"] for message in self.requests[-1]["messages"]]

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
