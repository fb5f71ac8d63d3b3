"""Routes, the fields of requests, and the fields of plain and streamed answers."""

import pytest

from .api_cases import VARYING, answers_to, metrics_of, routes_of, start_servers
from .recorded import assert_kept, each_case, each_release, load


@pytest.fixture(scope="module")
def servers(module_programs, random_model):
    return start_servers(module_programs, random_model)


@each_case("api.json")
def test_answers(servers, name, recorded):
    assert_kept(answers_to(name, servers), recorded, VARYING)


@each_release
def test_metrics(servers, release):
    assert_kept(metrics_of(servers), load(release / "metrics.json"))


@each_release
def test_the_openapi_document_keeps_its_routes(servers, release):
    assert_kept(routes_of(servers), load(release / "routes.json"))
