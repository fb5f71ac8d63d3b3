"""A cluster from docker/compose.yaml, with a name, a port and a .env of its own."""

from pathlib import Path

from support.cluster_client import states
from support.containers import Server, compose_program, docker, inspect, logs, run, unique_name
from support.paths import ROOT
from support.programs import free_port, wait_until


class Project:
    def __init__(self, folder: Path, **settings: object):
        self.name, self._env_file, port = unique_name(), folder / ".env", free_port()
        self.server = Server("127.0.0.1", port)
        self.source = ROOT  # the tree whose Compose file is used
        self._settings: dict[str, object] = {"BRAMBLE_PUBLISH": self.server.address}
        self.set(**settings)

    def set(self, **settings: object) -> None:
        self._settings |= settings
        self._env_file.write_text("".join(f"{name}={value}\n" for name, value in self._settings.items()))

    def compose(self, *args: object, **options) -> str:
        files = ("--file", self.source / "docker/compose.yaml", "--env-file", self._env_file)
        return run(*compose_program(), "--project-name", self.name, *files, *args, **options).stdout

    def containers(self, service: str) -> list[str]:
        labels = {"project": self.name, "service": service, "oneoff": False}
        filters = (f"--filter=label=com.docker.compose.{name}={value}" for name, value in labels.items())
        return docker("ps", "--all", "--quiet", *filters).split()

    @property
    def root(self) -> str:
        (root,) = self.containers("root")
        return root

    def wait_for_workers(self, count: int) -> None:
        def are_active() -> bool:
            if self.server.health() != 200:
                return False
            present = [state for state in states(self.server).values() if state != "absent"]
            return present == ["active"] * (count + 1)

        wait_until(are_active, f"{count} workers")

    def last_words(self) -> str:
        """The root's one line of error, once it has stopped for good."""
        assert docker("wait", self.root, timeout=120) == "1"
        assert inspect(self.root, ".RestartCount") == "0"
        (line,) = (line for line in logs(self.root).splitlines() if "error" in line)
        return line
