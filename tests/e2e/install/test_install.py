"""What `cmake --install` lays out: the manual page, completion, units and settings."""

import re

import pytest

from support.containers import run
from support.paths import BUILD_DIR, ROOT

pytestmark = pytest.mark.slow


def install(prefix, *options, **env):
    run("cmake", "--install", BUILD_DIR, "--prefix", prefix, *options, env=env)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix") / "with a space"
    install(folder)
    return folder


def test_the_manual_has_every_command_and_flag_of_the_docs(prefix):
    page = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=120n", prefix / "share/man/man1/bramble.1")
    assert page.stderr == ""
    docs = (ROOT / "docs/commands.md").read_text().partition("## Coming from")[0]
    commands = set(re.findall(r"^\| \[`(\w+)`\]", docs, re.MULTILINE))
    flags = set(re.findall(r"^\| `(--[a-z-]+)", docs, re.MULTILINE))
    assert "worker" in commands and "--max-seq-len" in flags
    assert commands <= set(re.findall(r"^   (\w+)$", page.stdout, re.MULTILINE))
    assert flags <= set(re.findall(r"^ {5,7}(--[a-z-]+)", page.stdout, re.MULTILINE))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("wor", ["worker"]),
        ("r", ["rm"]),
        ("list --j", ["--json"]),
        ("help keyg", ["keygen"]),
        ("worker --shard", ["--shard-cache-size"]),
        ("serve --shard", []),
        ("--port 80 --disc", ["--discover"]),
        ("serve --port ", []),
        ("keygen ", ["--output", "--help"]),
        ("nonsense --", []),
    ],
)
def test_completion(prefix, line, expected):
    script = """source "$1"; shift; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _bramble "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}" """
    files = (prefix / "share/bash-completion/completions/bramble", prefix / "bin/bramble")
    done = run("bash", "-c", script, "bash", *files, *line.split(" "))
    assert (done.stdout.split(), done.stderr) == (expected, "")


def test_the_units_name_the_installed_files_and_installing_again_keeps_the_settings(tmp_path):
    install("/usr", DESTDIR=tmp_path)
    unit = (tmp_path / "usr/lib/systemd/system/bramble-root.service").read_text()
    assert 'ExecStart="/usr/bin/bramble" serve --config "/etc/bramble/root.toml"\n' in unit

    settings = tmp_path / "etc/bramble/root.toml"
    assert settings.read_text() == (ROOT / "config/root.toml").read_text()
    settings.write_text("port = 81\n")
    install("/usr", DESTDIR=tmp_path)
    assert settings.read_text() == "port = 81\n"


def test_the_program_can_be_installed_without_the_services(tmp_path):
    install(tmp_path, "--component", "program")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bin", "share"]
