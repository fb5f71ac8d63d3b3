"""The comparison itself must notice what it is there to notice."""

import pytest

from .recorded import RELEASES, assert_kept

RECORDED = {"id": "a", "count": 2, "rate": 0.5, "error": None, "items": [{"done": True}]}
VARYING = frozenset({"id"})


def test_there_are_samples():
    assert "6d60577" in [release.name for release in RELEASES]


def test_a_new_field_and_another_id_pass():
    assert_kept(RECORDED | {"id": "b", "items": [{"done": True, "new": 1}]}, RECORDED, VARYING)


@pytest.mark.parametrize(
    "change",
    [
        {"id": 1},
        {"count": 3},
        {"count": 2.0},
        {"rate": 0.51},
        {"error": ""},
        {"items": []},
        {"items": [{}]},
        {"items": [{"done": 1}]},
    ],
    ids=str,
)
def test_any_other_change_fails(change):
    with pytest.raises(AssertionError, match=next(iter(change))):
        assert_kept(RECORDED | change, RECORDED, VARYING)
