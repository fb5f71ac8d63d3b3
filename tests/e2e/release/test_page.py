"""What a release's page kept in the browser, and the file that it exported, still open whole."""

import pytest
from page.proxy import Proxy
from playwright.sync_api import expect

from .page_cases import DRAFT, KEY, SAMPLING, SYSTEM_PROMPT, expect_the_conversations
from .recorded import assert_kept, each_release, load

pytestmark = [pytest.mark.full, each_release]


def test_the_browsers_storage(visit, programs, tiny_model, release):
    with Proxy(programs.serve("--model", tiny_model, "--nthreads", 1, "--api-key", KEY)) as proxy:
        tab = visit(proxy.url)
        expect(tab.page.get_by_role("dialog")).to_contain_text("API key")
        for area, entries in load(release / "page/storage.json").items():
            tab.page.evaluate(
                "([area, entries]) => { Object.assign(window[area], entries); }", [area, entries]
            )
        tab.page.reload()
        expect(tab.draft).to_have_value(DRAFT)
        expect(tab.page.locator("html")).to_have_attribute("data-theme", "dark")
        assert_kept(tab.export()["conversations"], load(release / "page/export.json")["conversations"])
        expect_the_conversations(tab)

        tab.steer(logit_bias={ord("a"): 100}, max_tokens=2)
        tab.ask("And then?")
        expect(tab.text).to_have_text("aa")  # so the stored key was sent
        texts = [SYSTEM_PROMPT, "Wie brüht man 茶?", "With cold water.", "And then?"]
        expected = {field: value for field, (_, value) in SAMPLING.items()}
        expected |= {"messages": [{"content": text} for text in texts]}
        assert_kept(tab.requests[0], expected | {"chat_template_kwargs": {"enable_thinking": False}})


def test_an_exported_file(visit, release):
    tab, file = visit(), release / "page/export.json"
    tab.import_(file.read_text(encoding="utf-8"))
    expect(tab.titles).to_have_count(2)
    assert_kept(tab.export()["conversations"], load(file)["conversations"])
    expect_the_conversations(tab)
