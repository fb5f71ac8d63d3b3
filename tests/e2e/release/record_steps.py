"""What record.py runs on a release's programs. Each step writes one part of its samples."""

import json
import os
import shutil
from pathlib import Path

import pytest
from page.proxy import Proxy

from support.scripted_api import ScriptedApi

from . import api_cases, command_cases, model_cases, page_cases, shards_v1, stored_cases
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


def record_api(release, programs, random_model):
    servers = api_cases.start_servers(programs, random_model)
    answers = {name: api_cases.answers_to(name, servers) for name in api_cases.API_CASES}
    for name, case in answers.items():
        assert all((answer["status"] != 200) == name.startswith("error") for answer in case), (name, case)
    save(release / "api.json", answers)
    save(release / "metrics.json", api_cases.metrics_of(servers))
    save(release / "routes.json", api_cases.routes_of(servers))
    assert_distinct(answers, api_cases.VARYING)


def record_settings(release, programs):
    shutil.copytree(Path(os.environ["RELEASE_SOURCES"]) / "config", release / "settings")
    programs.run("keygen", "--output", release / "settings/cluster.key")


def record_caches(release, programs, tmp_path):
    cache, scores, shards = programs.home / ".cache/bramble", {}, {}
    with stored_cases.StaticHub(stored_cases.write_repositories(tmp_path)) as hub:
        for name in stored_cases.DOWNLOADS:
            programs.run("pull", name, env=hub.env)
            sent, scores[name] = stored_cases.load_onto_worker(programs, name, release)
            stamp = shards_v1.stamp_of(stored_cases.weights_file(cache, name))
            shards[name] = {"stamp": stamp, "bytes_sent": sent}
    with ScriptedApi() as api, stored_cases.chatting(programs, "--url", api.url) as terminal:
        for keys in stored_cases.TYPED:
            terminal.enter(keys)
    shutil.copytree(cache, release / "cache")
    save(release / "downloads.json", scores)
    save(release / "shards.json", shards)


def record_shares(release, programs, random_model, tmp_path):
    shares = {}
    for name, shape in stored_cases.WORTH_MEASURING.items():
        cache = tmp_path / name
        assert stored_cases.planned_shares(programs, random_model(shape, "f16"), cache) == [0.5, 0.5]
        (file,) = cache.glob("shares/*/*")
        shares[name] = {"path": str(file.relative_to(cache)), "text": file.read_text()}
    save(release / "shares.json", shares)


def record_page(release, visit, programs, tiny_model):
    (release / "page").mkdir()
    with Proxy(programs.serve("--model", tiny_model, "--nthreads", 1, "--api-key", page_cases.KEY)) as proxy:
        tab = visit(proxy.url)
        page_cases.use_the_page(tab, proxy)
        with tab.page.expect_download() as download:
            tab.press("Export")
        download.value.save_as(release / "page/export.json")
        areas = ("localStorage", "sessionStorage")
        save(release / "page/storage.json", {area: tab.page.evaluate(f"({{...{area}}})") for area in areas})
