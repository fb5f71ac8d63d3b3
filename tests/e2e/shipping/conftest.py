import functools
from pathlib import Path

import pytest

from support import containers
from support.containers import BUILD_DEADLINE, run
from support.paths import ROOT

from .hosts import blank_hosts, reply


@pytest.fixture(scope="session")
def base():
    image = containers.base_image()
    if containers.inspect(image, ".Architecture") != "amd64":
        pytest.skip("these tests build for amd64 and cross-build for arm64, which needs a PC")
    return image


@pytest.fixture(scope="session")
def build(base):
    """Runs scripts/image, and gives what it prints."""

    @functools.cache
    def image(*args):
        return run(
            ROOT / "scripts/image", *args, env={"BRAMBLE_BASE": base}, timeout=BUILD_DEADLINE
        ).stdout.strip()

    return image


@pytest.fixture(scope="session")
def package(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    return lambda arch: Path(build("--package", folder, arch))


@pytest.fixture(scope="session")
def models(tiny_model, tmp_path_factory):
    return containers.readable_copy(tiny_model, tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="module")
def expected(module_programs, tiny_model):
    """The reply of the native build, alone."""
    return reply(module_programs.serve("--model", tiny_model, "--nthreads", 1))


@pytest.fixture
def hosts(base, models, tmp_path):
    with blank_hosts(base, models, tmp_path) as made:
        yield made
