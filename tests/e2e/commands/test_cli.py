"""Help, settings, refusals and signals, as a user of the program meets them."""

import json
import re
import shlex
import signal
import socket
import subprocess
import urllib.request

import pytest

from support.programs import DEADLINE, free_port, wait_until

COMMANDS = (
    "serve",
    "worker",
    "chat",
    "inference",
    "bench",
    "plan",
    "perplexity",
    "tokenize",
    "pull",
    "list",
    "rm",
    "convert",
    "keygen",
    "health",
)
ANY_COMMAND = {"BRAMBLE_PORT": 0, "BRAMBLE_PROMPT": "some words"}


def refusal(programs, *args, **options) -> str:
    """The one message of a command that must fail."""
    process = programs.run(*args, "--log-level", "error", check=False, **options)
    assert process.returncode != 0
    (message,) = process.stderr.splitlines()
    assert message.startswith("bramble: error: ")
    return message


@pytest.fixture
def listener():
    """A loopback port that is taken, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(DEADLINE)
        yield server


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_with_an_example_of_its_own_flags(programs, command):
    assert f"\n  {command} " in programs.run("--help").stdout
    flags, example = programs.run(command, "--help").stdout.split("Example:")
    assert re.search(rf"bramble {command}\s", example)
    assert set(re.findall(r"--[a-z-]+", example)) <= set(re.findall(r"--[a-z-]+", flags))
    assert ("config file" in flags) == ("--config" in flags)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_suggests_its_nearest_flag(programs, command):
    flag = re.findall(r"^ {2,10}(--[a-z-]+)", programs.run(command, "--help").stdout, re.MULTILINE)[-1]
    assert f"did you mean {flag}?" in programs.run(command, flag[:-1], check=False).stderr


def test_a_flag_is_not_taken_for_a_value(programs):
    process = programs.run("keygen", "--output", "--help", check=False)
    assert process.wait() == 2 and "--output lacks its value" in process.stderr
    assert not (programs.folder / "--help").exists()


def test_version(programs):
    kernels = re.fullmatch(r"bramble \d+\.\d+\.\d+ \((\S+) kernels\)\n", programs.run("--version").stdout)[1]
    assert f" {kernels} kernels" in programs.worker().stderr
    assert "(scalar kernels)" in programs.run("--version", env={"BRAMBLE_ISA": "scalar"}).stdout


def test_a_flag_overrides_a_variable_which_overrides_the_config_file(programs, tiny_model, tmp_path):
    config = tmp_path / "shared settings é.toml"
    lines = [f"model = '{tiny_model}'", "prompt = 'a'", "max-tokens = 1", "nthreads = 3", "port = 1"]
    config.write_bytes("\r\n".join(lines).encode("utf-8-sig"))

    def threads(*args, **env):
        log = programs.run("inference", "--config", config, *args, env=env).stderr
        return int(re.search(r"kernels, (\d+) thread", log)[1])

    assert threads() == 3
    assert threads(BRAMBLE_NTHREADS=2) == 2
    assert threads("--nthreads", 1, BRAMBLE_NTHREADS=2) == 1


@pytest.mark.parametrize(
    ("args", "env", "expected"),
    [
        (["serve", "--prot", "1"], {}, "did you mean --port?"),
        (["serve"], {"BRAMBLE_BATCH_SIZE": "many"}, "BRAMBLE_BATCH_SIZE: expected a whole number"),
        (["serve", "--port", "0"], {"BRAMBLE_MODEL": None}, "--model"),
        (["serve", "--port", "0"], {"BRAMBLE_ISA": "mmx"}, "BRAMBLE_ISA"),
        (["worker", "--port", "0"], {"BRAMBLE_ISA": "mmx"}, "BRAMBLE_ISA"),
        (["serve", "--port", "0", "--model", "./absent.gguf"], {}, "absent.gguf"),
        (["serve", "--port", "0", "--config", "absent.toml"], {}, "absent.toml"),
        (["serve", "--port", "0", "--chat-template-file", "absent.jinja"], {}, "absent.jinja"),
        (["inference"], {}, "--prompt"),
        (["inference", "--prompt", ""], {}, "empty"),
        (["inference", "--prompt", "a", "--prompt-file", "b"], {}, "not both"),
        (["inference", "--prompt-file", "."], {}, "Is a directory"),
        (["inference", "--prompt", "abcdef", "--steps", "3"], {}, "--steps 3 counts the prompt"),
        (["inference", "--prompt", "x" * 100, "--max-seq-len", "64"], {}, "context"),
        (["perplexity", "--prompt", "a"], {}, "too short"),
        (["convert"], {}, "--output"),
        (["convert", "--output", "absent/out.gguf"], {}, "absent/out.gguf"),
        (["pull"], {"BRAMBLE_MODEL": None}, "OWNER/NAME"),
        (["serve", "--worker", "a"], {}, "did you mean --workers?"),
        (["health", "--url", "ftp://127.0.0.1"], {}, "expected a URL such as"),
        (["health", "--url", "http://me:secret@127.0.0.1"], {}, "--url: expected a URL with no user"),
        (["health", "--worker", "--url", "127.0.0.1:1"], {}, "a worker has no URL"),
        (["health", "--port", "0"], {}, "port 0"),
        (["chat"], {}, "there is no message"),
        (["chat"], {"BRAMBLE_MODEL": None}, "--url"),
        (["chta"], {}, "did you mean 'chat'?"),
    ],
)
def test_a_mistake_gets_one_message(programs, tiny_model, args, env, expected):
    assert expected in refusal(programs, *args, env={"BRAMBLE_MODEL": tiny_model, **env})


def test_a_bad_file_is_named(programs, tiny_model, tmp_path):
    cut, template = tmp_path / "cut.gguf", tmp_path / "faulty.jinja"
    cut.write_bytes(tiny_model.read_bytes()[:-1000])
    template.write_text("\n{% for %}")
    assert str(cut) in refusal(programs, "serve", "--port", 0, "--model", cut, "--local-workers", 1)
    message = refusal(programs, "serve", "--port", 0, "--model", tiny_model, "--chat-template-file", template)
    assert str(template) in message and "line 2" in message


@pytest.mark.parametrize("command", ["serve", "worker"])
def test_a_busy_port_is_named(programs, tiny_model, listener, command):
    port = listener.getsockname()[1]
    message = refusal(programs, command, "--port", port, env={"BRAMBLE_MODEL": tiny_model})
    assert f"127.0.0.1:{port}" in message and "in use" in message


def test_serve_prints_a_curl_line_that_works(programs, tiny_model):
    server = programs.serve("--model", tiny_model, "--max-seq-len", 64)
    server.wait_for_output("--host 0.0.0.0")
    _, url, _, header, _, body = shlex.split(re.search(r"curl .*", server.stdout)[0])
    assert url.startswith(server.url)
    request = urllib.request.Request(url, body.encode(), dict([header.split(": ")]))
    with urllib.request.urlopen(request, timeout=DEADLINE) as reply:
        assert json.load(reply)["usage"]["completion_tokens"] > 0


def test_a_worker_says_how_to_open_it_to_the_lan(programs):
    worker = programs.worker()
    assert worker.host == "127.0.0.1"
    assert "bramble keygen" in worker.stdout and "--insecure" in worker.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_serving_cluster_cleanly(programs, tiny_model, number):
    workers = [programs.worker(), programs.worker()]
    server = programs.serve("--model", tiny_model, "--workers", *(worker.address for worker in workers))
    for process in (workers[0], server, workers[1]):
        process.send_signal(number)
        assert process.wait() == 0


def check_interruption(process, command: str, number: int) -> None:
    process.send_signal(number)
    assert process.wait(timeout=20) == (0 if command == "serve" else 128 + number)
    assert "bramble: error" not in process.stderr


@pytest.mark.parametrize("command", ["serve", "inference", "pull"])
def test_a_signal_stops_a_stalled_download(programs, listener, command):
    hub = {"HF_ENDPOINT": f"http://127.0.0.1:{listener.getsockname()[1]}", "no_proxy": "*"}
    process = programs.start(command, "--model", "some/model", env=ANY_COMMAND | hub)
    with listener.accept()[0]:
        check_interruption(process, command, signal.SIGINT)


@pytest.mark.parametrize("command", ["serve", "chat", "inference", "perplexity"])
def test_a_signal_stops_the_wait_for_workers(programs, tiny_model, command):
    absent = f"127.0.0.1:{free_port()}"
    process = programs.start(command, "--model", tiny_model, "--workers", absent, env=ANY_COMMAND)
    process.wait_for_output(f"waiting for .*{absent}")
    check_interruption(process, command, signal.SIGTERM)


def test_a_signal_stops_generation(programs, tiny_model):
    process = programs.start("inference", "--model", tiny_model, "--ignore-eos", env=ANY_COMMAND)
    wait_until(lambda: process.stdout, "the first token")
    check_interruption(process, "inference", signal.SIGINT)


def test_a_closed_pipe_is_an_error_and_not_a_signal(programs, tiny_model):
    command = [programs.path(), "inference", "--model", tiny_model, "--prompt", "a", "--ignore-eos"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=programs.environment(), **pipes) as process:
        process.stdout.close()
        assert b"cannot write to stdout" in process.stderr.read()
    assert process.returncode == 1
