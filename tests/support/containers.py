"""Docker and Compose from the tests. What these make is removed again, but for images, which are a cache."""

import contextlib
import functools
import os
import secrets
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

import pytest

from support.paths import ROOT
from support.programs import health_status, wait_until

BUILD_DEADLINE = 3600.0  # seconds


def run(
    *command: object, check: bool = True, timeout: float = 600, env: Mapping[str, object] = {}, **options
) -> subprocess.CompletedProcess[str]:
    """Runs a command without the user's Bramble settings, which Compose would prefer to a test's .env."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("BRAMBLE_", "HF_"))
    }
    words = [str(word) for word in command]
    done = subprocess.run(
        words,
        env=inherited | {name: str(value) for name, value in env.items()},
        input=options.pop("input", ""),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        **options,
    )
    assert not check or done.returncode == 0, (
        f"$ {' '.join(words)}\n{done.stdout[-6000:]}{done.stderr[-6000:]}"
    )
    return done


def docker(*args: object, **options) -> str:
    return run("docker", *args, **options).stdout.strip()


def inspect(name: str, template: str) -> str:
    return docker("inspect", "--format", f"{{{{{template}}}}}", name)


def logs(container: str) -> str:
    done = run("docker", "logs", container)
    return done.stderr + done.stdout


def unique_name() -> str:
    return f"bramble-test-{secrets.token_hex(4)}"


def require_engine() -> None:
    if not shutil.which("docker") or run("docker", "info", check=False).returncode != 0:
        pytest.skip("no Docker engine answers")


@functools.cache
def compose_program() -> tuple[str, ...]:
    if run("docker", "compose", "version", check=False).returncode == 0:
        return ("docker", "compose")
    if not shutil.which("docker-compose"):
        pytest.skip("Docker Compose is not installed")
    return ("docker-compose",)


def base_image(release: str = "bookworm") -> str:
    """Debian's own slim image if the engine has it, else one from this machine's apt sources."""
    require_engine()
    for image in (f"debian:{release}-slim", f"bramble-base:{release}"):
        if run("docker", "image", "inspect", image, check=False).returncode == 0:
            return image
    if os.geteuid() != 0:
        pytest.skip(f"making a base image needs root; or run: docker pull debian:{release}-slim")
    return run(ROOT / "scripts/base-image", release, timeout=BUILD_DEADLINE).stdout.strip()


class Server:
    """An API in a container, in the shape that the tests' clients take."""

    def __init__(self, host: str, port: int = 8080):
        self.address = f"{host}:{port}"
        self.url = f"http://{self.address}"

    def health(self) -> int:
        return health_status(self.address)

    def wait_ready(self) -> "Server":
        wait_until(lambda: self.health() == 200, f"{self.url} to be ready")
        return self


class Container:
    def __init__(self, name: str):
        self.name = name
        self.ip = inspect(name, "range .NetworkSettings.Networks}}{{.IPAddress}}{{end")

    def shell(self, script: str, user: str = "root", **options) -> str:
        return docker("exec", "--interactive", "--user", user, self.name, "sh", "-ec", script, **options)

    def copy_in(self, source: Path, target: str) -> None:
        docker("cp", source, f"{self.name}:{target}")


@contextlib.contextmanager
def container(*args: object) -> Iterator[Container]:
    """`docker run ARGS`, in the background."""
    name = unique_name()
    try:
        docker("run", "--detach", "--name", name, *args)
        yield Container(name)
    finally:
        print(run("docker", "logs", "--tail", 40, name, check=False).stderr)  # shown if the test failed
        run("docker", "rm", "--force", "--volumes", name, check=False)


def readable_copy(model: Path, folder: Path) -> Path:
    """Returns a folder with the model as tiny.gguf, which a container's user can read."""
    folder.mkdir(exist_ok=True)
    folder.chmod(0o755)
    Path(shutil.copy(model, folder / "tiny.gguf")).chmod(0o644)
    return folder
