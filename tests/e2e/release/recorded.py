"""Finds the releases' samples, and compares this build's output with them."""

import json
from pathlib import Path
from typing import Any

import pytest

SAMPLES = Path(__file__).parent / "samples"
RELEASES = sorted(folder for folder in SAMPLES.iterdir() if folder.is_dir())

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def load(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def each_case(file: str) -> pytest.MarkDecorator:
    """Gives a test the `name` and the `recorded` value of each entry in that file, of every release."""
    cases = [
        pytest.param(name, recorded, id=f"{release.name}-{name}")
        for release in RELEASES
        for name, recorded in load(release / file).items()
    ]
    return pytest.mark.parametrize(("name", "recorded"), cases)


def assert_kept(found: Any, recorded: Any, varying: frozenset[str] = frozenset(), path: str = "") -> None:
    """Fields may be added, but none dropped or changed. Under a key in `varying`, only the types count."""
    # JSON has one kind of number, but a client may well read a count as an integer.
    kinds = (int, float) if type(recorded) is float else (type(recorded),)
    assert type(found) in kinds, f"{path} was {recorded!r}, and is now {found!r}"
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            assert key in found, f"{path}/{key} is gone"
            assert_kept(found[key], value, varying, f"{path}/{key}")
    elif isinstance(recorded, list):
        if not path.endswith("/warnings"):  # whose number depends on the machine
            assert len(found) == len(recorded), f"{path} was {recorded!r}, and is now {found!r}"
        for index, (one, other) in enumerate(zip(found, recorded, strict=False)):
            assert_kept(one, other, varying, f"{path}/{index}")
    elif varying.isdisjoint(path.split("/")):
        expected = pytest.approx(recorded, rel=1e-3) if isinstance(recorded, float) else recorded
        assert found == expected, f"{path} was {recorded!r}, and is now {found!r}"
