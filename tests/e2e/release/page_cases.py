"""What a user did on a release's page, and how that must look afterwards."""

from page.proxy import Proxy
from page.tab import Tab
from playwright.sync_api import expect

KEY = "a-key-for-these-tests-only"
SYSTEM_PROMPT, DRAFT = "Be brief, 简短.", "Not sent yet"
SAMPLING = {  # by the request's field: the label, and the value
    "temperature": ("Temperature", 0.5),
    "top_p": ("Top-p", 0.75),
    "top_k": ("Top-k", 7),
    "min_p": ("Min-p", 0.125),
    "repeat_penalty": ("Repeat penalty", 1.25),
    "presence_penalty": ("Presence penalty", 0.25),
    "frequency_penalty": ("Frequency penalty", -0.5),
    "max_tokens": ("Most tokens", 99),
    "seed": ("Seed", 42),
}
TIMINGS = {"cache_n": 6, "prompt_n": 4, "prompt_per_second": 10, "predicted_n": 50}
TIMINGS |= {"predicted_per_second": 4.5, "draft_n": 9, "draft_n_accepted": 7}


def use_the_page(tab: Tab, proxy: Proxy) -> None:
    tab.page.get_by_role("dialog").get_by_label("API key").fill(KEY)
    tab.press("Connect")
    expect(tab.page.get_by_role("dialog")).to_be_hidden()
    choices = {"System prompt": SYSTEM_PROMPT, "Thinking": "off", "Theme": "dark"}
    tab.choose(choices | {label: str(value) for label, value in SAMPLING.values()})

    proxy.script().say("Half of a reply")
    tab.send("Which chain oil?")
    expect(tab.text).to_have_text("Half of a reply")
    tab.press("Stop")
    tab.wait_for_reply()

    tab.press("New chat")
    proxy.script().say("With cold water.").finish()
    tab.ask("Wie brüht man 茶?")
    proxy.script().event({"reasoning_content": "Let me see."}).say("With **hot** water.").finish(
        timings=TIMINGS
    )
    tab.press("Regenerate")
    expect(tab.text).to_have_text("With hot water.")
    tab.wait_for_reply()
    tab.draft.fill(DRAFT)


def expect_the_conversations(tab: Tab) -> None:
    expect(tab.titles).to_have_text(["Wie brüht man 茶?", "Which chain oil?"])
    tab.titles.last.click()
    expect(tab.text).to_have_text("Half of a reply")
    expect(tab.reply).to_contain_text("Stopped")

    tab.titles.first.click()
    expect(tab.questions).to_have_text(["Wie brüht man 茶?"])
    expect(tab.text).to_have_text("With hot water.")
    tab.reply.get_by_text("Reasoning", exact=True).click()
    for shown in ("Let me see.", "4.5 tokens/s", "7 of 9", "2 / 2"):
        expect(tab.reply).to_contain_text(shown)
    tab.press("Previous version")
    expect(tab.text).to_have_text("With cold water.")
