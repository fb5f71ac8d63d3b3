"""Fixtures for the tests that drive real processes."""

import contextlib
import functools
import http.client
import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from support import network
from support import real_model as real
from support.hub import Hub
from support.paths import SHARED_DATA
from support.programs import Programs
from support.random_model import write_model
from support.shapes import Shape
from support.tiers import NO_SHARED_DATA


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if "published_model" in item.fixturenames:
            item.add_marker(pytest.mark.real_model)


@pytest.fixture
def programs(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Programs]:
    """Runs bramble and the test tools. What it starts ends with the test."""
    with Programs(tmp_path_factory.mktemp("programs")) as started:
        yield started
        print(started.logs())  # pytest shows this if the test failed


@pytest.fixture
def unprivileged(tmp_path_factory):
    """Programs to which a file's mode applies, also when the tests run as root."""
    wrapper = ("unshare", "--user") if os.geteuid() == 0 else ()
    if subprocess.run([*wrapper, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("root needs a user namespace to be denied anything")
    with Programs(tmp_path_factory.mktemp("programs"), emulator=wrapper) as started:
        yield started


@pytest.fixture(scope="module")
def module_programs(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Programs]:
    """For a server that a whole file's tests share."""
    with Programs(tmp_path_factory.mktemp("programs")) as started:
        yield started


@pytest.fixture(scope="session")
def random_model(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., Path]:
    """random_model(shape, recipe, form) gives a model that tests share, and so must not change.

    The shape is a Shape or a name in SHAPES, the recipe is in RECIPES, and the form is gguf, m or hf.
    """

    @functools.cache
    def make(shape: Shape | str = "tiny", recipe: str = "q4_0", form: str = "gguf") -> Path:
        name = {"gguf": "random.gguf", "m": "random.m", "hf": "random"}[form]
        return write_model(tmp_path_factory.mktemp("model") / name, shape, recipe)

    return make


@pytest.fixture(scope="session")
def tiny_model(random_model: Callable[..., Path]) -> Path:
    """A Q4_0 GGUF with two layers and a ChatML template."""
    return random_model()


@pytest.fixture(scope="session")
def published_model() -> Callable[..., Path]:
    """published_model(name, weights=True) gives the folder of a model in support.real_model."""

    def download(name: str, *, weights: bool = True) -> Path:
        try:
            return real.download(name, weights=weights)
        except (OSError, http.client.HTTPException) as error:
            pytest.skip(f"{name} could not be downloaded: {error}")

    return download


@pytest.fixture(scope="session")
def real_model(published_model: Callable[..., Path]) -> Path:
    """The Hugging Face folder of SmolLM2-135M-Instruct."""
    return published_model(real.SMOLLM2)


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """Third-party vocabularies and chat templates, which are kept outside the repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip(NO_SHARED_DATA)
    return SHARED_DATA


@pytest.fixture
def lan() -> Iterator[list[network.Host]]:
    """Four hosts in network namespaces. The test, with what it starts, begins on the first."""
    with contextlib.ExitStack() as stack:
        try:
            hosts = stack.enter_context(network.lan(4))
        except PermissionError:
            pytest.skip("making network namespaces needs root")
        yield hosts


@pytest.fixture
def hub(random_model):
    started = Hub(random_model("tiny", "f16", "hf"))
    yield started
    started.close()
