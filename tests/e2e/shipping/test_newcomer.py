"""The README, typed by an ordinary user with sudo on a clean Debian 13."""

import json
import re

import pytest

from support.containers import BUILD_DEADLINE, base_image, container, run
from support.paths import ROOT

BLOCKS = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
RUN = next(block for block in BLOCKS if block.startswith("scripts/run")).splitlines()[0]
ASK = next(block for block in BLOCKS if block.startswith("curl"))

SET_UP = """
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends ca-certificates curl git sudo
rm -f /etc/dpkg/dpkg.cfg.d/slim
useradd --create-home newcomer
echo 'newcomer ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/newcomer
chown -R newcomer /srv/bramble.git
"""
# Ends with the log if the command does.
START = """
cd; git clone --quiet file:///srv/bramble.git; cd bramble
( {run}
) </dev/null >../log 2>&1 &
until grep -qs '^Serving' ../log; do kill -0 $! || {{ cat ../log; exit 1; }}; sleep 2; done
cat ../log
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """It has a clone of the last commit, and has run the README's first command."""
    repository = tmp_path_factory.mktemp("git") / "bramble.git"
    run("git", "clone", "--quiet", "--bare", "--no-local", ROOT, repository)
    # A network that inspects TLS has a certificate of its own.
    trusted = "--volume=/usr/local/share/ca-certificates:/usr/local/share/ca-certificates:ro"
    with container("--init", trusted, base_image("trixie"), "sleep", "infinity") as debian:
        debian.copy_in(repository, "/srv")
        debian.shell(SET_UP)
        print(debian.shell(START.format(run=RUN), "newcomer", timeout=BUILD_DEADLINE))
        yield debian


def test_the_readme_ends_in_a_reply(machine):
    events = re.findall(r"^data: (\{.*)", machine.shell(ASK, "newcomer"), re.MULTILINE)
    choices = [choice for event in events for choice in json.loads(event)["choices"]]
    text = "".join(choice["delta"].get("content") or "" for choice in choices)
    print(text)
    assert "blue" in text.lower()


def test_the_unit_tests_pass_there(machine):
    script = """cd ~/bramble
        sudo apt-get install -qq --no-install-recommends doctest-dev libsimde-dev mesa-vulkan-drivers
        cmake -B build -DBRAMBLE_TESTS=ON; cmake --build build --parallel $(nproc)
        ctest --test-dir build --output-on-failure --no-tests=error"""
    assert "100% tests passed" in machine.shell(script, "newcomer", timeout=BUILD_DEADLINE)
