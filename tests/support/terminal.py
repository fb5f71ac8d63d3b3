"""Runs the program on a pseudo-terminal, as a person at a keyboard does."""

import contextlib
import os
import re
import select
import subprocess
import termios
import time

from support.programs import DEADLINE, SANITIZER_REPORT, Environment, Programs

ENTER, CTRL_C, CTRL_D, UP, DOWN, LEFT = "\r", "\x03", "\x04", "\x1b[A", "\x1b[B", "\x1b[D"
STYLE = re.compile(r"\x1b\[[\d;]*m")


class Terminal:
    """`text` is all that the program has written, with its control sequences, and with \\n for \\r\\n."""

    def __init__(self, programs: Programs, *args: object, env: Environment | None = None, stdout=None):
        self._keyboard, self._device = os.openpty()
        termios.tcsetwinsize(self._device, (24, 100))
        self._first_modes = termios.tcgetattr(self._device)
        self._bytes = b""
        self._seen = 0
        self.process = subprocess.Popen(
            ["setsid", "--ctty", programs.path(), *map(str, args)],
            stdin=self._device,
            stdout=stdout or self._device,
            stderr=self._device,
            env=programs.environment({"TERM": "xterm", "NO_COLOR": None, "LC_ALL": "C", **(env or {})}),
            cwd=programs.folder,
        )

    @property
    def text(self) -> str:
        return self._bytes.replace(b"\r\n", b"\n").decode(errors="replace")

    def _read(self, timeout: float) -> bool:
        is_ready = bool(select.select([self._keyboard], [], [], timeout)[0])
        if is_ready:
            self._bytes += os.read(self._keyboard, 65536)
        return is_ready

    def expect(self, pattern: str) -> str:
        """Waits for a regular expression, and returns what has come since the last one, up to its end."""
        deadline = time.monotonic() + DEADLINE
        while not (match := re.compile(pattern).search(self.text, self._seen)):
            is_running = self.process.poll() is None and time.monotonic() < deadline
            assert self._read(0.05) or is_running, f"no {pattern!r} in {self.text[self._seen :]!r}"
        start, self._seen = self._seen, match.end()
        return self.text[start : self._seen]

    def type(self, keys: str) -> None:
        os.write(self._keyboard, keys.encode())

    def prompt(self) -> str:
        """Waits until a chat reads keys, and returns what it has shown until then."""
        shown = self.expect(r"\n(\x1b\[0m)?(\x1b\[\?2004h)?> ")
        deadline = time.monotonic() + DEADLINE
        while termios.tcgetattr(self._device)[3] & termios.ISIG:
            assert time.monotonic() < deadline, "the line editor did not take the terminal"
            self._read(0.01)
        return shown

    def enter(self, keys: str) -> str:
        """Types at a chat's prompt, and returns what it shows until the next."""
        self.type(keys + ENTER)
        return self.prompt()

    def wait(self) -> int:
        """The exit status. The terminal must be as it was found."""
        deadline = time.monotonic() + DEADLINE
        while self.process.poll() is None:
            assert time.monotonic() < deadline, f"still running:\n{self.text}"
            self._read(0.02)
        while self._read(0):
            pass
        assert not SANITIZER_REPORT.search(self.text), self.text
        assert termios.tcgetattr(self._device) == self._first_modes
        return self.process.returncode

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self.process.kill()
        self.process.wait()
        os.close(self._keyboard)
        os.close(self._device)
