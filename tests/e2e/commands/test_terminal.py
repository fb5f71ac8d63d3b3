"""`bramble chat`, and how the other commands treat a terminal: on a pseudo-terminal and through pipes."""

import http.client
import json
import re
import select
import signal
import subprocess
import textwrap
from pathlib import Path

import pytest

from support.embedding_models import write_embedding_model
from support.parrot import Parrot
from support.programs import DEADLINE, free_port
from support.scripted_api import HOLD, ScriptedApi, delta
from support.terminal import CTRL_C, CTRL_D, DOWN, ENTER, LEFT, STYLE, UP, Terminal
from support.vocabulary import TEMPLATE

DIM = re.compile(r"\x1b\[2m(.*?)\x1b\[0m", re.DOTALL)
# A window title, a write to the clipboard, an erased screen in its 7-bit and 8-bit forms, and overwriting.
HOSTILE = ["a\x1b", "]0;title\x07", "\x1b]52;c;eA==\x07", "\x1b[2J", b"\xc2", b"\x9b2J", "\rb\x08\tz"]
HARMLESS = "a␛]0;title␇␛]52;c;eA==␇␛[2J\ufffd2Jb␈\tz"


def parrot_flags(tmp_path_factory, pieces: list) -> list:
    parrot = Parrot()
    parrot.learn(pieces)
    model = parrot.write(tmp_path_factory.mktemp("parrot") / "parrot.gguf", "{# </think> #}" + TEMPLATE)
    return ["--model", model, "--nthreads", 1, "--max-seq-len", 256]


@pytest.fixture(scope="module")
def thinker(tmp_path_factory) -> list:
    """The flags of a model that, at temperature 0, always reasons and answers the same."""
    return parrot_flags(tmp_path_factory, ["<think>", "Let me see.", "</think>", "Grüße, ", "世界"])


@pytest.fixture
def terminal(programs):
    opened: list[Terminal] = []

    def start(*args, **options) -> Terminal:
        opened.append(Terminal(programs, *args, **options))
        return opened[-1]

    yield start
    for each in opened:
        each.close()


@pytest.fixture
def api():
    with ScriptedApi() as server:
        yield server


@pytest.fixture
def chat(terminal, api):
    """chat(*flags) gives a chat with the scripted server, at its prompt."""

    def start(*flags, **options) -> Terminal:
        screen = terminal("chat", "--url", api.url, *flags, **options)
        screen.prompt()
        return screen

    return start


def leave(screen: Terminal) -> None:
    screen.type(CTRL_D)
    assert screen.wait() == 0


def test_a_chat_on_its_own_cluster_dims_reasoning_and_shows_progress_and_speed(terminal, thinker):
    screen = terminal("chat", *thinker, "--temperature", 0, "--local-workers", 1)
    screen.prompt()
    shown = screen.enter("Hi")
    assert re.search(r"\[ +\] reading the prompt: 0 of \d+ tokens", shown)
    assert "Let me see.\n\nGrüße, 世界\n" in STYLE.sub("", shown)
    assert "".join(DIM.findall(shown)).startswith("Let me see.\n6 tokens")
    assert re.search(r"6 tokens, [\d.]+ tokens/s, context \d+ of 256", shown)
    assert "POST" not in shown
    leave(screen)
    assert screen.text.rindex("\x1b[?2004l") > screen.text.rindex("\x1b[?2004h")


@pytest.mark.parametrize("env", [{"NO_COLOR": 1}, {"TERM": "dumb"}])
def test_without_colour_words_set_the_reasoning_apart(terminal, thinker, env):
    screen = terminal("chat", *thinker, "--temperature", 0, env=env)
    screen.prompt()
    assert "[reasoning]\nLet me see.\n[end of reasoning]\n\nGrüße, 世界\n" in screen.enter("Hi")
    leave(screen)
    assert not STYLE.search(screen.text)


def test_nobody_else_can_use_a_chats_own_model(terminal, thinker):
    screen = terminal("chat", *thinker)
    screen.prompt()
    folder = Path(f"/proc/{screen.process.pid}")
    sockets = {link.resolve().name for link in (folder / "fd").iterdir()}
    rows = [line.split() for line in (folder / "net/tcp").read_text().splitlines()[1:]]
    (listening,) = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
    host, port = listening.split(":")
    assert host == "0100007F"
    connection = http.client.HTTPConnection("127.0.0.1", int(port, 16), timeout=DEADLINE)
    connection.request("GET", "/v1/models")
    assert connection.getresponse().status == 401
    connection.close()


def test_piped_input_gets_the_reply_alone_on_stdout(programs, thinker):
    process = programs.run("chat", *thinker, "--temperature", 0, stdin="Hi\n")
    assert process.stdout == "Grüße, 世界\n"
    assert "Let me see." in process.stderr and not re.search("[\x1b\r]", process.stderr)


def test_a_prompt_says_that_it_waits_for_a_silent_pipe(programs, api):
    command = [programs.path("bramble"), "chat", "--url", api.url, "--prompt", "Sum up:"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=programs.environment(None), text=True, **pipes) as process:
        assert select.select([process.stderr], [], [], DEADLINE)[0]
        assert "waiting for text on stdin" in process.stderr.readline()
        assert process.communicate("late", DEADLINE)[0] == "reply 1\n"
    assert api.requests[0]["messages"][0]["content"] == "Sum up:\n\nlate"


def test_a_redirected_stdout_collects_only_the_replies(chat, tmp_path):
    with (tmp_path / "replies").open("wb") as file:
        screen = chat(stdout=file)
        screen.enter("one")
        screen.enter("two")
        leave(screen)
    assert (tmp_path / "replies").read_text() == "reply 1\nreply 2\n"


def test_the_request_holds_what_was_given_and_nothing_else(programs, api):
    flags = ["--system", "Be brief.", "--temperature", 0.1, "--top-k", 5, "--seed", 7, "--max-tokens", 9]
    flags += ["--reasoning-effort", "none", "--model", "second", "--prompt", "Sum up:"]
    programs.run("chat", "--url", api.url, *flags, stdin="/quit\r\nb\r\n")
    programs.run("chat", "--url", api.url, stdin="c")
    streaming = {"stream": True, "stream_options": {"include_usage": True}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Sum up:\n\n/quit\nb"},
    ]
    sampling = {"temperature": 0.1, "top_k": 5, "seed": 7, "max_tokens": 9, "reasoning_effort": "none"}
    assert api.requests == [
        {"model": "second", "messages": messages, **sampling, **streaming},
        {"model": "first", "messages": [{"role": "user", "content": "c"}], **streaming},
    ]


@pytest.mark.parametrize(("base", "given"), [("/v1", "/v1/"), ("/llm/v1", "/llm"), ("/v2/ai", "/v2/ai")])
def test_any_base_url_works(programs, api, base, given):
    api.base = base
    assert programs.run("chat", "--url", api.url + given, stdin="Hi").stdout == "reply 1\n"


def test_a_server_with_a_key_needs_it(programs, thinker, tmp_path):
    (tmp_path / "key").write_text("secret\n")
    server = programs.serve(*thinker, "--api-key", "secret")
    command = ("chat", "--url", server.url, "--temperature", 0, "--prompt", "Hi")
    assert programs.run(*command, "--api-key-file", tmp_path / "key").stdout == "Grüße, 世界\n"
    for key, words in [(None, "needs an API key"), ("wrong", "refuses this API key")]:
        refused = programs.run(*command, env={"BRAMBLE_API_KEY": key}, check=False)
        assert (refused.returncode, refused.stdout) == (1, "")
        assert words in refused.stderr and "BRAMBLE_API_KEY" in refused.stderr


def test_a_name_picks_the_model_that_the_server_would_and_the_default_can_chat(programs, thinker):
    other = Parrot()
    other.learn(["Other"])
    models = (thinker[1], other.write(programs.folder / "two words?.gguf"))
    embedder = write_embedding_model(programs.folder / "bert.gguf")
    server = programs.serve("--model", embedder, "--models", *models, *thinker[2:])

    def reply(*flags: str) -> str:
        return programs.run("chat", "--url", server.url, "--temperature", 0, "--prompt", "Hi", *flags).stdout

    assert reply("--model", "TWO words?") == "Other\n"
    assert reply() == reply("--model", "unknown") == "Grüße, 世界\n"


def test_a_chat_waits_for_a_server_that_is_loading(programs, thinker):
    port = free_port()
    server = programs.serve(*thinker, "--workers", f"127.0.0.1:{port}", "--worker-wait", 600, ready=False)
    process = programs.start("chat", "--url", server.url, "--temperature", 0, stdin="Hi")
    process.wait_for_output(f"not ready: waiting for .*:{port}")
    programs.worker(port=port)
    assert (process.wait(), process.stdout) == (0, "Grüße, 世界\n")


def test_a_piped_chat_fails_if_the_server_does(programs, api):
    api.answers = [[delta(content="half")]]
    cut = programs.run("chat", "--url", api.url, stdin="Hi", check=False)
    assert (cut.returncode, cut.stdout) == (1, "half\n") and "ended before the reply did" in cut.stderr
    absent = programs.run("chat", "--url", f"127.0.0.1:{free_port()}", stdin="Hi", check=False)
    assert absent.returncode == 1 and "check that the server is running" in absent.stderr


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (f"ac{LEFT}b\x01<\x05>", "<abc>"),
        (f"é世界😀\x7f{LEFT}\x7fü", "éü界"),
        (f"one two\x17three!{LEFT}\x1b[3~", "one three"),
        ("one\\\rtwo\x1b\rthree", "one\ntwo\nthree"),
        (f"one\x1b\rtwo{UP}!{DOWN}?", "one!\ntwo?"),
        ("see \x1b[200~a\r\tb\r\nc\x1b\\\rd\x1b[201~!", "see a\n\tb\nc\\\nd!"),
        ("/etc/hosts?", "/etc/hosts?"),
    ],
    ids=["moving", "utf8", "deleting", "lines", "arrows", "paste", "path"],
)
def test_editing(chat, api, keys, message):
    screen = chat()
    screen.type(keys + ENTER)
    screen.expect("reply 1")
    assert api.said() == [message]


def test_a_long_paste_is_edited_as_a_label_and_sent_and_saved_whole(chat, api):
    text = "\n".join(f"line {number}" for number in range(500))
    screen = chat()
    shown = screen.enter(f"\x1b[200~{text}\x1b[201~]\x01[")
    assert "more characters" in shown and "line 499" not in shown
    assert api.said() == [f"[{text}]"]
    leave(screen)
    assert "line 499" not in chat().enter(UP + "!")
    assert api.said() == [f"[{text}]!"]


def test_a_backspace_into_a_label_loses_nothing(chat, api):
    text = "\n".join(f"line {number}" for number in range(30))
    chat().enter(f"\x1b[200~{text}\x1b[201~\x7f\x7f!")
    assert api.said() == [f"{text}!"]


def test_a_warning_gets_a_line_of_its_own_and_the_typed_text_returns(programs, terminal, thinker):
    worker = programs.worker()
    screen = terminal("chat", *thinker, "--workers", worker.address, "--worker-wait", 600)
    screen.prompt()
    screen.type("half typed")
    screen.expect("half typed")
    worker.kill()
    screen.expect(r"\n[\d:]+ .*warning.*\n\r?> half typed")


def test_a_chat_outlasts_its_own_models_file(terminal, thinker, tmp_path):
    model = tmp_path / "model.gguf"
    model.write_bytes(thinker[1].read_bytes())
    screen = terminal("chat", "--model", model, *thinker[2:])
    screen.prompt()
    model.write_bytes(b"")
    screen.type("Hi" + ENTER)
    screen.prompt()
    assert "error: waiting for the model's files" in screen.text and "The chat is kept" in screen.text


def test_prose_wraps_between_words_but_code_and_pipes_do_not(programs, terminal, api):
    prose = " ".join("é" * (1 + number % 9) for number in range(80))
    text = f"{prose}\n```\n  {prose}\n```\n{prose}"
    api.answers = 2 * [[*(delta(content=text[i : i + 7]) for i in range(0, len(text), 7)), delta("stop")]]
    screen = terminal("chat", "--url", api.url, "--prompt", "Hi")
    assert screen.wait() == 0
    wrapped = textwrap.fill(prose, 100)
    assert screen.text == f"{wrapped}\n```\n  {prose}\n```\n{wrapped}\n"
    assert programs.run("chat", "--url", api.url, stdin="Hi").stdout == f"{text}\n"


def test_history_outlasts_a_chat_and_is_private(programs, chat, api):
    screen = chat()
    screen.enter("größer\x1b\rlines")
    screen.enter("second")
    leave(screen)
    path = programs.home / ".cache/bramble/chat-history.jsonl"
    saved = [json.loads(line) for line in path.read_text().splitlines()]
    assert saved == [{"version": 1, "text": "größer\nlines"}, {"version": 1, "text": "second"}]
    assert path.stat().st_mode & 0o777 == 0o600

    path.write_text("damaged\n" * 2000 + path.read_text() + '{"version": 2, "text": "newer"}\n')
    chat().enter(UP + UP)
    assert api.said() == ["größer\nlines"]
    assert len(path.read_text().splitlines()) == 1001 and "newer" in path.read_text()
    assert path.stat().st_mode & 0o777 == 0o600

    before = path.read_text()
    screen = chat("--no-history")
    screen.enter(UP + "\x05secret")
    screen.enter(UP)
    assert api.said() == ["secret", "reply 4", "secret"]
    assert path.read_text() == before


def test_a_history_that_was_edited_and_cut_loses_nothing_more(chat, api, tmp_path):
    saved = '{"version": 1, "text": "whole"}\r\n{"version": 1, "te'
    (tmp_path / "chat-history.jsonl").write_bytes(saved.encode("utf-8-sig"))
    chat("--cache-dir", tmp_path).enter(UP + "\x05 again")
    chat("--cache-dir", tmp_path).enter(UP)
    assert api.said() == ["whole again"]


def test_a_history_that_cannot_be_saved_is_reported_once(chat, tmp_path):
    (tmp_path / "file").touch()
    screen = chat("--cache-dir", tmp_path / "file")
    assert "--no-history" in screen.enter("one")
    assert "--no-history" not in screen.enter("two")


def test_slash_commands(chat, api):
    screen = chat("--system", "first")
    assert "no message yet" in screen.enter("/retry")
    assert "/undo" in screen.enter("/help")
    assert "did you mean /retry?" in screen.enter("/rerty")
    assert api.requests == []
    for line in ["a", "/retry", "b", "/undo", "/system be kind", "c"]:
        screen.enter(line)
    assert api.said() == ["be kind", "a", "reply 2", "c"]
    for line in ["/clear", "/system off", "d"]:
        screen.enter(line)
    assert api.said() == ["d"]
    screen.type("/quit" + ENTER)
    assert screen.wait() == 0


def test_ctrl_c_stops_the_reply_and_keeps_what_came(chat, api):
    api.answers = [[{"queue_position": 2}, HOLD], [delta(content="so far "), HOLD]]
    screen = chat()
    for keys, sign in [("a", "behind 2 requests"), ("/retry", "so far")]:
        api.client_left.clear()
        screen.type(keys + ENTER)
        screen.expect(sign)
        screen.type(CTRL_C)
        assert "Stopped" in screen.prompt()
        assert api.client_left.wait(DEADLINE)
    screen.type("dropped" + CTRL_C)
    screen.prompt()
    screen.type(CTRL_C)
    assert "Ctrl-D" in screen.prompt()
    screen.enter("b")
    assert api.said() == ["a", "so far ", "b"]


def test_a_message_that_replaces_an_unanswered_one_says_so(chat, api):
    api.answers = [[delta("stop")]]
    screen = chat()
    assert "replaces" not in screen.enter("a")
    assert "replaces your last message" in screen.enter("b")
    assert api.said() == ["b"]
    assert "\x1b[?2004h" in screen.enter("c")  # a shell may have turned it off meanwhile


def test_keys_typed_during_a_reply_wait_unseen_for_the_prompt(chat, api):
    api.answers = [[delta(content="so far "), HOLD]]
    screen = chat()
    screen.type("a" + ENTER)
    screen.expect("so far")
    screen.type(f"one\\{ENTER}two{ENTER}")
    screen.process.send_signal(signal.SIGINT)  # unlike Ctrl-C, it does not drop them
    assert "one" not in screen.expect("Stopped")
    screen.expect("reply 2")
    assert api.said() == ["a", "so far ", "one\ntwo"]


def test_ctrl_c_leaves_its_own_model_usable(programs, terminal, thinker):
    worker = programs.worker()
    screen = terminal("chat", *thinker, "--temperature", 0, "--workers", worker.address)
    screen.prompt()
    worker.send_signal(signal.SIGSTOP)
    screen.type("Hi" + ENTER)
    screen.expect("waiting for the reply")
    screen.type(CTRL_C)
    assert "Stopped" in screen.prompt()
    worker.send_signal(signal.SIGCONT)
    assert "Grüße, 世界" in screen.enter("/retry")


@pytest.mark.parametrize("during_reply", [False, True])
def test_sigterm_ends_a_chat_and_restores_the_terminal(chat, api, during_reply):
    api.answers = [[delta(content="so far "), HOLD]]
    screen = chat()
    if during_reply:
        screen.type("a" + ENTER)
        screen.expect("so far")
    screen.process.terminate()
    assert screen.wait() == 128 + signal.SIGTERM


def test_a_failure_loses_nothing(chat, api):
    screen = chat()
    screen.enter("a")
    api.answers = [(429, {"error": {"message": "too busy\x1b[2J"}}), [{"error": "broke"}], (502, [])]
    assert "too busy␛[2J" in screen.enter("/retry")
    assert "broke" in screen.enter("b")
    shown = screen.enter("/retry")
    assert "status 502" in shown and "/retry sends" in shown
    screen.enter("/retry")
    assert api.said() == ["a", "reply 1", "b"]


def test_a_full_context_says_how_to_go_on(terminal, thinker):
    screen = terminal("chat", *thinker, "--temperature", 0)
    screen.prompt()
    screen.enter("a" * 80)
    screen.enter("b")
    shown = screen.enter("c" * 100)
    assert "maximum context length is 256" in shown and "/trim" in shown
    assert "oldest 1 of your 3" in screen.enter("/trim")
    assert "Grüße, 世界" in screen.enter("/retry")


@pytest.mark.parametrize("command", [["chat"], ["inference", "--chat"]], ids=["chat", "inference"])
def test_a_model_cannot_control_the_terminal(programs, terminal, tmp_path_factory, command):
    pieces = ["<think>", *HOSTILE, "</think>", *HOSTILE]
    args = [*command, *parrot_flags(tmp_path_factory, pieces), "--temperature", 0, "--prompt", "Hi"]
    screen = terminal(*args, env={"NO_COLOR": 1})
    assert screen.wait() == 0
    assert screen.text.count(HARMLESS) == 2
    assert not re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", screen.text)
    piped = programs.run(*args).stdout
    assert piped == f"{HARMLESS}\n" if command == ["chat"] else "\x1b[2J\x9b2J\rb" in piped


@pytest.mark.parametrize(
    ("args", "label"),
    [
        (["convert", "--output", "out.gguf"], "writing"),
        (["perplexity", "--prompt", "some words to score"], "scoring"),
        (["bench", "--prompt-tokens", 8, "--decode-tokens", 0], "measuring"),
        (["inference", "--prompt", "a", "--max-tokens", 1], "reading the prompt"),
    ],
)
def test_long_work_draws_a_bar_only_on_a_terminal(programs, terminal, tiny_model, args, label):
    env = {"BRAMBLE_MODEL": tiny_model, "BRAMBLE_NTHREADS": 1}
    coloured, plain = terminal(*args, env=env), terminal(*args, env=env | {"NO_COLOR": 1})
    for screen in (coloured, plain):
        assert screen.wait() == 0
        assert re.search(rf"\r\[[# ]+\] {label}: ", screen.text)
    assert STYLE.search(coloured.text) and "\x1b" not in plain.text
    assert not re.search("[\x1b\r]", programs.run(*args, env=env).output)
