"""What scripts/run installs and starts. Stand-ins take the place of apt-get, sudo, cmake and bramble."""

import os
from pathlib import Path

import pytest

from support.paths import ROOT

DEFAULT_MODEL = ["--model", "ibm-granite/granite-4.0-350m"]
DEFAULTS = [*DEFAULT_MODEL, "--quantize", "q8_0"]
EMBEDDER = ["--models", "sentence-transformers/all-MiniLM-L6-v2"]


class Machine:
    """A 64-bit Debian machine with every package, whose user is root."""

    def __init__(self, programs, folder: Path):
        self._programs, self._folder = programs, folder
        self.stand_in("bramble", r'printf "%s\n" "$@"')
        self.stand_in("dpkg-query", "printf 'ii '")
        self.stand_in("getconf", "echo 64")
        self.stand_in("id", "echo 0")
        for name in ("apt-get", "sudo", "cmake"):
            self.stand_in(name, f'echo "called: {name} $*" >&2')

    def stand_in(self, name: str, script: str) -> None:
        (self._folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (self._folder / name).chmod(0o755)

    def run(self, *args, env=None, **options):
        settings = {"PATH": f"{self._folder}:{os.environ['PATH']}", "BRAMBLE_BUILD_DIR": self._folder}
        return self._programs.run(*args, program=ROOT / "scripts/run", env=settings | (env or {}), **options)

    def arguments(self, *args, **options) -> list[str]:
        return self.run(*args, **options).stdout.splitlines()


@pytest.fixture
def machine(programs, tmp_path):
    return Machine(programs, tmp_path)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([], ["serve", *DEFAULTS, *EMBEDDER]),
        (["--local-workers", "2"], ["serve", *DEFAULTS, *EMBEDDER, "--local-workers", "2"]),
        (["--model", "my model.gguf"], ["serve", *EMBEDDER, "--model", "my model.gguf"]),
        (["--port", "0", "--model=a.gguf"], ["serve", *EMBEDDER, "--port", "0", "--model=a.gguf"]),
        (["--quantize", "q4_0"], ["serve", *DEFAULT_MODEL, *EMBEDDER, "--quantize", "q4_0"]),
        (["--models", "a"], ["serve", *DEFAULTS, "--models", "a"]),
        (["serve"], ["serve", *DEFAULTS, *EMBEDDER]),
        (["inference", "--prompt", "a *"], ["inference", *DEFAULTS, "--prompt", "a *"]),
        (["chat"], ["chat", *DEFAULTS]),
        (["chat", "--url", "127.0.0.1:1"], ["chat", "--url", "127.0.0.1:1"]),
        (["worker", "--port", "0"], ["worker", "--port", "0"]),
    ],
)
def test_the_default_model_is_supplied_unless_a_flag_chooses_one(machine, given, expected):
    assert machine.arguments(*given) == expected


def test_help_needs_no_build(machine):
    done = machine.run("--help")
    assert "scripts/run chat" in done.stdout and "called:" not in done.stderr


def test_the_environment_may_choose(machine):
    assert machine.arguments(env={"BRAMBLE_MODEL": "a.gguf", "BRAMBLE_MODELS": "b"}) == ["serve"]
    assert machine.arguments(env={"BRAMBLE_QUANTIZE": "q4_0"}) == ["serve", *DEFAULT_MODEL, *EMBEDDER]


@pytest.mark.parametrize(
    ("text", "supplied"),
    [
        ('port = 0\n  model="a.gguf"\n', []),
        ('\ufeffmodel = "a.gguf"\r\n', []),
        ('quantize = "q4_0"\n', DEFAULT_MODEL),
        ('# model = "a.gguf"\nport = 0\n', DEFAULTS),
    ],
)
def test_a_config_file_may_choose(machine, tmp_path, text, supplied):
    (tmp_path / "my.toml").write_text(text, encoding="utf-8")
    assert machine.arguments("--config", "my.toml", cwd=tmp_path) == [
        "serve",
        *supplied,
        *EMBEDDER,
        "--config",
        "my.toml",
    ]
    assert machine.arguments(env={"BRAMBLE_CONFIG": tmp_path / "my.toml"}) == ["serve", *supplied, *EMBEDDER]


def test_only_the_program_is_built_and_nothing_is_installed_twice(machine):
    log = machine.run().stderr
    assert log.rstrip().endswith("--target bramble")
    assert "apt-get" not in log


@pytest.mark.parametrize(("user", "caller"), [(0, "apt-get"), (1000, "sudo")])
def test_missing_packages_are_named_and_installed(machine, user, caller):
    machine.stand_in("id", f"echo {user}")
    machine.stand_in("dpkg-query", "case $* in *libasio-dev*|*libcurl4*) exit 1;; *) printf 'ii ';; esac")
    lines = machine.run().stderr.splitlines()
    assert "==> Installing libasio-dev libcurl4-openssl-dev" in lines
    (install,) = (line for line in lines if "apt-get install" in line)
    assert install.startswith(f"called: {caller} ")
    assert install.endswith(" libasio-dev libcurl4-openssl-dev")


def test_building_needs_the_libraries_of_the_page_and_no_browser_or_node(machine):
    machine.stand_in("dpkg-query", "exit 1")
    (install,) = (line for line in machine.run().stderr.splitlines() if "apt-get install" in line)
    packages = set(install.split())
    assert {"fonts-katex", "libjs-highlight.js", "libjs-katex", "libjs-marked", "node-dompurify"} <= packages
    assert not {"chromium", "nodejs", "node-typescript"} & packages


def test_a_32_bit_system_is_refused_before_anything_is_installed(machine):
    machine.stand_in("getconf", "echo 32")
    machine.stand_in("dpkg-query", "exit 1")
    process = machine.run(check=False)
    assert process.returncode == 1
    assert "64-bit Raspberry Pi OS" in process.stderr
    assert "called:" not in process.stderr


def test_a_failed_build_does_not_start_the_old_program(machine):
    machine.stand_in("cmake", '[ "$1" != --build ]')
    process = machine.run(check=False)
    assert (process.returncode, process.stdout) == (1, "")
