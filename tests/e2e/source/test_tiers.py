"""Which tests pytest runs, and which skips fail a run of .ci/run."""

import sys

import pytest

from support.containers import run
from support.paths import ROOT

LACKS_DOCKER = "def test_it(): pytest.skip('no Docker')"
LARGE = "@pytest.mark.large_model\ndef test_it(): pass"


@pytest.mark.parametrize(
    ("text", "options", "outcome"),
    [
        (LACKS_DOCKER, [], "1 skipped"),
        (LACKS_DOCKER, ["--no-skips"], "1 failed"),
        ("pytest.importorskip('absent')", ["--no-skips"], "1 error"),
        ("def test_it(): pytest.skip(tiers.NO_SHARED_DATA)", ["--no-skips"], "1 skipped"),
        (LARGE, ["--no-skips", "--full"], "1 skipped"),
        (LARGE, ["--no-skips", "--large-models"], "1 passed"),
    ],
)
def test_outcome(tmp_path, text, options, outcome):
    sample = tmp_path / "test_sample.py"
    sample.write_text(f"import pytest\nfrom support import tiers\n{text}\n")
    command = (sys.executable, "-m", "pytest", "--color=no", "-c", ROOT / "pyproject.toml", *options, sample)
    env = {"PYTEST_ADDOPTS": "-p no:cacheprovider", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
    assert f" {outcome} in " in run(*command, env=env, check=False).stdout.splitlines()[-1]
