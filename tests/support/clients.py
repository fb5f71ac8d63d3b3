"""Runs real clients with the lines of docs/clients.md: in an empty environment, with only loopback."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from support.paths import DOWNLOADS, ROOT
from support.programs import Process, Programs

PORT = 8080  # as in the docs; the namespace has it free
CLIENT_DEADLINE = 300.0
# Those that are too large for .venv, each in an environment of its own.
PINS = {
    "codex": ("openai-codex-cli-bin==0.173.0", "mcp==2.4.1"),
    "claude-code": ("claude-agent-sdk==0.2.205",),
    "lm-eval": ("lm-eval[api,hf]==0.4.13", "transformers==5.27.1"),
    "open-webui": ("open-webui==0.12.4",),
}
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "ANONYMIZED_TELEMETRY": "false",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OFFLINE_MODE": "true",
}


def blocks(heading: str) -> list[str]:
    """The fenced blocks under a heading of the page."""
    sections = re.split(r"^## ", (ROOT / "docs/clients.md").read_text(), flags=re.MULTILINE)
    [section] = [text for text in sections if text.startswith(heading + "\n")]
    return re.findall(r"^```\w+\n(.*?)^```", section, re.MULTILINE | re.DOTALL)


def installed(name: str) -> Path:
    """The environment of a client in PINS, which is made once. Needs the network."""
    folder = DOWNLOADS / "clients" / name
    record, pins = folder / "pins.txt", "\n".join(PINS[name])
    if not record.is_file() or record.read_text() != pins:
        uv = (sys.executable, "-m", "uv", "--quiet", "--system-certs")
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        subprocess.run([*uv, "pip", "install", "--python", folder, *PINS[name]], check=True)
        record.write_text(pins)
    return folder


class Client:
    """A user's shell, whose home and working folder are new."""

    def __init__(self, programs: Programs):
        self._programs = programs
        self.home = Path(tempfile.mkdtemp(prefix="client-", dir=programs.folder))
        self.path = [Path(sys.executable).parent, Path("/usr/bin"), Path("/bin")]

    def start(self, script: str, **variables: object) -> Process:
        own = {"HOME": self.home, "PATH": ":".join(map(str, self.path)), **NO_TELEMETRY, **variables}
        env = dict.fromkeys([*os.environ, "UBSAN_OPTIONS"]) | own
        return self._programs.start("-e", "-c", script, program="/bin/bash", env=env, cwd=self.home)

    def run(self, script: str, **variables: object) -> str:
        """Returns what it printed."""
        process = self.start(script, **variables)
        assert process.wait(CLIENT_DEADLINE) == 0, process.describe()
        return process.stdout

    def run_python(self, code: str) -> str:
        (self.home / "example.py").write_text(code)
        return self.run("python example.py")
