"""What a reply's text becomes, and how a long one behaves."""

import pytest
from playwright.sync_api import expect

from .tab import conversation, export_of, lan_url

pytestmark = pytest.mark.full

CODE = '  # <b> & "é"\ndef area(r):\n\treturn 3.14 * r < 2'
DOCUMENT = f"""## Title

Some **bold** text, `a < b`, and [a link][later].

```python
{CODE}
```

| Name | Size |
|---|--:|
| one<br>two | 3 |

3. item
   ```nonsense
   nested
   ```

[later]: https://other.test/page
"""

HOSTILE_HTML = [
    "<script>window.attacked = 1</script>",
    '<img src="http://other.test/a.png" onerror="window.attacked = 1">',
    'Inline <code><img src=x onerror="window.attacked = 1"></code> and <kbd><svg onload=attacked=1></kbd>',
    '<iframe srcdoc="<script>parent.attacked = 1</script>"></iframe>',
    "<style>body { display: none }</style>",
    '<form id="composer" action="http://other.test/"><input name="key"></form>',
    '<meta http-equiv="refresh" content="0;url=http://other.test/">',
    "<math><mtext><table><mglyph><style><img src=x onerror=attacked=1>",
]
HOSTILE_MARKDOWN = [
    "![tracker](http://other.test/pixel.png)",
    "![local](page/icon.svg)",
    "[script](javascript:attacked=1) [coded](java&#115;cript:attacked=1) <javascript:attacked=1>",
    "[data](data:text/html,hello) [near](/health) [schemeless](//other.test/)",
    '```"><img/src=x/onerror=attacked=1>\n</code></pre><script>attacked=1</script>\n```',
    "```html\n<img src=x onerror=attacked=1>\n```",
    "```constructor\nx\n```",
]


def test_markdown_that_comes_a_few_characters_at_a_time(scripted, proxy):
    script = proxy.script().say(DOCUMENT[: DOCUMENT.index("area")])
    scripted.send("Hello")
    expect(scripted.text.locator("pre .hljs-comment")).to_have_text('# <b> & "é"')  # while its fence is open
    script.say(*DOCUMENT[DOCUMENT.index("area") :]).finish()
    scripted.wait_for_reply()

    text = scripted.text
    expect(text.get_by_role("heading")).to_have_text("Title")
    expect(text.locator("strong")).to_have_text("bold")
    expect(text.locator("p code")).to_have_text("a < b")
    expect(text.get_by_role("link")).to_have_attribute("href", "https://other.test/page")
    expect(text.locator(".hljs-keyword")).to_have_text(["def", "return"])
    assert text.locator("pre").all_text_contents() == [CODE, "nested"]
    assert text.get_by_role("cell").all_inner_texts() == ["one\ntwo", "3"]
    expect(text.get_by_role("cell").last).to_have_attribute("align", "right")
    expect(text.get_by_role("list")).to_have_attribute("start", "3")


def test_long_code_and_tables_keep_their_beginning_as_they_grow(scripted, proxy):
    first, second = ("".join(f"x = {n}\n" for n in range(start, start + 400)) for start in (0, 400))
    script = proxy.script().say(f"```python\n{first}'''a\n")
    scripted.send("Hello")
    expect(scripted.text.locator(".hljs-number")).to_have_count(400)
    number = scripted.text.locator(".hljs-number").first.element_handle()
    script.say(f"{second}b")
    expect(scripted.text).to_contain_text("x = 799")
    assert number.evaluate("one => one.isConnected")
    assert scripted.text.locator("pre").text_content() == f"{first}'''a\n{second}b"

    script.say("'''\n```\n\n| Row |\n|---|\n| one |\n| **tw")
    expect(scripted.text.get_by_role("cell")).to_have_text(["one", "**tw"])
    assert scripted.text.locator(".hljs-string").all_text_contents() == [f"'''a\n{second}b'''"]
    cell = scripted.text.get_by_role("cell").first.element_handle()
    script.say("o** |\n| three |")
    expect(scripted.text.get_by_role("cell")).to_have_text(["one", "two", "three"])
    assert cell.evaluate("one => one.isConnected")


@pytest.mark.parametrize("secure", [False, True])
def test_code_and_replies_are_copied_exactly(visit, server, secure):
    tab = visit(f"{server.url}/" if secure else lan_url(server))
    assert tab.page.evaluate("'clipboard' in navigator") == secure
    tab.show(f"{secure}\n{DOCUMENT}")
    for name, expected in (("Copy code", CODE), ("Copy reply", f"{secure}\n{DOCUMENT}")):
        tab.page.locator("#announcer").evaluate("announcer => announcer.textContent = ''")
        tab.reply.get_by_role("button", name=name).first.click()
        expect(tab.page.locator("#announcer")).to_have_text("Copied")
        tab.paste()
        expect(tab.draft).to_have_value(expected)


@pytest.mark.parametrize("bypass_csp", [False, True])
def test_hostile_text_stays_text_even_without_the_policy(visit, proxy, bypass_csp):
    tab = visit(proxy.url, bypass_csp=bypass_csp)
    hostile = "\n\n".join(HOSTILE_HTML + HOSTILE_MARKDOWN)
    proxy.script().event({"reasoning_content": hostile}).say(hostile).finish(model=HOSTILE_HTML[1])
    tab.ask(HOSTILE_HTML[1])
    tab.reply.get_by_text("Reasoning").click()
    expect(tab.reply.locator(".hljs-name")).to_have_text(["img", "img"])

    for shown in (tab.text, tab.reply.locator("details .markdown")):
        for html in HOSTILE_HTML:
            expect(shown).to_contain_text(html)
        tags = shown.locator(":not(button, button *)").evaluate_all("all => all.map(one => one.localName)")
        assert set(tags) == {"a", "code", "div", "p", "pre", "span"}
        for link in shown.locator("a").all():
            assert link.get_attribute("href").startswith("http://other.test/")
            assert link.get_attribute("rel") == "noopener noreferrer"
    expect(tab.text.get_by_role("link", name="tracker")).to_be_visible()
    expect(tab.questions).to_have_text([HOSTILE_HTML[1]])

    tab.import_(export_of(conversation(HOSTILE_HTML[0], "Hello", "Hi")))
    expect(tab.titles.last).to_have_text(HOSTILE_HTML[0])
    assert tab.page.evaluate("window.attacked") is None


def test_code_without_a_fence_keeps_its_indentation(tab):
    code = "def one():\n    return 1"
    tab.show(code)
    assert tab.text.locator("p").inner_text() == code


def test_markdown_too_deep_to_parse_is_shown_as_it_is(tab):
    tab.show(">" * 12_000 + " the end")
    expect(tab.text).to_contain_text("the end")


def test_a_long_reply_is_followed_and_not_rebuilt_and_scrolling_up_is_not_fought(scripted, proxy):
    def paragraphs(first, last):  # of 50 tokens each
        return [piece for n in range(first, last) for piece in (*["some ", "*words* "] * 24, f"#{n}", "\n\n")]

    page, scroller = scripted.page, scripted.page.get_by_role("region", name="Messages")
    script = proxy.script().say(*paragraphs(0, 40))
    scripted.send("Hello")
    expect(page.get_by_text("#39")).to_be_in_viewport()
    page.get_by_text("#35").select_text()
    selected = page.evaluate("getSelection().toString()")

    scroller.hover()
    page.mouse.wheel(0, -300)
    expect(scripted.button("Go to the end")).to_be_visible()
    script.say(*paragraphs(40, 80))
    expect(page.get_by_text("#79")).to_be_attached()
    expect(page.get_by_text("#33")).to_be_in_viewport()
    assert page.evaluate("getSelection().toString()") == selected != ""

    scripted.press("Go to the end")
    script.say(*paragraphs(80, 100))
    expect(page.get_by_text("#99")).to_be_in_viewport()
    scroller.press("Home")
    expect(scripted.questions).to_be_in_viewport()
    script.say("The end.").finish()
    scripted.wait_for_reply()
    expect(scripted.questions).to_be_in_viewport()
    expect(scripted.text.locator("p")).to_have_count(101)
