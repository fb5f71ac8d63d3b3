"""Containers that stand in for Raspberry Pis, on a network of their own."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from support.api_client import CHAT, call, chat_body
from support.containers import BUILD_DEADLINE, Container, Server, container, docker, inspect, run, unique_name
from support.paths import ROOT
from support.programs import wait_until

IMAGE = "localhost/bramble-test-host"
MTU = "com.docker.network.driver.mtu"
# Less than --privileged, which would also hand over the machine's devices and its kernel's modules.
FOR_SYSTEMD_AND_DOCKER = (
    *(f"--cap-add={name}" for name in ("NET_ADMIN", "SYS_ADMIN", "SYS_PTRACE")),
    *(f"--security-opt={name}=unconfined" for name in ("apparmor", "seccomp", "systempaths")),
    "--cgroupns=private",
    "--tmpfs=/run:exec",
)
# Both make cgroups, below the container's own.
BOOT = "findmnt -Rlno TARGET /sys/fs/cgroup | xargs -n1 mount -o remount,bind,rw; exec /sbin/init"


def reply(server, headers: dict | None = None) -> list:
    answer = call(server, "POST", CHAT, chat_body("hi", seed=1, max_tokens=12, ignore_eos=True), headers)
    assert answer.status == 200, answer.body
    return answer.json["choices"]


class Hosts:
    def __init__(self, root: Container, worker: Container, base: str, folder: Path):
        self.root, self.worker, self.server = root, worker, Server(root.ip)
        self.keys, self._config, self._base = folder / "keys", folder / "ssh_config", base
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "id")
        lines = [
            "User pi",
            f"IdentityFile {folder}/id",
            f"UserKnownHostsFile {folder}/known_hosts",
            "BatchMode yes",
        ]
        self._config.write_text("\n".join(lines))
        with (folder / "known_hosts").open("w") as known:
            for host in (root, worker):
                wait_until(
                    lambda host=host: "active" in host.shell("systemctl is-active ssh || true").split(), "SSH"
                )
                host.shell(
                    "mkdir ~/.ssh; cat >~/.ssh/authorized_keys", "pi", input=(folder / "id.pub").read_text()
                )
                print(host.ip, host.shell("cat /etc/ssh/ssh_host_ed25519_key.pub"), file=known)

    def deploy(self, *options: object, check: bool = True, source: Path = ROOT):
        command = (source / "scripts/deploy", "--ssh-config", self._config, "--keys", self.keys, *options)
        env = {"BRAMBLE_BASE": self._base}
        return run(*command, self.root.ip, self.worker.ip, env=env, check=check, timeout=BUILD_DEADLINE)

    def swap_roles(self) -> None:
        self.root, self.worker, self.server = self.worker, self.root, Server(self.worker.ip)

    @property
    def authorization(self) -> dict:
        return {"Authorization": f"Bearer {(self.keys / 'api.key').read_text().strip()}"}

    def cluster(self) -> dict:
        return call(self.server, "GET", "/cluster", headers=self.authorization).json

    def wait_for_nodes(self, count: int) -> None:
        def states() -> list[str]:
            return [node["state"] for node in self.cluster()["nodes"] if node["state"] != "absent"]

        wait_until(lambda: self.server.health() == 200 and states() == ["active"] * count, f"{count} nodes")

    def reply(self) -> list:
        return reply(self.server, self.authorization)


@contextlib.contextmanager
def blank_hosts(base: str, models: Path, folder: Path) -> Iterator[Hosts]:
    """Two hosts, with the models in /srv/models."""
    recipe = Path(__file__).with_name("host.Dockerfile").read_text()
    docker("build", "--build-arg", f"BASE={base}", "--tag", IMAGE, "-", input=recipe, timeout=BUILD_DEADLINE)
    with contextlib.ExitStack() as stack:
        network, mtu = unique_name(), inspect("bridge", f'index .Options "{MTU}"')
        docker("network", "create", "--opt", f"{MTU}={mtu}", network)
        stack.callback(docker, "network", "rm", network)
        options = (*FOR_SYSTEMD_AND_DOCKER, "--network", network, "--volume", f"{models}:/srv/models:ro")
        root, worker = (stack.enter_context(container(*options, IMAGE, "sh", "-ec", BOOT)) for _ in range(2))
        yield Hosts(root, worker, base, folder)
        for host in (root, worker):
            print(host.shell("journalctl --no-pager --lines 40"))  # shown if the test failed
