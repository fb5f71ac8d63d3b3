"""Sending, waiting, stopping, branching and failing."""

import contextlib
import re

import pytest
from playwright.sync_api import expect

from support.api_client import chat, endless_body, send, wait_for_load
from support.programs import free_port

from .tab import LETTER_A, lan_url

pytestmark = pytest.mark.full


def test_a_chat_with_settings_gets_what_the_api_gives(tab, server):
    assert not tab.page.evaluate("isSecureContext")
    tab.choose({"System prompt": "Be brief.", "Temperature": "0", "Most tokens": "12", "Thinking": "off"})
    tab.page.reload()
    tab.ask("One")
    tab.ask("Two")

    messages = [{"role": "system", "content": "Be brief."}]
    for question in ("One", "Two"):
        messages.append({"role": "user", "content": question})
        answer = chat(server, messages=messages, temperature=0, max_tokens=12).json
        messages.append({"role": "assistant", "content": answer["choices"][0]["message"]["content"]})
    assert tab.requests[1] == {
        "model": answer["model"],
        "truncation": "auto",
        "stream": True,
        "return_progress": True,
        "messages": messages[:-1],
        "temperature": 0,
        "max_tokens": 12,
        "chat_template_kwargs": {"enable_thinking": False},
    }
    (kept,) = tab.export()["conversations"]
    assert [message["content"] for message in kept["messages"]] == [sent["content"] for sent in messages[1:]]

    usage = answer["usage"]
    expect(tab.page.get_by_role("heading", level=1)).to_have_text(answer["model"])
    expect(tab.reply).to_contain_text(re.compile(rf"\d tokens/s · {usage['completion_tokens']} tokens"))
    expect(tab.page.get_by_role("meter")).to_have_attribute("value", str(usage["total_tokens"]))
    expect(tab.page.get_by_text(f"{usage['total_tokens']} of 32,768 tokens")).to_be_visible()


def test_stop_frees_the_server_and_continue_goes_on(tab, server):
    tab.steer(**LETTER_A)
    tab.send("Hello")
    expect(tab.text).to_contain_text("aaaa")
    tab.press("Stop")
    expect(tab.reply).to_contain_text("Stopped.")
    wait_for_load(server, running=0, waiting=0)
    assert set(tab.requests[0]) == {"model", "truncation", "stream", "return_progress", "messages"}

    written = tab.text.inner_text()
    tab.steer(logit_bias={ord("b"): 100}, max_tokens=3)
    tab.press("Continue")
    expect(tab.text).to_have_text(f"{written}bbb")
    expect(tab.reply).to_contain_text("Cut short")
    assert tab.requests[1]["messages"][-1] == {"role": "assistant", "content": written}


def test_regenerating_and_editing_keep_the_earlier_versions(tab):
    def steer_to(letter):
        tab.steer(logit_bias={ord(letter): 100}, max_tokens=2)

    steer_to("a")
    tab.ask("First")
    steer_to("b")
    tab.press("Regenerate")
    expect(tab.text).to_have_text("bb")
    steer_to("c")
    tab.press("Edit")
    tab.page.get_by_label("Edited message").fill("Second")
    tab.press("Resend")
    expect(tab.text).to_have_text("cc")
    tab.wait_for_reply()
    assert [[sent["content"] for sent in body["messages"]] for body in tab.requests] == [
        ["First"],
        ["First"],
        ["Second"],
    ]

    tab.page.reload()
    tab.press("Previous version")
    expect(tab.questions).to_have_text(["First"])
    expect(tab.text).to_have_text("bb")
    tab.press("Previous version")
    expect(tab.text).to_have_text("aa")
    expect(tab.reply).to_contain_text("1 / 2")


def test_the_queue_and_then_the_prefill_are_shown(tab, server):
    text = "~" * 20_000
    with contextlib.closing(send(server, endless_body())):
        wait_for_load(server, running=1, waiting=0)
        tab.send(text)
        expect(tab.reply).to_contain_text("In the queue, behind 1 request")
        expect(tab.cluster).to_contain_text("1 running, 1 waiting")
    expect(tab.reply).to_contain_text(re.compile(r"Reading the prompt: [\d,]+ of 20,0\d\d tokens"))
    expect(tab.reply.get_by_role("progressbar")).to_have_attribute("value", re.compile(r"^0\.\d+"))

    tab.draft.fill("Typed since")
    tab.draft.press("Escape")
    expect(tab.draft).to_have_value(f"{text}\n\nTyped since")
    expect(tab.replies).to_have_count(0)
    assert tab.storage() == {}
    wait_for_load(server, running=0, waiting=0)


def test_progress_leaves_out_cached_tokens_and_drafts_are_counted(scripted, proxy):
    script = proxy.script()
    script.event(prompt_progress={"total": 1000, "cache": 600, "processed": 700, "time_ms": 10_000})
    scripted.send("Hello")
    expect(scripted.reply).to_contain_text("700 of 1,000 tokens, about 30 s left")
    expect(scripted.reply.get_by_role("progressbar")).to_have_attribute("value", "0.25")

    timings = {"cache_n": 600, "prompt_n": 400, "prompt_per_second": 10, "predicted_n": 50}
    script.say("Hi").finish(
        timings=timings | {"predicted_per_second": 4.26, "draft_n": 9, "draft_n_accepted": 7}
    )
    expect(scripted.reply).to_contain_text(
        "4.3 tokens/s · 50 tokens · prompt at 10.0 tokens/s · 7 of 9 drafted tokens accepted"
    )


def test_a_message_waits_for_a_server_that_is_starting(visit, programs, tiny_model):
    port = free_port()
    flags = ("--nthreads", 1, "--worker-wait", 600, "--workers", f"127.0.0.1:{port}")
    tab = visit(lan_url(programs.serve("--model", tiny_model, *flags, ready=False)))
    expect(tab.page.locator("#notices")).to_contain_text(f"127.0.0.1:{port}")
    tab.steer(**LETTER_A, max_tokens=2)
    tab.send("Hello")
    expect(tab.reply).to_contain_text(f"127.0.0.1:{port}")
    programs.worker(port=port)
    expect(tab.text).to_have_text("aa")
    expect(tab.page.locator("#notices")).to_be_empty()


def test_loading_has_a_progress_bar(tab):
    error = {"message": "loading the model: 40%", "code": "model_unavailable"}
    tab.page.route("**/cluster", lambda route: route.fulfill(status=503, json={"error": error}))
    notice = tab.page.get_by_role("status").filter(has_text="Loading the model: 40%")
    expect(notice.get_by_role("progressbar")).to_have_attribute("value", "0.4")


def test_reasoning_is_folded_away_and_sent_back(visit, programs, tiny_model, tmp_path):
    template = tmp_path / "thinking.jinja"
    template.write_text(
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n<think>\n{% endif %}"
    )
    tab = visit(
        lan_url(programs.serve("--model", tiny_model, "--nthreads", 1, "--chat-template-file", template))
    )
    tab.steer(**LETTER_A, max_tokens=5)
    tab.ask("One")
    expect(tab.reply.get_by_text("aaaaa")).to_be_hidden()
    tab.reply.get_by_text("Reasoning").click()
    expect(tab.reply.get_by_text("aaaaa")).to_be_visible()
    tab.ask("Two")
    assert tab.requests[1]["messages"][1] == {
        "role": "assistant",
        "content": "",
        "reasoning_content": "aaaaa",
    }


def test_a_refused_message_or_edit_is_given_back_with_advice(tab):
    too_long = "~" * 33_000
    tab.send(too_long)
    expect(tab.alert).to_contain_text("shorten the prompt")
    expect(tab.draft).to_have_value(too_long)
    tab.page.reload()
    expect(tab.draft).to_have_value(too_long)

    tab.steer(**LETTER_A, max_tokens=2)
    tab.ask("Short")
    tab.press("Edit")
    tab.page.get_by_label("Edited message").fill(too_long)
    tab.press("Resend")
    expect(tab.alert).to_be_visible()
    expect(tab.page.get_by_role("textbox", name="Edited message")).to_have_value(too_long)
    expect(tab.text).to_have_text("aa")


def test_a_setting_out_of_range_is_not_saved(tab):
    tab.choose({"Top-p": "1.5"})
    expect(tab.page.get_by_label("Top-p")).to_be_focused()
    assert tab.storage() == {}


def test_an_error_within_the_stream_keeps_what_came(scripted, proxy):
    proxy.script().say("So far").event(error={"message": "the logits are NaN", "code": None}).hang_up()
    scripted.ask("Hello")
    expect(scripted.alert).to_contain_text("The logits are NaN. Try again.")
    expect(scripted.text).to_have_text("So far")


def test_the_key_is_asked_for_and_a_lost_server_is_reported(visit, programs, tiny_model):
    flags, port = ("--model", tiny_model, "--nthreads", 1, "--api-key", "open-sesame"), free_port()
    server = programs.serve(*flags, port=port)
    tab = visit(lan_url(server))
    dialog = tab.page.get_by_role("dialog", name="This server needs an API key")
    for key, complaint in (("wrong", "does not accept"), ("ключ", "only ASCII"), ("open-sesame", None)):
        dialog.get_by_label("API key").fill(key)
        tab.press("Connect")
        if complaint:
            expect(dialog.get_by_role("alert")).to_contain_text(complaint)
    expect(dialog).to_be_hidden()

    tab.page.reload()
    tab.steer(**LETTER_A)
    tab.send("Hello")
    expect(tab.text).to_contain_text("aaaa")
    server.kill()
    expect(tab.alert.filter(has_text="The connection broke")).to_contain_text("Check that Bramble is running")
    expect(tab.reply).to_contain_text("unfinished")
    expect(tab.button("Cluster: Offline")).to_be_visible()
    tab.send("Still there?")
    expect(tab.draft).to_have_value("Still there?")

    programs.serve(*flags, port=port)
    expect(tab.button("Cluster: 1 node")).to_be_visible()
    tab.press("Settings")
    tab.press("Forget API key")
    expect(dialog).to_be_visible()


def test_a_real_reply_comes_through_a_proxys_sub_path(visit, proxy):
    tab = visit(proxy.url)
    tab.steer(**LETTER_A, max_tokens=3)
    tab.ask("Hello")
    tab.page.reload()
    expect(tab.text).to_have_text("aaa")
    expect(tab.button("Cluster: 2 nodes")).to_be_visible()
