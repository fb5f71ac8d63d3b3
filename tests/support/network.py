"""A LAN of network namespaces around one switch. Nothing leaves it, and it ends with its last process."""

import contextlib
import ctypes
import os
import subprocess
from collections.abc import Iterator

CLONE_NEWNET = 0x40000000
OWN_NAMESPACE = "/proc/thread-self/ns/net"
libc = ctypes.CDLL(None, use_errno=True)


def check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class Namespace:
    def __init__(self) -> None:
        with returning():
            check(libc.unshare(CLONE_NEWNET))
            self.descriptor = os.open(OWN_NAMESPACE, os.O_RDONLY)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """This thread's new sockets, threads and processes belong to the namespace."""
        with returning():
            check(libc.setns(self.descriptor, CLONE_NEWNET))
            yield

    def run(self, *commands: str) -> None:
        with self.entered():
            for command in commands:
                subprocess.run(command.split(), check=True)


@contextlib.contextmanager
def returning() -> Iterator[None]:
    with open(OWN_NAMESPACE) as origin:
        try:
            yield
        finally:
            check(libc.setns(origin.fileno(), CLONE_NEWNET))


class Host(Namespace):
    def __init__(self, switch: Namespace, number: int):
        super().__init__()
        self.ip = f"198.18.0.{number}"  # the range set aside for test networks
        self._switch, self._port = switch, f"port{number}"
        path = f"/proc/{os.getpid()}/fd/{self.descriptor}"
        switch.run(
            f"ip link add {self._port} type veth peer name eth0 netns {path}",
            f"ip link set {self._port} master switch up",
        )
        self.run("ip link set lo up", f"ip address add {self.ip}/24 dev eth0", "ip link set eth0 up")

    def cut_off(self) -> None:
        """Its packets vanish, and it is not told."""
        self._switch.run(f"ip link set {self._port} nomaster")

    def reconnect(self) -> None:
        self._switch.run(f"ip link set {self._port} master switch")

    def isolate(self, state: str = "on") -> None:
        """Isolated hosts reach all but each other."""
        self._switch.run(f"ip link set {self._port} type bridge_slave isolated {state}")

    def limit_download(self, rate: str, largest_packet: str = "16kb") -> None:
        limits = f"rate {rate} burst {largest_packet} latency 100ms"
        self._switch.run(f"tc qdisc replace dev {self._port} root tbf {limits}")


@contextlib.contextmanager
def lan(count: int) -> Iterator[list[Host]]:
    """The caller is on the first host meanwhile. Raises PermissionError unless run as root."""
    switch = Namespace()
    switch.run("ip link add switch type bridge", "ip link set switch up")
    hosts = [Host(switch, number + 1) for number in range(count)]
    try:
        with hosts[0].entered():
            yield hosts
    finally:
        for namespace in (switch, *hosts):
            os.close(namespace.descriptor)
