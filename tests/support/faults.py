"""What can befall a node, and a worker on a host of its own to which it happens."""

import contextlib
import ctypes
import os
import signal
import threading
from collections.abc import Iterator
from pathlib import Path

from support.cluster_client import KEY
from support.network import Host, check, libc
from support.programs import Process, Programs

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_FOR_ANY_THREAD = 0x40000000


def compute_thread(process: Process) -> int:
    """The one with the most time on a CPU, apart from the first, which started the program."""
    times = {}
    for thread in Path(f"/proc/{process.pid}/task").iterdir():
        with contextlib.suppress(OSError):
            times[int(thread.name)] = int((thread / "schedstat").read_text().split()[0])
    return max(times.keys() - {process.pid}, key=times.get)


def halt(thread: int) -> None:
    """As a debugger does."""
    for request in (PTRACE_SEIZE, PTRACE_INTERRUPT):
        check(libc.ptrace(request, thread, ctypes.c_void_p(), ctypes.c_void_p()))
    os.waitpid(thread, WAIT_FOR_ANY_THREAD)


@contextlib.contextmanager
def stuck(process: Process) -> Iterator[None]:
    """Halts the thread that computes, as a disk that hangs would. The others go on, with their heartbeats."""
    thread = compute_thread(process)
    try:
        halt(thread)
        yield
    finally:
        libc.ptrace(PTRACE_DETACH, thread, ctypes.c_void_p(), ctypes.c_void_p())


@contextlib.contextmanager
def slowed(pid: int, running: float = 0.005, stopped: float = 0.045) -> Iterator[None]:
    """Stops a process most of the time. Both times are in seconds."""
    is_over = threading.Event()

    def stutter() -> None:
        while not is_over.wait(running):
            os.kill(pid, signal.SIGSTOP)
            is_over.wait(stopped)
            os.kill(pid, signal.SIGCONT)

    thread = threading.Thread(target=stutter)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


class Node:
    def __init__(self, programs: Programs, host: Host, *flags: object, env: dict = KEY):
        self.host, self.address = host, f"{host.ip}:9999"
        self.cache_dir = programs.folder / host.ip
        self._start = lambda: programs.worker("--cache-dir", self.cache_dir, *flags, port=9999, env=env)
        self._remedies = contextlib.ExitStack()
        self.start()

    def start(self) -> None:
        with self.host.entered():
            self.process = self._start()

    def suffer(self, fault: str) -> None:
        if fault == "partition":
            self.host.cut_off()
            self._remedies.callback(self.host.reconnect)
        elif fault == "small-packets":
            self.host.limit_download("100mbit", largest_packet="1000b")
            self._remedies.callback(self.host.limit_download, "1gbit")
        elif fault == "freeze":
            self.process.send_signal(signal.SIGSTOP)
            self._remedies.callback(self.process.send_signal, signal.SIGCONT)
        elif fault == "stall":
            self._remedies.enter_context(stuck(self.process))
        elif fault == "slow":
            self._remedies.enter_context(slowed(self.process.pid))
        else:
            self.process.send_signal({"kill": signal.SIGKILL, "stop": signal.SIGTERM}[fault])
            self._remedies.callback(self.start)
            self._remedies.callback(self.process.wait)

    def recover(self) -> None:
        self._remedies.close()


def seeing(files: dict[str, object]) -> tuple[str, ...]:
    """Runs a command that finds these files in place of the system's."""
    mounts = "".join(f"mount --bind {own} {path} && " for path, own in files.items())
    return ("unshare", "--mount", "sh", "-c", f'{mounts}exec "$@"', "sh")
