"""The nodes and their work."""

import contextlib
import itertools
import re

import pytest
from playwright.sync_api import expect

from support.api_client import endless_body, send
from support.cluster_client import cluster
from support.programs import free_port

from .tab import lan_url

pytestmark = pytest.mark.full


def test_work_is_plotted_as_it_happens(tab, server):
    cards = tab.cluster.get_by_role("listitem")
    nodes = cluster(server)["nodes"]
    expect(cards.get_by_role("heading")).to_have_text([node["name"] for node in nodes])
    speed = tab.cluster.locator("#speed")
    with contextlib.closing(send(server, endless_body())):
        expect(speed).to_have_text(re.compile("[1-9]"))
        for card, node in zip(cards.all(), nodes, strict=True):
            expect(card).to_contain_text(
                re.compile(rf"Share{int(100 * node['share'] + 0.5)}%Memory[\d.]+ MiB")
            )
            expect(card).to_contain_text(re.compile(r"\d+% computing, \d+% waiting"))
            expect(card.locator("rect.computing").first).to_be_attached()
    expect(speed).to_have_text("0.0")
    assert tab.cluster.locator("polyline").bounding_box()["height"] > 40


def test_stages_show_their_layers(visit, programs, tiny_model):
    tab = visit(lan_url(programs.serve("--model", tiny_model, "--local-workers", 1, "--split", "layers")))
    expect(tab.cluster.get_by_role("listitem")).to_contain_text(["Share50%Layers2", "Share50%Layers1"])


def test_a_gpu_is_named_as_text(tab, server):
    report = cluster(server)
    report["nodes"][1] |= {"gpu": {"name": "<b>A card</b>", "first_layer": 1, "layers": 1}, "layers": 2}
    tab.page.route("**/cluster", lambda route: route.fulfill(json=report))
    expect(tab.cluster.get_by_role("listitem").last).to_contain_text("GPU<b>A card</b>, 1 of 2 layers")


def test_a_nodes_loss_and_return_are_seen(visit, programs, tiny_model):
    port = free_port()
    worker = programs.worker(port=port)
    flags = ("--nthreads", 1, "--worker-wait", 1, "--workers", worker.address)
    tab = visit(lan_url(programs.serve("--model", tiny_model, *flags)))
    card = tab.cluster.get_by_role("listitem").filter(has_text=worker.address)
    expect(card).to_contain_text("active")

    worker.kill()
    expect(card).to_contain_text("absent")
    expect(tab.button("Cluster: 1 of 2 nodes")).to_be_visible()
    expect(tab.cluster.get_by_role("listitem").first).to_contain_text("Share100%")
    programs.worker(port=port)
    expect(tab.button("Cluster: 2 nodes")).to_be_visible()
    expect(tab.cluster.get_by_role("log").locator("span")).to_have_text(
        [f"worker {worker.address} is back", f"worker {worker.address} was lost"]
    )
    expect(card.locator("rect.absent").first).to_be_attached()


def test_the_slow_node_or_link_is_named_and_names_stay_text(tab, server):
    report, hostile = cluster(server), "<img src=x onerror=alert(1)>"
    root, worker = report["nodes"]
    root["temperature_celsius"] = None
    worker |= {"name": hostile, "temperature_celsius": 82.4}
    report["warnings"] = [f"{hostile} is on Wi-Fi"]

    def load_with(*computing):
        """Each report is one second of work later."""
        report["loads"] += 1
        seconds = itertools.count(1)

        def answer(route):
            second = next(seconds)
            for node, part in zip(report["nodes"], computing, strict=True):
                node |= {"compute_seconds": second * part, "wait_seconds": second * (1 - part)}
                node["bytes_sent"] = second * 2048
            route.fulfill(json=report)

        tab.page.route("**/cluster", answer)

    cards = tab.cluster.get_by_role("listitem")
    load_with(0.3, 0.9)
    slowest = cards.filter(has=tab.page.get_by_text("Sets the pace").filter(visible=True))
    expect(slowest.get_by_role("heading")).to_have_text(hostile)
    expect(slowest).to_contain_text("Sends2.0 KiB/sCPU82 °C, hot90% computing, 10% waiting")
    expect(cards.first).to_contain_text("Sends2.0 KiB/s30% computing, 70% waiting")
    expect(tab.cluster).to_contain_text(f"{hostile} is on Wi-Fi.")

    load_with(0.2, 0.25)
    expect(tab.cluster).to_contain_text("the links set the pace")
    expect(cards.first).to_contain_text("20% computing")
    expect(slowest).to_have_count(0)

    root["stage"] = 1
    load_with(0.3, 0.45)
    expect(cards.first).to_contain_text("30% computing")
    expect(tab.cluster).not_to_contain_text("the links set the pace")
    expect(slowest).to_have_count(0)


def test_a_nodes_troubles_and_a_stall_are_told(tab, server):
    report = cluster(server)
    root, worker = report["nodes"]
    root |= {"slow": True, "throttled": True, "under_voltage": True}
    worker |= {"state": "absent", "spare": True, "problem": "it only slows the others"}
    tab.page.route("**/cluster", lambda route: route.fulfill(json=report))
    cards = tab.cluster.get_by_role("listitem")
    expect(cards.first).to_contain_text(re.compile("much slower.*throttled.*short of power"))
    expect(cards.last.locator(".state")).to_have_text("spare")

    report |= {"state": "starting", "stalled": True, "message": "the root is stuck"}
    expect(tab.button("Cluster: Stuck")).to_be_visible()
