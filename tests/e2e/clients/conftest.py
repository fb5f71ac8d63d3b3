import os
import subprocess

import pytest

from support import clients
from support.network import Namespace


@pytest.fixture(scope="session")
def installed():
    """installed(name) gives the environment of a client in support.clients."""

    def install(name: str):
        try:
            return clients.installed(name)
        except subprocess.CalledProcessError as error:
            pytest.skip(f"{name} could not be installed: {error}")

    return install


@pytest.fixture
def client(programs):
    """The test, with what it starts, is in a network namespace. Fixtures that download must come first."""
    try:
        namespace = Namespace()
    except PermissionError:
        pytest.skip("making network namespaces needs root")
    namespace.run("ip link set lo up")
    with namespace.entered():
        yield clients.Client(programs)
    os.close(namespace.descriptor)
