"""Choosing among a server's models."""

import shutil

import pytest
from playwright.sync_api import expect

from support.api_client import call
from support.cluster_client import cluster

from .tab import LETTER_A, PHONE, conversation, export_of, lan_url

pytestmark = pytest.mark.full

LONG_ID = "HuggingFaceTB/SmolLM2-135M-Instruct-GGUF:Q4_K_M"


@pytest.fixture
def several(programs, tiny_model, tmp_path):
    first, second, broken = (
        shutil.copy(tiny_model, tmp_path / f"{name}.gguf") for name in ("first", "second", "broken")
    )
    server = programs.serve("--model", first, "--models", f"{second},{broken}", "--nthreads", 1)
    broken.write_bytes(broken.read_bytes()[:-1000])
    return server


def title(tab):
    return tab.page.get_by_role("heading", level=1)


def choices(tab):
    return tab.page.get_by_role("group", name="Models").get_by_role("button")


def pick(tab, name: str) -> None:
    title(tab).get_by_role("button").click()
    choices(tab).filter(has_text=name).click()


def entry(name: str, status: str, kind: str = "chat") -> dict:
    return {"id": name, "kind": kind, "status": status, "problem": None, "context_length": None}


def test_a_chosen_model_loads_and_each_conversation_keeps_its_own(visit, several):
    tab = visit(lan_url(several))
    tab.steer(**LETTER_A, max_tokens=2)
    tab.ask("One")
    tab.press("New chat")
    pick(tab, "second")
    expect(tab.page.locator("#announcer")).to_have_text("second is loaded")
    assert cluster(several)["model"] == "second"
    with tab.page.expect_request("**/tokenize") as counting:
        tab.attach({"a.txt": b"a"})
    assert counting.value.post_data_json["model"] == "second"
    tab.ask("Two")

    tab.page.reload()
    expect(title(tab)).to_have_text("second")
    tab.titles.last.click()
    expect(title(tab)).to_have_text("first")
    tab.ask("Three")
    assert [body["model"] for body in tab.requests] == ["any", "second", "first"]
    kept = tab.export()["conversations"]
    assert [(one["model"], one["messages"][-1]["model"]) for one in kept] == [("first",) * 2, ("second",) * 2]


def test_a_model_that_fails_or_is_gone_leaves_the_others_working(visit, several):
    tab = visit(lan_url(several))
    tab.steer(**LETTER_A, max_tokens=2)
    pick(tab, "broken")
    expect(tab.alert).to_contain_text("broken")
    tab.send("Hello")
    expect(tab.alert).to_contain_text("Choose another model")
    expect(tab.draft).to_have_value("Hello")
    title(tab).get_by_role("button").click()
    problem = call(several, "GET", "/v1/models").json["data"][2]["problem"]
    expect(choices(tab).last).to_contain_text(f"Failed {problem}", ignore_case=True)
    tab.page.keyboard.press("Escape")

    tab.import_(export_of(conversation("Old", "Hello", "Hi", model="retired")))
    tab.titles.click()
    notice = tab.page.get_by_text("The server no longer has retired, so first will answer.")
    expect(notice).to_be_visible()
    tab.ask("Still there?")
    expect(tab.text).to_have_text("aa")
    expect(notice).to_be_hidden()


def test_loading_is_shown_and_a_long_name_is_readable_on_a_phone(visit, server):
    tab = visit(viewport=PHONE, is_mobile=True, has_touch=True)
    models = [entry(LONG_ID, "loading"), entry("other", "unloaded"), entry("vectors", "loaded", "embedding")]
    switching = {"state": "regrouping", "switching": True, "message": f"loading {LONG_ID}: 40%"}
    report = cluster(server) | switching
    tab.page.route("**/v1/models", lambda route: route.fulfill(json={"data": models}))
    tab.page.route("**/cluster", lambda route: route.fulfill(json=report))
    tab.page.route("**/v1/chat/completions", lambda _: None)  # no headers come
    expect(tab.button("Cluster: Loading")).to_be_visible()
    expect(tab.page.locator("#notices").get_by_role("progressbar")).to_have_attribute("value", "0.4")
    tab.send("Hello")
    expect(tab.reply).to_contain_text("Waiting for the model to load")

    expect(title(tab)).to_have_text(LONG_ID.partition("/")[2], use_inner_text=True)
    name = title(tab).locator("button > span")
    assert name.evaluate(
        "box => box.scrollWidth <= box.clientWidth && box.scrollHeight <= box.clientHeight + 1"
    )
    name.click()
    expect(choices(tab)).to_have_text([f"{LONG_ID} Loading 40%", "other Not loaded"])
    expect(choices(tab).first).to_be_in_viewport(ratio=1)
