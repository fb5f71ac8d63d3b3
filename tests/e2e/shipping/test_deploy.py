"""scripts/deploy over real SSH, and what it starts: the systemd units, the Pi Compose files and the swarm."""

from support.api_client import call
from support.containers import run
from support.paths import ROOT
from support.programs import wait_until

MODEL = ("--model", "/srv/models/tiny.gguf")
IN_CONTAINER = "/models/tiny.gguf"


def assert_serves(hosts, expected, nodes=2):
    hosts.wait_for_nodes(nodes)
    assert hosts.reply() == expected
    assert call(hosts.server, "GET", "/v1/models").status == 401


def assert_names_a_missing_model(hosts, *options):
    done = hosts.deploy(*options, "--model", "/srv/missing.gguf", check=False)
    assert done.returncode == 1
    assert "/srv/missing.gguf" in (done.stdout + done.stderr).partition("The root stopped")[2]


def newer_package(package, folder):
    """The same program, with a higher version and a changed example of the settings."""
    run("dpkg-deb", "--raw-extract", package, folder)
    run("sed", "-i", "s/^Version: .*/Version: 99/", folder / "DEBIAN/control")
    run("sed", "-i", "1i # A new line.", folder / "etc/bramble/root.toml")
    newer = folder.with_name("bramble_99_amd64.deb")
    run("dpkg-deb", "--build", "--root-owner-group", folder, newer)
    return newer


def test_the_package_is_deployed_and_an_upgrade_keeps_settings_and_caches(hosts, expected, package, tmp_path):
    hosts.root.shell("mkdir /etc/bramble; echo HF_TOKEN=written-by-hand >/etc/bramble/root.env")
    assert hosts.deploy("--package", *MODEL).stdout.count("is ready") == 2
    assert_serves(hosts, expected)
    assert hosts.cluster()["weight_bytes_sent"] > 0
    assert hosts.worker.shell("ls /etc/bramble/*.key") == "/etc/bramble/cluster.key"
    assert (
        hosts.root.shell("systemd-analyze verify --man=no bramble-root.service bramble-worker.service 2>&1")
        == ""
    )
    # Out of 100; a unit with no hardening scores over 90.
    print(hosts.root.shell("systemd-analyze security --threshold=20 bramble-root.service")[-80:])
    owner = "stat -c %U /proc/$(systemctl show --value -p MainPID bramble-worker)"
    assert hosts.worker.shell(owner) == "bramble"

    hosts.root.shell("echo 'max-seq-len = 768' >>/etc/bramble/root.toml")
    hosts.deploy("--from", newer_package(package("amd64"), tmp_path / "newer"))
    assert_serves(hosts, expected)
    assert (hosts.cluster()["context"], hosts.cluster()["weight_bytes_sent"]) == (768, 0)
    for host in (hosts.root, hosts.worker):
        assert (
            host.shell("dpkg-query --show -f '${Version}' bramble; ls -d /var/tmp/bramble.* || true") == "99"
        )

    assert_names_a_missing_model(hosts, "--package")
    hosts.worker.shell(
        "dpkg --purge bramble; test ! -e /var/cache/bramble; ! systemctl is-active bramble-worker"
    )


def test_the_pi_compose_files_are_deployed_and_upgraded(hosts, expected, build):
    assert hosts.deploy("--model", IN_CONTAINER).stdout.count("is ready") == 2
    assert_serves(hosts, expected)
    assert "API_KEY" not in hosts.worker.shell("cat /opt/bramble/.env")
    assert hosts.root.shell("stat -c %a /opt/bramble/.env") == "600"

    newer = "localhost/bramble-test-newer"
    run("docker", "build", "--tag", newer, "-", input=f"FROM {build('amd64')}\nLABEL release=newer")
    hosts.deploy(
        "--from", newer, "--on-root", "BRAMBLE_MAX_SEQ_LEN=768", "--on-root", "BRAMBLE_ROOT_MEMORY=2g"
    )
    run("docker", "rmi", newer)
    assert_serves(hosts, expected)
    assert (hosts.cluster()["context"], hosts.cluster()["weight_bytes_sent"]) == (768, 0)
    for host in (hosts.root, hosts.worker):
        assert host.shell("docker ps --format '{{.Label \"release\"}}'") == "newer"

    compose = "cd /opt/bramble; docker-compose -p bramble"
    assert "BRAMBLE_ROOT_MEMORY" not in hosts.root.shell(f"{compose} logs")
    hosts.worker.shell(f"export BRAMBLE_CLUSTER_KEY=the-key-of-another-cluster; {compose} up --detach")
    warning = f"the root at {hosts.root.ip} has another cluster key"
    wait_until(lambda: warning in hosts.worker.shell(f"{compose} logs"), "the worker's warning")
    refusal = hosts.root.shell(f"export BRAMBLE_API_KEY=; {compose} up --detach 2>&1 || true")
    assert "put a key for it in .env" in refusal

    assert_names_a_missing_model(hosts)

    hosts.swap_roles()
    hosts.deploy("--model", IN_CONTAINER)
    assert_serves(hosts, expected)
    assert hosts.worker.shell("cut -d= -f1 /opt/bramble/.env") == "BRAMBLE_CLUSTER_KEY"
    assert "API_KEY" not in hosts.worker.shell("cat /opt/bramble/root.env")
    hosts.swap_roles()
    hosts.deploy("--model", IN_CONTAINER)
    assert_serves(hosts, expected)
    assert hosts.cluster()["context"] == 768


def test_the_stack_runs_on_a_swarm_of_one_node_and_then_of_two(hosts, expected):
    hosts.deploy("--image-only")
    hosts.root.shell(f"docker swarm init --advertise-addr {hosts.root.ip}")
    hosts.root.copy_in(hosts.keys, "/root/keys")
    hosts.root.shell(
        f"BRAMBLE_KEYS=/root/keys BRAMBLE_MODEL={IN_CONTAINER} BRAMBLE_MODEL_FOLDER=/srv/models "
        "docker stack deploy --resolve-image never --compose-file - bramble",
        input=(ROOT / "docker/stack.yaml").read_text(),
    )
    assert_serves(hosts, expected, nodes=2)

    token = hosts.root.shell("docker swarm join-token --quiet worker")
    hosts.worker.shell(f"docker swarm join --token {token} {hosts.root.ip}")
    assert_serves(hosts, expected, nodes=3)

    hosts.root.shell("docker node update --label-add bramble.worker=no $(hostname)")
    assert_serves(hosts, expected, nodes=2)
