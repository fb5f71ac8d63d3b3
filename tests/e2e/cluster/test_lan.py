"""Clusters on a LAN of network namespaces, with TLS: faults in every phase, discovery and names."""

import signal

import pytest

from support.cluster_client import KEY, NOTICE, Stream, answer, cluster, replays, states, wait_for_workers
from support.faults import Node, seeing
from support.programs import Programs, wait_until

LONG_REPLY = {"tokens": 600}
LONG_PROMPT = {"prompt": "x" * 4000, "cache_prompt": False}


@pytest.fixture(scope="module")
def expected(module_programs, tiny_model):
    server = module_programs.serve("--model", tiny_model, "--nthreads", 1)
    replies = {
        "load": answer(server),
        "prefill": answer(server, **LONG_PROMPT),
        "decode": answer(server, **LONG_REPLY),
    }
    server.stop()
    return replies


@pytest.fixture
def serve(lan, programs, tiny_model):
    def start(*flags, **options):
        return programs.serve(
            "--model", tiny_model, "--nthreads", 1, "--worker-wait", 0.5, *flags, env=KEY, **options
        )

    return start


@pytest.mark.slow
@pytest.mark.parametrize("phase", ["load", "prefill", "decode"])
@pytest.mark.parametrize("fault", ["kill", "freeze", "partition"])
def test_a_fault_and_the_return(lan, programs, serve, expected, fault, phase):
    other, victim = nodes = [Node(programs, host) for host in lan[1:3]]
    if phase == "load":
        victim.host.limit_download("400kbit")
    server = serve("--workers", other.address, victim.address, ready=phase != "load")
    if phase == "load":
        server.wait_for_output(r"loading the model: \d+%")
        victim.suffer(fault)
        server.wait_ready()
        victim.host.limit_download("1gbit")
        stream = Stream(server)
    else:
        stream = (
            Stream(server, **LONG_PROMPT).read(1)
            if phase == "prefill"
            else Stream(server, **LONG_REPLY).read(9)
        )
        victim.suffer(fault)
    assert stream.whole() == expected[phase]
    assert replays(server) == (phase != "load")
    assert states(server) == {"root": "active", other.address: "active", victim.address: "absent"}

    victim.recover()
    wait_for_workers(server, *(node.address for node in nodes))
    assert answer(server) == expected["load"]


@pytest.mark.slow
def test_two_workers_that_cannot_reach_each_other_are_named(lan, programs, serve, expected):
    first, second = nodes = [Node(programs, host) for host in lan[1:3]]
    server = serve("--workers", first.address, second.address)
    stream = Stream(server, **LONG_REPLY).read(9)
    for node in nodes:
        node.host.isolate()

    def names_both(problem: str | None) -> bool:
        return all(node.address in (problem or "") for node in nodes)

    wait_until(lambda: any(names_both(node["problem"]) for node in cluster(server)["nodes"]), "their names")
    assert stream.whole() == expected["decode"]

    first.host.isolate("off")
    wait_for_workers(server, first.address, second.address)


def test_discovery_finds_the_workers_with_the_key_then_and_later(lan, programs, serve, expected):
    first = Node(programs, lan[1])
    stranger = Node(programs, lan[2], env={"BRAMBLE_CLUSTER_KEY": "the key of another cluster"})
    server = serve("--discover")
    assert states(server) == {"root": "active", first.address: "active"}

    with lan[1].entered():
        beside = programs.worker("--host", lan[1].ip, env=KEY)
    later = Node(programs, lan[3])
    wait_for_workers(server, first.address, beside.address, later.address)
    assert answer(server) == expected["load"]
    assert stranger.address not in states(server)
    assert stranger.process.stderr.count(f"the root at {lan[0].ip} has another cluster key") == 1
    assert "another cluster key" not in first.process.stderr


def test_a_name_stands_for_all_its_addresses_as_they_change(lan, programs, tiny_model, tmp_path, expected):
    first, second, third = (Node(programs, host) for host in lan[1:])
    lan[1].run("ip address add fd00::2/64 dev eth0 nodad")
    lan[0].run("ip address add fd00::1/64 dev eth0 nodad")
    hosts, settings = tmp_path / "hosts", tmp_path / "host.conf"
    hosts.write_text(f"{lan[1].ip} pool\nfd00::2 pool\n{lan[2].ip} pool\n")
    settings.write_text("multi on\n")
    with Programs(tmp_path / "root", emulator=seeing({"/etc/hosts": hosts})) as root:
        env = KEY | {"RESOLV_HOST_CONF": settings}
        flags = ("--nthreads", 1, "--worker-wait", 0.5, "--workers", "pool")
        server = root.serve("--model", tiny_model, *flags, env=env)
        wait_for_workers(server, f"{first.address} of pool", f"{second.address} of pool")
        with hosts.open("a") as file:
            file.write(f"{lan[3].ip} pool\n")
        wait_for_workers(server, *(f"{node.address} of pool" for node in (first, second, third)))
        assert answer(server) == expected["load"]

        # Workers that are scaled away are not missed, unlike one that dies.
        hosts.write_text(f"{lan[1].ip} pool\n")
        server.send_signal(signal.SIGSTOP)  # so that both ask before it acts
        for node in (second, third):
            node.suffer("stop")
            node.process.wait_for_output("leaving after")
        server.send_signal(signal.SIGCONT)
        wait_for_workers(server, "pool:9999")
        assert "absent" not in states(server).values()
        assert "waiting for the workers: \n" not in server.stderr

        hosts.write_text(f"{lan[1].ip} pool\n{lan[2].ip} pool\n")
        second.recover()
        wait_until(lambda: list(states(server).values()) == ["active"] * 3, "the worker's return")
        hosts.write_text(f"{lan[1].ip} pool\n")
        second.process.kill()
        wait_until(
            lambda: states(server).get(f"{second.address} of pool") == "absent", "the worker's absence"
        )

    server = programs.serve("--model", tiny_model, "--workers", "[fd00::2]", env=KEY)
    assert states(server) == {"root": "active", "[fd00::2]:9999": "active"}


def test_a_worker_without_a_key_stays_off_the_lan_unless_told(lan, programs, tiny_model):
    closed, opened = Node(programs, lan[1], env={}), Node(programs, lan[2], "--insecure", env={})
    server = programs.serve(
        "--model", tiny_model, "--worker-wait", 0, "--workers", closed.address, opened.address
    )
    assert states(server) == {"root": "active", closed.address: "absent", opened.address: "active"}


def test_a_cluster_that_cannot_do_without_a_worker_names_it_until_it_returns(
    lan, programs, tiny_model, tmp_path
):
    node = Node(programs, lan[1])
    memory = tmp_path / "meminfo"
    memory.write_text("MemAvailable: 105000 kB\n")  # too little for the 16 MB of this context
    another_machine = seeing({"/proc/meminfo": memory, "/proc/sys/kernel/random/boot_id": memory})
    with Programs(tmp_path / "root", emulator=another_machine) as root:
        flags = ("--nthreads", 1, "--max-seq-len", 16384, "--worker-wait", 0.2, "--workers", node.address)
        server = root.serve("--model", tiny_model, *flags, env=KEY)
        assert cluster(server)["nodes"][0]["share"] < 0.5
        before = answer(server)
        running, queued = Stream(server, **LONG_REPLY).read(9), Stream(server)
        node.suffer("kill")
        assert node.address in running.finish().error and node.address in queued.finish().error
        assert server.health() == 503 and node.address in cluster(server)["message"]
        node.recover()
        server.wait_ready(NOTICE)
        assert answer(server) == before
