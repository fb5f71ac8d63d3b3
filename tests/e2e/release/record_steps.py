"""What record.py runs on a release's programs. Each step writes one part of its samples."""

import json
import os
from pathlib import Path

import pytest

from . import api_cases, command_cases, model_cases
from .recorded import SAMPLES
from .spelling import Speller


@pytest.fixture
def release() -> Path:
    folder = SAMPLES / os.environ["RELEASE_COMMIT"]
    folder.mkdir(exist_ok=True)
    return folder


def save(path: Path, entries: dict) -> None:
    """As JSON, with a line for each entry."""
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record_models(release, programs, random_model):
    for file, cases, observe in (
        ("logits.json", model_cases.logits_cases(), model_cases.logits_digest),
        ("convert.json", model_cases.convert_cases(), model_cases.converted),
    ):
        save(release / file, {name: observe(name, programs, random_model) for name in cases})


def record_flags(release, programs):
    taken = {
        command: [
            name for name in command_cases.FLAGS if command_cases.takes_flags(programs, command, [name])
        ]
        for command in command_cases.COMMANDS
    }
    assert set().union(*taken.values()) == set(command_cases.FLAGS)
    save(release / "flags.json", taken)


def record_commands(release, programs, random_model):
    command_cases.write_inputs(programs.folder, random_model)
    speller = Speller(programs, "flags")
    results = {name: command_cases.result_of(name, speller) for name in command_cases.COMMAND_CASES}
    assert_distinct(results, command_cases.VARYING)
    save(release / "commands.json", results)


def assert_distinct(results: dict, varying: frozenset[str]) -> None:
    """A case that gives what another does would not show that its setting is heeded."""

    def steady(value: object) -> object:
        if isinstance(value, dict):
            return {key: steady(one) for key, one in value.items() if key not in varying}
        return list(map(steady, value)) if isinstance(value, list) else value

    seen = {}
    for name, result in results.items():
        first = seen.setdefault(json.dumps([name.split()[0], steady(result)]), name)
        assert first == name, f"{name!r} gives the same as {first!r}"


def record_api(release, programs, random_model):
    servers = api_cases.start_servers(programs, random_model)
    answers = {name: api_cases.answers_to(name, servers) for name in api_cases.API_CASES}
    for name, case in answers.items():
        assert all((answer["status"] != 200) == name.startswith("error") for answer in case), (name, case)
    save(release / "api.json", answers)
    save(release / "metrics.json", api_cases.metrics_of(servers))
    save(release / "routes.json", api_cases.routes_of(servers))
    assert_distinct(answers, api_cases.VARYING)
