"""Runs the built programs as real processes, with deadlines, and leaves none behind."""

import contextlib
import http.client
import itertools
import os
import random
import re
import shlex
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from support.paths import BUILD_DIR

DEADLINE = 120.0  # seconds; generous, since it only has to end a hang
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|:\d+:\d+: runtime error: ")
LISTENING = re.compile(r"listening on (?:http://)?(\S+):(\d+)\D", re.IGNORECASE)

T = TypeVar("T")
Environment = Mapping[str, object]


def wait_until(condition: Callable[[], T], what: str, timeout: float = DEADLINE) -> T:
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout:g} s for {what}"
        time.sleep(0.02)
    return value


def own_ports() -> Iterator[int]:
    """Each of pytest's processes has a thousand, all below those that the kernel hands out.

    So no other test can take a port while its program is down, or answer in that program's place.
    """
    first = 10_000 + 1000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    return itertools.cycle(random.sample(range(first, first + 1000), 1000))


PORTS = own_ports()


def free_port() -> int:
    """A loopback port on which nothing listens."""
    for port in itertools.islice(PORTS, 1000):
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("every port of this process is taken")


def health_status(address: str) -> int:
    """The status of GET /health, or 0 when nothing answers."""
    connection = http.client.HTTPConnection(address, timeout=10)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status
    except (OSError, http.client.HTTPException):
        return 0
    finally:
        connection.close()


def decode(output: bytes) -> str:
    return output.decode(errors="replace")


class Process:
    """A program in the background. Its output goes to files, so that it never blocks on a pipe."""

    def __init__(self, command: list[str], env: dict[str, str], folder: Path, stdin: bytes, cwd: Path):
        self.command = command
        self.host, self.port = "", 0
        self._folder = folder
        (folder / "stdin").write_bytes(stdin)
        with (
            (folder / "stdin").open("rb") as source,
            (folder / "stdout").open("wb") as out,
            (folder / "stderr").open("wb") as err,
        ):
            self._popen = subprocess.Popen(command, stdin=source, stdout=out, stderr=err, env=env, cwd=cwd)
        self.pid = self._popen.pid

    @property
    def returncode(self) -> int | None:
        """None while it runs."""
        return self._popen.poll()

    @property
    def stdout_bytes(self) -> bytes:
        return (self._folder / "stdout").read_bytes()

    @property
    def stdout(self) -> str:
        return decode(self.stdout_bytes)

    @property
    def stderr(self) -> str:
        return decode((self._folder / "stderr").read_bytes())

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"http://{self.address}"

    def describe(self) -> str:
        return f"$ {shlex.join(self.command)}\n{self.stdout[-4000:]}{self.stderr[-12000:]}"

    def wait(self, timeout: float = DEADLINE) -> int:
        try:
            return self._popen.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise AssertionError(f"still running after {timeout:g} s:\n{self.describe()}") from None

    def wait_for_output(self, pattern: str | re.Pattern[str], timeout: float = DEADLINE) -> re.Match[str]:
        """Waits until stdout or stderr matches a regular expression."""
        return self._wait_while_running(lambda: re.search(pattern, self.output), f"{pattern!r}", timeout)

    def wait_listening(self, timeout: float = DEADLINE) -> None:
        match = self._wait_while_running(lambda: LISTENING.search(self.stdout), "its address", timeout)
        self.host = "127.0.0.1" if match[1] in ("0.0.0.0", "[::]") else match[1]
        self.port = int(match[2])

    def health(self) -> int:
        return health_status(self.address)

    def wait_ready(self, timeout: float = DEADLINE) -> None:
        self._wait_while_running(lambda: self.health() == 200, "/health to answer 200", timeout)

    def send_signal(self, number: int) -> None:
        self._popen.send_signal(number)

    def kill(self) -> None:
        self._popen.kill()
        self._popen.wait()

    def stop(self, timeout: float = 30) -> int:
        """Asks it to end, even if a test has frozen it, and returns its exit status."""
        # In this order: at exit LeakSanitizer stops each thread, and hangs if a SIGCONT cancels that.
        self.send_signal(signal.SIGCONT)
        self.send_signal(signal.SIGTERM)
        return self.wait(timeout)

    def _wait_while_running(self, condition: Callable[[], T], what: str, timeout: float) -> T:
        def check() -> T:
            status = self.returncode
            value = condition()
            assert value or status is None, f"exited with {status} before {what}"
            return value

        try:
            return wait_until(check, what, timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}:\n{self.describe()}") from None


class Programs:
    """Starts the programs of one build, in a home folder of their own and without the user's settings.

    Arguments and the values of `env` may be paths or numbers; a value of None unsets a variable.
    """

    def __init__(self, folder: Path, build_dir: Path = BUILD_DIR, emulator: Sequence[str] = ()):
        self.folder = folder
        self.home = folder / "home"
        self.home.mkdir(parents=True)
        self._build_dir = build_dir
        self._emulator = emulator
        self._processes: list[Process] = []

    def path(self, name: str = "bramble") -> Path:
        program = self._build_dir / name
        assert program.is_file(), f"{program} is not built: run scripts/test, or set BRAMBLE_BUILD_DIR"
        return program

    def environment(self, extra: Environment | None = None) -> dict[str, str]:
        private = ("BRAMBLE_", "HF_", "HUGGING_FACE_", "OLLAMA_", "XDG_")
        env: dict[str, object] = {k: v for k, v in os.environ.items() if not k.startswith(private)}
        env |= {"HOME": self.home, "UBSAN_OPTIONS": "print_stacktrace=1", **(extra or {})}
        return {name: str(value) for name, value in env.items() if value is not None}

    def start(
        self,
        *args: object,
        program: str | Path = "bramble",
        env: Environment | None = None,
        stdin: str | bytes = b"",
        cwd: Path | None = None,
    ) -> Process:
        """Starts a built program, or the one at an absolute path, and does not wait."""
        command = [*self._emulator, str(self.path(str(program))), *map(str, args)]
        folder = Path(tempfile.mkdtemp(prefix="process-", dir=self.folder))
        data = stdin.encode() if isinstance(stdin, str) else stdin
        process = Process(command, self.environment(env), folder, data, cwd or self.folder)
        self._processes.append(process)
        return process

    def run(self, *args: object, check: bool = True, timeout: float = DEADLINE, **options) -> Process:
        """Runs `bramble ARGS` to its end. With check=False it may fail, but never crash."""
        process = self.start(*args, **options)
        status = process.wait(timeout)
        assert not SANITIZER_REPORT.search(process.stderr), f"sanitizer report:\n{process.describe()}"
        assert status == 0 if check else status >= 0, f"exit status {status}:\n{process.describe()}"
        return process

    def tool(self, name: str, *args: object, **options) -> Process:
        """Runs a program from tests/tools to its end."""
        return self.run(*args, program=name, **options)

    def worker(self, *args: object, port: int = 0, timeout: float = DEADLINE, **options) -> Process:
        """Starts a worker on one thread, unless the arguments say otherwise, and waits for its address."""
        threads = () if "--nthreads" in args else ("--nthreads", 1)
        process = self.start("worker", "--port", port or free_port(), *threads, *args, **options)
        process.wait_listening(timeout)
        return process

    def serve(
        self, *args: object, port: int = 0, ready: bool = True, timeout: float = DEADLINE, **options
    ) -> Process:
        """Starts a server and waits for its address, then, unless ready=False, for its model."""
        process = self.start("serve", "--port", port or free_port(), *args, **options)
        process.wait_listening(timeout)
        if ready:
            process.wait_ready()
        return process

    def __enter__(self) -> "Programs":
        return self

    def __exit__(self, *_: object) -> None:
        """Ends every process, then fails if one would not end, crashed or had a sanitizer report."""
        faults = []
        for process in reversed(self._processes):
            try:
                status = process.stop()
            except AssertionError as error:
                faults.append(f"ignored SIGTERM, {error}")
                continue
            if -status in (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGFPE):
                faults.append(f"crashed with {signal.Signals(-status).name}:\n{process.describe()}")
            elif SANITIZER_REPORT.search(process.stderr):
                faults.append(f"sanitizer report:\n{process.describe()}")
        assert not faults, "\n".join(faults)

    def logs(self) -> str:
        return "\n".join(process.describe() for process in self._processes[-8:])
