"""Chats that outgrow the context. The tiny model has a token for each byte."""

import pytest
from playwright.sync_api import expect

from support.api_client import chat

from .tab import LETTER_A, conversation, export_of, lan_url

pytestmark = pytest.mark.full

TURNS = [f"Message {number} {'.' * 40}" for number in range(12)]


@pytest.fixture(scope="module")
def small(module_programs, tiny_model):
    return module_programs.serve("--model", tiny_model, "--nthreads", 1, "--max-seq-len", 512)


def test_the_turns_that_the_model_no_longer_sees_are_marked(visit, small):
    tab = visit(lan_url(small))
    tab.choose({"System prompt": "Be brief."})
    tab.import_(export_of(conversation("Long", *TURNS)))
    tab.titles.click()
    tab.steer(**LETTER_A, max_tokens=2)
    tab.ask("And then?")
    expect(tab.text).to_have_text("aa")
    sent = tab.requests[0]["messages"]
    dropped = chat(small, messages=sent, truncation="auto", max_tokens=2).json["dropped_messages"]
    assert 0 < dropped < len(TURNS)

    for _ in range(2):
        expect(tab.page.locator(".dropped")).to_contain_text(TURNS[:dropped])
        expect(tab.page.locator(".dropped")).to_have_count(dropped)
        expect(tab.page.get_by_role("note")).to_contain_text(f"no longer sees the {dropped} messages above")
        expect(tab.page.locator("[role=note] + article")).to_contain_text(TURNS[dropped])
        expect(tab.reply).to_contain_text(f"{dropped} earlier messages left out")
        tab.page.reload()

    tab.page.get_by_role("button", name="Regenerate").first.click()  # a branch that is short again
    expect(tab.replies).to_have_count(1)
    expect(tab.page.locator(".dropped, [role=note]")).to_have_count(0)


def test_continue_is_offered_only_while_earlier_turns_can_give_way(visit, small):
    tab = visit(lan_url(small))
    tab.import_(export_of(conversation("Long", *TURNS[:2])))
    tab.titles.click()
    tab.steer(**LETTER_A)
    tab.ask("Go on for ever")
    expect(tab.page.get_by_text("512 of 512 tokens")).to_be_visible()
    written = len(tab.text.inner_text())
    tab.press("Continue")
    expect(tab.reply).to_contain_text("has filled the context")
    assert len(tab.text.inner_text()) > written
    tab.page.reload()
    expect(tab.reply).to_contain_text("has filled the context")
    expect(tab.button("Continue")).to_be_hidden()

    tab.steer(**LETTER_A, max_tokens=2)
    tab.ask("Something else")
    expect(tab.text).to_have_text("aa")


def test_a_refused_continue_gives_the_servers_advice_once_and_is_withdrawn(visit, small):
    tab = visit(lan_url(small))
    unfinished = conversation("Long", "Hello", "~" * 600)
    del unfinished["messages"][1]["finish_reason"]
    tab.import_(export_of(unfinished))
    tab.titles.click()
    expect(tab.page.get_by_text("Context: 0 of 512 tokens")).to_be_visible()
    tab.press("Continue")
    expect(tab.reply).to_contain_text("has filled the context")
    expect(tab.button("Continue")).to_be_hidden()
    refusal = chat(small, messages=tab.requests[0]["messages"]).error["message"]
    assert tab.alert.inner_text().strip().lower() == f"{refusal}.".lower()
