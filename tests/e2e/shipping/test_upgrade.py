"""Each release's own package and Compose cluster are installed, used, and upgraded to this tree's."""

import pytest
from release.recorded import RELEASES

from support.api_client import call
from support.cluster_client import cluster
from support.compose import Project
from support.containers import BUILD_DEADLINE, container, docker, run
from support.paths import ROOT

# It is in every release's sample of the download cache. No hub answers, so it can only come from there.
MODEL = "samples/dense"
NO_HUB = "http://127.0.0.1:1"
CONTEXT = 384
KEY_FILE = "/var/lib/bramble/cluster.key"


@pytest.fixture(scope="module", params=RELEASES, ids=lambda samples: samples.name)
def samples(request):
    return request.param


@pytest.fixture(scope="module")
def old_tree(samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    run("git", "clone", "--quiet", "--no-checkout", ROOT, folder)
    run("git", "-C", folder, "checkout", "--quiet", samples.name)
    return folder


def completion(server, headers=None):
    body = {"model": MODEL, "prompt": "The bees", "temperature": 0, "max_tokens": 12, "ignore_eos": True}
    answer = call(server, "POST", "/v1/completions", body, headers)
    assert answer.status == 200, answer.body
    return answer.json["choices"][0]["text"]


def test_the_package(hosts, samples, old_tree):
    hosts.root.shell("mkdir /var/cache/bramble")
    hosts.root.copy_in(samples / "cache/models", "/var/cache/bramble")
    hosts.deploy("--package", "--model", MODEL, "--on-root", f"HF_ENDPOINT={NO_HUB}", source=old_tree)
    hosts.wait_for_nodes(2)
    assert hosts.cluster()["weight_bytes_sent"] > 0
    before = completion(hosts.server, hosts.authorization)
    hosts.root.shell(f"echo 'max-seq-len = {CONTEXT}' >>/etc/bramble/root.toml")
    old_version = hosts.root.shell("dpkg-query --show -f '${Version}' bramble")
    # An upgrade starts a running root twice, and only the second start's bytes would be counted.
    hosts.root.shell("systemctl stop bramble-root")

    hosts.deploy("--package")
    hosts.wait_for_nodes(2)
    assert completion(hosts.server, hosts.authorization) == before
    assert (hosts.cluster()["context"], hosts.cluster()["weight_bytes_sent"]) == (CONTEXT, 0)
    assert call(hosts.server, "GET", "/v1/models").status == 401
    for host in (hosts.root, hosts.worker):
        host.shell(f"dpkg --compare-versions $(dpkg-query --show -f '${{Version}}' bramble) gt {old_version}")


@pytest.fixture
def project(base, old_tree, tmp_path):
    settings = {"BRAMBLE_MODEL": MODEL, "HF_ENDPOINT": NO_HUB, "BRAMBLE_MAX_SEQ_LEN": CONTEXT}
    project = Project(tmp_path, BRAMBLE_BASE=base, BRAMBLE_IMAGE="localhost/bramble-test-upgrade", **settings)
    project.source = old_tree
    yield project
    print(project.compose("logs", "--no-color", check=False))  # shown if the test failed
    project.compose("down", "--volumes", "--timeout", 2)


def test_the_compose_cluster(project, base, samples):
    project.compose("up", "--no-start", "--build", timeout=BUILD_DEADLINE)
    with container("--volumes-from", project.root, base, "sleep", "infinity") as helper:
        helper.copy_in(samples / "cache/models", "/var/cache/bramble")
        helper.shell("chown -R 10001:10001 /var/cache/bramble")
    project.compose("up", "--detach")
    project.wait_for_workers(2)
    assert cluster(project.server)["weight_bytes_sent"] > 0
    before = completion(project.server)
    old_version = docker("exec", project.root, "bramble", "--version")
    key = docker("exec", project.root, "cat", KEY_FILE)

    project.source = ROOT
    project.compose("up", "--detach", "--build", timeout=BUILD_DEADLINE)
    project.wait_for_workers(2)
    assert completion(project.server) == before
    assert (cluster(project.server)["context"], cluster(project.server)["weight_bytes_sent"]) == (CONTEXT, 0)
    assert docker("exec", project.root, "bramble", "--version") != old_version
    assert docker("exec", project.root, "cat", KEY_FILE) == key
