"""Text files that go with a message. The tiny model has a token for each byte."""

import pytest
from playwright.sync_api import expect

from .tab import LETTER_A

pytestmark = pytest.mark.full

TEXT = "Grüße, 茶 🫖\n\tsecond line\n"
HOSTILE = "<img src=x onerror=attacked=1>"

TRANSFER = """(target, [kind, name]) => {
  const data = new DataTransfer();
  data.items.add(new File([`by ${kind}`], name));
  const options = { bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data };
  return target.dispatchEvent(new (kind === "paste" ? ClipboardEvent : DragEvent)(kind, options));
}"""


def prompt_of(name: str, text: str, fence: str = "```") -> str:
    return f"File: {name}\n{fence}\n{text.removesuffix(chr(10))}\n{fence}\n\n"


def test_files_as_people_save_them_give_the_same_text(tab):
    windows = "\ufeff" + TEXT.replace("\n", "\r\n")
    files = {"plain.txt": TEXT.encode()}
    files |= {f"{encoding}.txt": windows.encode(encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be")}
    tab.attach(files)
    prompts = [prompt_of(name, TEXT) for name in files]
    expect(tab.files.locator(".cost")).to_have_text([f"{len(one.encode())} tokens" for one in prompts])
    tab.steer(**LETTER_A, max_tokens=2)
    tab.ask("Compare them.")
    assert tab.requests[0]["messages"] == [{"role": "user", "content": "".join(prompts) + "Compare them."}]
    expect(tab.files).to_have_count(0)


def test_a_file_is_kept_folded_exported_and_sent_again(tab):
    text = f"{HOSTILE}\n```\n**code**\n```"
    tab.attach({HOSTILE: text.encode()})
    for kind, target in (("drop", tab.sidebar), ("paste", tab.draft)):
        assert not target.evaluate(TRANSFER, [kind, f"{kind}.py"]), "the browser would act on it too"
        expect(tab.files.last).to_contain_text(f"{kind}.py")
    tab.press("Remove drop.py")
    tab.page.reload()
    expect(tab.files.locator(".name")).to_have_text([HOSTILE, "paste.py"])
    expect(tab.files.last).to_contain_text("tokens")
    tab.steer(**LETTER_A, max_tokens=2)
    tab.ask("")

    tab.page.reload()
    expect(tab.titles).to_have_text([HOSTILE])
    folded = tab.page.locator(".attachment").first
    expect(folded.locator("pre")).to_be_hidden()
    folded.get_by_text(HOSTILE, exact=True).click()
    assert folded.locator("pre").inner_text() == text
    exported = tab.export()
    kept = exported["conversations"][0]["messages"][0]["attachments"]
    assert [(file["name"], file["text"]) for file in kept] == [(HOSTILE, text), ("paste.py", "by paste")]

    tab.page.evaluate("localStorage.clear()")
    tab.page.reload()
    tab.import_(exported)
    tab.page.get_by_role("searchbox").fill("BY PASTE")
    tab.titles.click()
    tab.press("Edit")
    tab.press("Remove paste.py")
    tab.page.get_by_label("Edited message").fill("Why?")
    tab.press("Resend")
    expect(tab.questions).to_have_text(["Why?"])
    tab.wait_for_reply()
    first = prompt_of(HOSTILE, text, "````")
    sent = [body["messages"][0]["content"] for body in tab.requests]
    assert sent == [first + prompt_of("paste.py", "by paste"), first + "Why?"]


def test_files_that_will_not_do_are_named_and_a_refused_message_gets_its_files_back(tab):
    tab.attach(
        {
            "photo.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
            "noise.bin": bytes(range(1, 256)),
            "huge.log": b"x" * (3 << 20),
            "empty.txt": b"",
            "old.csv": "A café in the town square".encode("cp1252"),
            "long.txt": b"~" * 40_000,
        }
    )
    expect(tab.alert.filter(has_text="photo.png")).to_have_text(
        "photo.png was not attached: it is not text in UTF-8 or UTF-16. "
        "noise.bin was not attached: it is not text in UTF-8 or UTF-16. "
        "huge.log was not attached: it has 3.0 MiB, and the limit is 1.0 MiB. "
        "empty.txt was not attached: it is empty. "
        "old.csv has 1 unreadable character; save it as UTF-8."
    )
    too_long = tab.alert.filter(has_text="context holds 32,768")
    expect(too_long).to_be_visible()
    tab.send("Read this")
    expect(tab.alert.filter(has_text="maximum context length")).to_be_visible()
    expect(tab.files.locator(".name")).to_have_text(["old.csv", "long.txt"])
    tab.press("Remove long.txt")
    expect(too_long).to_have_count(0)
