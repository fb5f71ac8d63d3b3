"""Requests at and past the documented limits, and costly ones within them."""

import pytest

from support.large_requests import CONTEXT, COSTLY, LIMITS, SPECK, write_encoders
from support.usage import cap_memory, peak_mb

MOST_MB = 150  # for the largest body; a dozen small ones at once get a third of it


def start(programs, random_model):
    models = ("--model", random_model(SPECK), "--models", *write_encoders(programs.folder))
    return programs.serve(*models, "--nthreads", 1, "--max-seq-len", CONTEXT)


def check(case, server):
    for answer in case.send(server):
        assert case.is_right(answer), (answer.status, answer.body[:300])


@pytest.fixture(scope="module")
def server(module_programs, random_model):
    return start(module_programs, random_model)


@pytest.mark.parametrize("case", LIMITS, ids=lambda case: case.name)
def test_a_limit_is_where_the_manual_says(server, case):
    check(case, server)


@pytest.mark.slow
@pytest.mark.parametrize("case", COSTLY, ids=lambda case: case.name)
def test_a_costly_request_takes_bounded_memory(programs, random_model, case):
    server = start(programs, random_model)
    cap_memory(server, 2 * MOST_MB, threads=case.clients + 4)
    idle = peak_mb(server)
    check(case, server)
    assert peak_mb(server) - idle < (MOST_MB if case.clients == 1 else MOST_MB / 3)
