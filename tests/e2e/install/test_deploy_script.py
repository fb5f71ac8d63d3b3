"""What scripts/deploy refuses before it changes anything. A stand-in takes the place of ssh."""

import os

import pytest

from support.containers import run
from support.paths import ROOT

SSH = """#!/bin/sh
case "$*" in
  *-O\\ exit*) ;;
  *\\ off\\ *) exit 255 ;;
  *\\ packaged\\ *is-enabled*) echo disabled; echo enabled ;;
  *is-enabled*) echo disabled ;;
  *\\ old\\ *) echo armhf-bookworm raspbian 12 ;;
  *\\ bullseye\\ *) echo arm64-bullseye debian 11 ;;
  *\\ noble\\ *) echo arm64-noble ubuntu 24.04 ;;
  *os-release*) echo arm64-trixie debian 13 ;;
  *) echo "changed a host" >&2 ;;
esac
"""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["pi1", "off"], "cannot reach off"),
        (["pi1", "old"], "old is not a 64-bit Debian"),
        (["pi1", "pi2", "pi1"], "pi1 is listed twice"),
        (["pi1", "-oProxyCommand=x"], "unknown option -oProxyCommand;"),
        (["pi1", "--model"], "--model lacks its value"),
        (["pi1", "--model", "a\nB=c"], "may not contain"),
        (["pi1", "--on-root", "max-seq-len"], "a setting is NAME=VALUE"),
        (["pi1", "--on-root", "BRAMBLE_API_KEY=secret"], "keys come from the files"),
        (["pi1", "--package", "--from", "bramble_1_amd64.deb"], "is not a package for arm64"),
        (["pi1", "packaged", "--from", "bramble_1_amd64.deb"], "is not a package for arm64"),
        (["pi1", "bullseye", "--package"], "bullseye runs debian 11"),
        (["noble", "--package"], "noble runs ubuntu 24.04"),
        (["pi1", "--on-root", "NOT_EXPORTED"], "NOT_EXPORTED has no value here"),
        (["pi1", "--on-root", "QUOTED"], "the value of QUOTED may not contain"),
        (["pi1", "--image-only", "--model", "m"], "takes no model or settings"),
        (["pi1", "--keys", "weak"], "cluster.key must hold one word"),
    ],
)
def test_a_mistake_is_named_and_no_host_is_changed(tmp_path, arguments, cause):
    (tmp_path / "ssh").write_text(SSH)
    (tmp_path / "ssh").chmod(0o755)
    (tmp_path / "bramble_1_amd64.deb").touch()
    (tmp_path / "weak").mkdir()
    (tmp_path / "weak/cluster.key").write_text("short\n")
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "XDG_CONFIG_HOME": tmp_path, "QUOTED": "a 'secret'"}
    done = run(ROOT / "scripts/deploy", *arguments, env=env, cwd=tmp_path, check=False)
    assert done.returncode == 1
    assert cause in done.stderr.splitlines()[-1]
    assert "changed a host" not in done.stderr and "secret" not in done.stderr
