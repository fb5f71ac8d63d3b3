"""Commands, their flags and what they print. Nothing here reads the layout of --help."""

import json
import re
import signal

import pytest

from .command_cases import COMMANDS, INFERENCE, VARYING, result_of, takes_flags, write_inputs
from .recorded import assert_kept, each_case
from .spelling import SOURCES, Speller, as_flags


@pytest.fixture(scope="module")
def programs(module_programs, random_model):
    write_inputs(module_programs.folder, random_model)
    return module_programs


@each_case("flags.json")
def test_a_command_takes_all_its_flags(programs, name, recorded):
    assert takes_flags(programs, name, recorded), programs.logs()


def test_a_flag_that_is_not_taken_would_be_noticed(programs):
    assert not takes_flags(programs, "tokenize", ["model", "decode_tokens"])


@pytest.mark.parametrize("source", SOURCES)
@each_case("commands.json")
def test_settings_keep_their_meaning(programs, source, name, recorded):
    assert_kept(result_of(name, Speller(programs, source)), recorded, VARYING)


def tokens(programs, *flags, env=None, **settings) -> list[int]:
    process = programs.run("inference", *as_flags(INFERENCE | settings), *flags, env=env)
    return json.loads(process.stdout)["tokens"]


def test_the_flags_of_distributed_llama(programs):
    ignored = ("--buffer-float-type", "q80", "--chat-template", "llama3", "--net-turbo", 0, "--port", 9990)
    ignored += ("--gpu-index", 0, "--gpu-segments", "0:1", "--host", "127.0.0.1")
    assert tokens(programs, *ignored) == tokens(programs)
    narrow, wide = tokens(programs, top_p=0.3), tokens(programs, top_p=1)
    assert narrow != wide
    assert (tokens(programs, topp=0.3), tokens(programs, topp=0)) == (narrow, wide)


def test_flags_without_a_command_start_a_server(programs):
    flags = ("--model", "model.m", "--tokenizer", "model.t", "--buffer-float-type", "q80", "--nthreads", 1)
    server = programs.start(*flags, "--port", 0, "--temperature", 0, "--topp", 0.5, "--seed", 1)
    server.wait_listening()
    server.wait_ready()
    assert server.stop() == 0


def test_the_ways_to_write_a_flag(programs):
    assert len(tokens(programs, "--max-tokens=3")) == 3  # the last one counts
    for prompt in ("-5 is", "--steps", "[a,b]", "serve"):
        process = programs.run("inference", *as_flags(INFERENCE), "--prompt", prompt)
        assert json.loads(process.stdout)["prompt_tokens"] == len(prompt)
    plan = ("plan", "--json", "--shape", "llama-1b", "--nodes", "3xpi5")
    for shares in ("--shares 2 1 1", "--shares 2,1,1", "--shares=2,1,1", "--shares 2 --shares 1,1"):
        nodes = json.loads(programs.run(*plan, *shares.split()).stdout)["nodes"]
        assert [node["share"] for node in nodes] == [0.5, 0.25, 0.25]


def test_a_flag_overrides_a_variable_which_overrides_the_file(programs):
    (programs.home / "own.toml").write_text("max_tokens = 2\njson = true\nport = 1 # for another command\n")
    command = ("inference", "--model", "model.gguf", "--nthreads", 1, "--prompt", "Hi", "--ignore-eos")
    for variable, flags, count in (("", (), 2), (3, (), 3), (3, ("--max-tokens", 4), 4)):
        env = {"BRAMBLE_CONFIG": "~/own.toml", "BRAMBLE_MAX_TOKENS": variable, "BRAMBLE_OF_A_SCRIPT": 1}
        assert len(json.loads(programs.run(*command, *flags, env=env).stdout)["tokens"]) == count


def test_the_words_for_a_switch(programs):
    plan = ("plan", "--shape", "llama-1b", "--nodes", "pi5")
    for words, is_on in (("true 1 yes ON", True), ("false 0 no OFF", False)):
        for word in words.split():
            assert programs.run(*plan, env={"BRAMBLE_JSON": word}).stdout.startswith("{") == is_on
    assert not programs.run(*plan, "--json=false", env={"BRAMBLE_JSON": 1}).stdout.startswith("{")


def test_the_named_shapes_and_their_quantising(programs):
    def gigabytes(shape: str, *flags: str) -> float:
        process = programs.run("plan", "--json", "--shape", shape, "--nodes", "pi5:200gb", *flags)
        return json.loads(process.stdout)["nodes"][0]["weight_bytes"] / 1e9

    # Billions of weights that a node holds: all but an embedding that is not also the output matrix.
    billions = {"smollm-135m": 0.135, "llama-1b": 1.24, "llama-3b": 3.21, "llama-8b": 7.5, "llama-70b": 69.5}
    billions |= {"qwen2-1.5b": 1.54, "qwen2-32b": 32, "qwen3-0.6b": 0.6, "qwen3-30b-a3b": 30.2}
    for shape, count in billions.items():
        assert gigabytes(shape, "--quantize", "f16") == pytest.approx(2 * count, rel=0.05), shape
    assert gigabytes("llama-70b") == pytest.approx(69.5 * 18 / 32, rel=0.05)
    assert gigabytes("llama-70b", "--quantize", "none") == gigabytes("llama-70b")


def test_help_and_version(programs):
    for words in ((), ("help",), ("--help",), ("-h",), ("--usage",)):
        text = programs.run(*words).stdout
        assert all(command in text for command in (*COMMANDS, "keygen")), words
    for words in ("help bench", "bench --help", "bench -h", "bench --usage"):
        assert "--decode-tokens" in programs.run(*words.split()).stdout
    for words in ("--version", "worker --version"):
        text = programs.run(*words.split(), env={"BRAMBLE_ISA": "scalar"}).stdout
        assert re.search(r"\d+\.\d+\.\d+", text) and "scalar" in text


def test_keygen(programs):
    assert re.fullmatch(r"\S{16,}\n", programs.run("keygen").stdout)
    for name, flags, env in (
        ("a.key", ("--output", "a.key"), {}),
        ("b.key", (), {"BRAMBLE_OUTPUT": "b.key"}),
    ):
        programs.run("keygen", *flags, env=env)
        key = (programs.folder / name).read_text()
        assert re.fullmatch(r"\S{16,}\n", key)
        assert (programs.folder / name).stat().st_mode & 0o777 == 0o600
        assert programs.run("keygen", *flags, env=env, check=False).returncode == 1
        assert (programs.folder / name).read_text() == key


@pytest.mark.parametrize(
    ("line", "env", "status"),
    [
        ("tokenize --model text.txt", {}, 1),
        ("tokenize --model ./missing.gguf", {}, 1),
        ("tokenise", {}, 2),
        ("tokenize", {}, 2),
        ("tokenize --model", {}, 2),
        ("tokenize --model model.gguf --no-such-flag", {}, 2),
        ("tokenize --model model.gguf stray", {}, 2),
        ("tokenize --model model.gguf --log-level loud", {}, 2),
        ("tokenize --model model.gguf", {"BRAMBLE_LOG_LEVEL": "loud"}, 2),
        ("tokenize --model model.gguf --config text.txt", {}, 2),
    ],
)
def test_the_exit_status_of_a_failure(programs, line, env, status):
    process = programs.run(*line.split(), env=env, check=False)
    assert (process.returncode, process.stdout) == (status, "")
    assert process.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_the_exit_status_after_a_signal(programs, number):
    for service in (programs.worker(), programs.serve("--model", "model.gguf", "--nthreads", 1)):
        service.send_signal(number)
        assert service.wait() == 0
    gone = programs.worker()
    gone.stop()
    waiting = programs.start("inference", *as_flags(INFERENCE), "--workers", gone.address)
    waiting.wait_for_output(re.escape(gone.address))
    waiting.send_signal(number)
    assert waiting.wait() == 128 + number
