"""The clients that bring PyTorch along."""

import json

import numpy as np
import pytest
import requests

from support import agent_model
from support.clients import CLIENT_DEADLINE, PORT, blocks
from support.programs import health_status, wait_until

pytestmark = pytest.mark.large_client

QUESTIONS = [
    ("The capital of France is", ["Paris.", "Rome.", "a kind of cheese."]),
    ("Water freezes at", ["zero degrees Celsius.", "noon.", "a hundred degrees Celsius."]),
    ("The opposite of hot is", ["cold", "tall", "naïve"]),
    ("Two plus two makes", ["four", "five", "twenty-two"]),
    ("A spider has", ["eight legs.", "six legs.", "two wings."]),
    ("The largest planet is", ["Jupiter.", "Earth.", "Mercury."]),
    ("Seventeen times three is", ["51", "41", "54"]),
    ("The author of Hamlet is", ["Shakespeare.", "Dickens.", "Homer."]),
]
TASK = """
task: facts
dataset_path: json
dataset_kwargs: {data_files: {test: facts.jsonl}}
test_split: test
output_type: multiple_choice
doc_to_text: question
doc_to_choice: choices
doc_to_target: 0
metric_list: [{metric: acc}, {metric: acc_norm}]
"""


@pytest.fixture(scope="module")
def lm_eval(installed):
    return installed("lm-eval")


@pytest.fixture(scope="module")
def open_webui(installed):
    return installed("open-webui")


def test_lm_eval_gives_the_scores_of_its_transformers_back_end(lm_eval, real_model, programs, client):
    programs.serve("--model", real_model, port=PORT)
    rows = (json.dumps({"question": question, "choices": choices}) for question, choices in QUESTIONS)
    (client.home / "facts.jsonl").write_text("\n".join(rows))
    (client.home / "facts.yaml").write_text(TASK)
    client.path.insert(0, lm_eval / "bin")
    client.run(*blocks("lm-eval"), MODEL=real_model, TASK="facts.yaml")
    client.run(
        "lm_eval run --model hf --device cpu --tasks facts.yaml --output_path expected --log_samples "
        f"--model_args pretrained={real_model},dtype=float32"
    )

    def read(folder: str) -> tuple[dict, np.ndarray, list]:
        [results] = (client.home / folder).rglob("results_*.json")
        [samples] = (client.home / folder).rglob("samples_*.jsonl")
        pairs = [
            pair for line in samples.read_text().splitlines() for pair in json.loads(line)["filtered_resps"]
        ]
        logprobs, are_greedy = zip(*pairs, strict=True)
        return json.loads(results.read_text())["results"]["facts"], np.array(logprobs, float), are_greedy

    (scores, logprobs, greedy), (expected_scores, expected_logprobs, expected_greedy) = map(
        read, ("results", "expected")
    )
    print(scores, "largest difference:", np.abs(logprobs - expected_logprobs).max())
    assert (scores, greedy, len(logprobs)) == (expected_scores, expected_greedy, 24)
    np.testing.assert_allclose(logprobs, expected_logprobs, atol=0.02)


def test_open_webui_lists_the_model_and_streams_a_reply(open_webui, programs, client):
    programs.serve("--model", agent_model.write(programs.folder / "agent.gguf"), "--nthreads", 1, port=PORT)
    client.path.insert(0, open_webui / "bin")
    app = client.start(*blocks("Open WebUI"), DATA_DIR=client.home, WEBUI_AUTH="false")
    wait_until(
        lambda: health_status("127.0.0.1:3000") == 200 or app.returncode, "Open WebUI", CLIENT_DEADLINE
    )

    api, browser = "http://127.0.0.1:3000/api", requests.Session()
    browser.trust_env = False
    token = browser.post(f"{api}/v1/auths/signin", json={"email": "", "password": ""}).json()["token"]
    browser.headers["Authorization"] = f"Bearer {token}"
    assert "agent" in [model["id"] for model in browser.get(f"{api}/models").json()["data"]]
    body = {"model": "agent", "messages": [agent_model.QUESTION], "stream": True}
    events = browser.post(f"{api}/chat/completions", json=body).text.strip().split("\n\n")[:-1]
    deltas = [json.loads(event.removeprefix("data: "))["choices"][0]["delta"] for event in events]
    assert "".join(delta.get("content") or "" for delta in deltas) == agent_model.GREETING
