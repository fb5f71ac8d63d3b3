"""The conversations that the browser keeps."""

import json

import pytest
from playwright.sync_api import expect

from .tab import LETTER_A, conversation, export_of

pytestmark = pytest.mark.full

PREFIX = "bramble:conversation:"
TEA = conversation("Tea", "How do I brew it?", "With hot **water**.", updated_ms=2000)
BIKES = conversation("Bikes", "Which chain oil?", "Wet lube.", updated_ms=1000)


def stored_texts(tab) -> list[list[str]]:
    records = (json.loads(text) for key, text in tab.storage().items() if key.startswith(PREFIX))
    return sorted([message["content"] for message in record["messages"]] for record in records)


def test_import_search_rename_delete_and_export(tab):
    tab.import_(export_of(BIKES, TEA))
    expect(tab.titles).to_have_text(["Tea", "Bikes"])
    assert json.loads(tab.storage()[f"{PREFIX}Tea"]) == {"version": 2} | TEA

    search = tab.page.get_by_role("searchbox")
    search.fill("WET LUBE")
    expect(tab.titles).to_have_text(["Bikes"])
    tab.titles.click()
    expect(tab.text).to_have_text("Wet lube.")
    search.fill("")

    for title, key in (("Cycling", "Enter"), ("Never mind", "Escape")):
        tab.titles.last.hover()
        tab.sidebar.get_by_role("button", name="Rename").last.click()
        tab.page.get_by_label("Title").fill(title)
        tab.page.keyboard.press(key)
    tab.press("Delete Cycling")
    expect(tab.titles).to_have_text(["Tea"])
    expect(tab.replies).to_have_count(0)
    assert list(tab.storage()) == [f"{PREFIX}Tea"]
    tab.press("Undo")
    tab.page.reload()
    assert tab.export() == export_of(TEA, BIKES | {"title": "Cycling"})

    for _ in range(2):
        tab.import_(export_of(TEA, BIKES))
    expect(tab.sidebar.get_by_role("status")).to_have_text("Imported 0 conversations; 2 already here.")
    assert sorted(tab.titles.all_inner_texts()) == ["Bikes", "Cycling", "Tea"]


def test_version_1_is_read_whole_and_goes_on_with_its_last_model(tab):
    tea, bikes = (
        old | {"messages": [old["messages"][0], old["messages"][1] | {"model": "earlier"}]}
        for old in (TEA, BIKES)
    )
    tab.store(f"{PREFIX}Tea", {"version": 1} | tea)
    tab.page.reload()
    tab.import_(export_of(tea, bikes, version=1))
    expect(tab.titles).to_have_text(["Tea", "Bikes"])
    assert tab.export() == export_of(tea | {"model": "earlier"}, bikes | {"model": "earlier"})
    assert json.loads(tab.storage()[f"{PREFIX}Tea"])["version"] == 1  # an older page can still read it


def test_a_wrong_file_is_refused_whole(tab):
    def with_message(**fields):
        return export_of(TEA, BIKES | {"messages": [BIKES["messages"][0], BIKES["messages"][1] | fields]})

    for content, cause in [
        ("{", "it is not JSON"),
        ("[]", "it is not an object"),
        ({"chats": []}, "it is not an export of Bramble's conversations"),
        (export_of(TEA, version=3), "it has version 3, from a newer Bramble"),
        (export_of(TEA | {"id": "../x"}), "conversation 1 has no valid id"),
        (export_of(TEA | {"current": 2}), "conversation 1 has no current message"),
        (with_message(parent=1), "message 2 of conversation 2 follows no earlier message"),
        (with_message(content={}), "message 2 of conversation 2 has no text"),
        (with_message(attachments=[{"name": "a"}]), "the attachments of message 2 of conversation 2 are not"),
        (with_message(dropped_messages=2), "message 2 of conversation 2 leaves out messages that are not"),
        (export_of(TEA | {"model": 1}), "the model of conversation 1 is not text"),
        (with_message(stats={"reply_tokens": "<b>"}), "the stats of message 2 of conversation 2 are not"),
    ]:
        tab.import_(content)
        expect(tab.sidebar).to_contain_text(f"Nothing was imported from chats.json: {cause}")
    assert tab.storage() == {}


def test_newer_and_damaged_data_are_reported_and_left_untouched(tab):
    tab.store(f"{PREFIX}Tea", TEA | {"version": 3})
    tab.store(f"{PREFIX}Bikes", {"version": 1})
    tab.store("bramble:settings", {"version": 2, "system_prompt": "Of the future."})
    before = tab.storage()
    tab.page.reload()
    expect(tab.alert).to_contain_text(
        ["settings are from a newer version", "1 conversation from a newer version of Bramble and 1 damaged"]
    )
    tab.import_(export_of(TEA, BIKES))
    expect(tab.titles).to_have_count(2)
    tab.choose({"Most tokens": "2"})
    tab.ask("Hello")
    assert (tab.requests[0]["max_tokens"], len(tab.requests[0]["messages"])) == (2, 1)
    assert before.items() <= tab.storage().items()


def test_a_full_store_is_reported_and_nothing_is_lost(tab):
    tab.import_(export_of(conversation("Large", "x" * 5000, "Yes.")))
    expect(tab.titles).to_have_count(1)
    tab.page.evaluate("""() => {
      for (let size = 1 << 23; size >= 1; size >>= 1) {
        try { localStorage.setItem(`filler ${size}`, "x".repeat(size)); } catch {}
      }
    }""")
    tab.steer(**LETTER_A, max_tokens=2)
    tab.ask("Hello")
    expect(tab.alert).to_contain_text("storage is full")
    assert [kept["title"] for kept in tab.export()["conversations"]] == ["Hello", "Large"]
    assert not tab.page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")

    tab.titles.last.hover()
    tab.press("Delete Large")
    expect(tab.alert).to_have_count(0)
    assert stored_texts(tab) == [["Hello", "aa"]]


def test_a_reload_keeps_what_has_come_of_a_reply(scripted, proxy):
    proxy.script().say("Half of", " a reply")
    scripted.send("Hello")
    expect(scripted.text).to_have_text("Half of a reply")
    scripted.page.reload()
    expect(scripted.text).to_have_text("Half of a reply")
    expect(scripted.reply).to_contain_text("unfinished")


def test_a_reply_goes_on_while_another_conversation_is_open(scripted, proxy):
    script = proxy.script().say("Begun")
    scripted.send("First")
    expect(scripted.text).to_have_text("Begun")
    scripted.press("New chat")
    proxy.script().say("Other").finish()
    scripted.ask("Second")
    script.say(" and ended").finish()
    expect(scripted.page.locator("#announcer")).to_have_text("A reply is ready in First")
    expect(scripted.text).to_have_text("Other")
    scripted.page.go_back()
    expect(scripted.text).to_have_text("Begun and ended")


def test_two_tabs_see_each_other_and_overwrite_nothing(visit, proxy):
    one, two = visit(proxy.url), visit(proxy.url)
    for tab, question in ((one, "One"), (two, "Two")):
        proxy.script().say("Yes").finish()
        tab.ask(question)
    expect(one.titles).to_have_text(["Two", "One"])

    two.titles.last.click()
    slow = proxy.script().say("Slow")
    one.send("From one")
    expect(one.text).to_have_text("Slow")
    expect(two.questions).to_have_text(["One", "From one"])
    proxy.script().say("Quick").finish()
    two.ask("From two")
    expect(one.titles).to_have_text(["One", "Two"])
    slow.say(" reply").finish()
    expect(one.page.get_by_text("both versions are kept")).to_be_visible()
    one.wait_for_reply()

    from_two, from_one, other = stored_texts(one)
    assert from_one == ["One", "Yes", "From one", "Slow reply"]
    assert from_two[-2:] == ["From two", "Quick"]
    assert other == ["Two", "Yes"]
    expect(two.titles).to_have_count(3)
