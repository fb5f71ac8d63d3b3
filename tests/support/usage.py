"""What a running process has used and holds, as Linux reports it."""

import re
import resource
import time
from pathlib import Path
from typing import NamedTuple

from support.programs import Process


class Holdings(NamedTuple):
    resident_mb: float
    threads: int
    descriptors: int


def status_of(process: Process) -> dict[str, int]:
    text = Path(f"/proc/{process.pid}/status").read_text()
    return {name: int(value) for name, value in re.findall(r"(\w+):\s+(\d+)", text)}


def holdings(process: Process) -> Holdings:
    status = status_of(process)
    descriptors = list(Path(f"/proc/{process.pid}/fd").iterdir())
    return Holdings(status["VmRSS"] * 1024 / 1e6, status["Threads"], len(descriptors))


def peak_mb(process: Process) -> float:
    """The most resident memory so far."""
    return status_of(process)["VmHWM"] * 1024 / 1e6


def cpu_seconds(process: Process) -> float:
    """Of all its threads, ended ones included."""
    return time.clock_gettime(~process.pid << 3 | 2)  # the clock that clock_getcpuclockid gives


def cap_memory(process: Process, megabytes: int, threads: int) -> None:
    """Makes allocations fail beyond so much more than it has now. Stacks count in full, so they get room."""
    stack = max(resource.getrlimit(resource.RLIMIT_STACK)[0], 8 << 20)
    most = status_of(process)["VmData"] * 1024 + megabytes * 10**6 + threads * stack
    resource.prlimit(process.pid, resource.RLIMIT_DATA, (most, most))
