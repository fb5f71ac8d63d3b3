"""Keyboards, screen readers, phones and themes."""

import pytest
from playwright.sync_api import expect

from .tab import LETTER_A, PHONE
from .test_markdown import DOCUMENT

pytestmark = pytest.mark.full

# The WCAG contrast of each visible text with the nearest opaque background behind it.
CONTRASTS = """() => {
  const channels = (colour) => colour.match(/[\\d.]+/g).map((value) => value / 255);
  const linear = (value) => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4;
  const luminance = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b);
  const behind = (element) => {
    const colour = channels(getComputedStyle(element).backgroundColor);
    return colour.length === 3 ? colour : behind(element.parentElement);
  };
  return [...document.body.querySelectorAll("*")]
    .filter((one) => one.checkVisibility() && [...one.childNodes].some((child) => child.data?.trim()))
    .map((one) => {
      const pair = [channels(getComputedStyle(one).color), behind(one)].map(luminance);
      return [(Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05), one.textContent];
    });
}"""


def test_enter_sends_but_not_with_shift_or_while_composing(tab):
    tab.steer(**LETTER_A, max_tokens=2)
    keyboard, session = tab.page.keyboard, tab.page.context.new_cdp_session(tab.page)
    expect(tab.draft).to_be_focused()
    keyboard.press("Enter")
    keyboard.type("One")
    keyboard.press("Shift+Enter")
    session.send("Input.imeSetComposition", {"text": "にほん", "selectionStart": 3, "selectionEnd": 3})
    session.send(
        "Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13}
    )
    session.send("Input.insertText", {"text": "日本"})
    tab.draft.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})  # as Safari ends a composition
    expect(tab.draft).to_have_value("One\n日本")

    keyboard.press("Enter")
    expect(tab.page.locator("#announcer")).to_have_text("aa")
    assert [body["messages"] for body in tab.requests] == [[{"role": "user", "content": "One\n日本"}]]
    expect(tab.draft).to_be_focused()


def test_every_control_has_a_name_and_is_reached_by_tab(tab):
    tab.show(DOCUMENT)
    tree = tab.page.context.new_cdp_session(tab.page).send("Accessibility.getFullAXTree")["nodes"]
    roles = {"button", "image", "link", "meter", "searchbox", "textbox"}
    names = [node["name"]["value"] for node in tree if not node["ignored"] and node["role"]["value"] in roles]
    assert "Regenerate" in names
    assert all(names)

    reached = set()
    for _ in range(30):
        tab.page.keyboard.press("Tab")
        reached.add(tab.page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.innerText"))
    assert reached >= {"New chat", "Shown", "Rename Shown", "Delete Shown", "Export", "Settings", "Edit"}
    assert reached >= {"Copy code", "Copy reply", "Regenerate", "Message", "Attach text files"}

    tab.button("Settings").press("Enter")
    expect(tab.page.get_by_label("System prompt")).to_be_focused()
    tab.page.keyboard.press("Escape")
    expect(tab.button("Settings")).to_be_focused()


def test_both_themes_are_legible_and_the_choice_overrides_the_system(tab):
    def brightness():
        colour = tab.page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0])

    tab.show(DOCUMENT)
    expect(tab.text.locator(".hljs-keyword").first).to_be_visible()
    for scheme in ("light", "dark"):
        tab.page.emulate_media(color_scheme=scheme)
        assert (brightness() > 128) == (scheme == "light")
        assert min(tab.page.evaluate(CONTRASTS))[0] >= 4.5
    tab.choose({"Theme": "light"})
    tab.page.reload()
    assert brightness() > 128


def test_on_a_phone_nothing_overflows_and_the_panels_are_drawers(visit):
    tab = visit(viewport=PHONE, is_mobile=True, has_touch=True)
    expect(tab.sidebar).to_be_hidden()
    tab.press("Conversations")
    tab.show(f"{'w' * 200}\n\n```\n{'code ' * 50}\n```\n\n{'| heading ' * 12}|\n{'|---' * 12}|")
    expect(tab.sidebar).to_be_hidden()
    expect(tab.text.get_by_role("table")).to_be_visible()
    for box in (tab.page.locator("body"), tab.page.get_by_role("region", name="Messages")):
        assert box.evaluate("box => box.scrollWidth") <= PHONE["width"]
    expect(tab.button("Send")).to_be_in_viewport(ratio=1)

    tab.draft.fill("One")
    tab.draft.press("Enter")
    expect(tab.draft).to_have_value("One\n")

    tab.press("Cluster: 2 nodes")
    expect(tab.cluster.get_by_role("listitem").last).to_be_in_viewport(ratio=1)
    tab.page.keyboard.press("Escape")
    expect(tab.cluster).to_be_hidden()
    expect(tab.button("Cluster: 2 nodes")).to_be_focused()
