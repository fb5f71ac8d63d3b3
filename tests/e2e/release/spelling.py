"""Gives a command the same settings as flags, as variables or in a config file."""

import json
import tempfile

from support.programs import Process, Programs

SOURCES = ("flags", "variables", "file")


def as_flags(settings: dict) -> list:
    words = []
    for name, value in settings.items():
        values = [] if value is True else value if isinstance(value, list) else [value]
        words += ["--" + name.replace("_", "-"), *values]
    return words


def as_variables(settings: dict) -> dict:
    return {
        f"BRAMBLE_{name.upper()}": ",".join(map(str, value)) if isinstance(value, list) else value
        for name, value in settings.items()
    }


def as_toml(settings: dict) -> str:
    return "".join(
        f"{name.replace('_', '-')} = {json.dumps(value, default=str)}\n" for name, value in settings.items()
    )


class Speller:
    """Settings are keywords, with _ for -. True is a switch. Commands run in `programs.folder`."""

    def __init__(self, programs: Programs, source: str):
        self.programs, self._source = programs, source

    def start(self, command: str, stdin: str = "", **settings: object) -> Process:
        if self._source == "flags":
            return self.programs.start(command, *as_flags(settings), stdin=stdin)
        if self._source == "variables":
            return self.programs.start(command, env=as_variables(settings), stdin=stdin)
        with tempfile.NamedTemporaryFile("w", suffix=".toml", dir=self.programs.folder, delete=False) as file:
            file.write(as_toml(settings))
        return self.programs.start(command, "--config", file.name, stdin=stdin)

    def run(self, command: str, status: int = 0, **settings: object) -> Process:
        process = self.start(command, **settings)
        assert process.wait() == status, process.describe()
        return process

    def listen(self, command: str, **settings: object) -> Process:
        process = self.start(command, **({"port": 0, "nthreads": 1} | settings))
        process.wait_listening()
        return process

    def serve(self, **settings: object) -> Process:
        server = self.listen("serve", **settings)
        server.wait_ready()
        return server
