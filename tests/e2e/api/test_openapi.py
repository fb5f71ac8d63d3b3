"""The OpenAPI document describes what the server does."""

import re

import jsonschema
import openapi_spec_validator

from support.api_client import call, chat_body
from support.embedding_models import write_embedding_model, write_reranker
from support.parrot import Parrot
from support.paths import ROOT

parrot = Parrot()
CALL = parrot.learn(['<tool_call>{"name": "f", "arguments": {}}</tool_call>'])
FIM = ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>")
HELLO = {"messages": chat_body()["messages"]}
REFUSED = {f"/api/{name}" for name in ("pull", "push", "create", "copy")}
TOOL = {"name": "f", "parameters": {"type": "object", "properties": {}}}
BODIES = {
    "/v1/chat/completions": chat_body(tools=[{"function": TOOL}], tool_choice="required", **CALL),
    "/v1/responses": {"model": "any", "input": "Hi", "tools": [TOOL], "max_output_tokens": 4},
    "/v1/completions": {"model": "any", "prompt": [[1, 2]], "logprobs": 1},
    "/apply-template": HELLO,
    "/tokenize": {"content": "é", "with_pieces": True},
    "/detokenize": {"tokens": [1]},
    "/infill": {"input_prefix": "a", "input_suffix": "b", "n_predict": 2},
    "/v1/messages": {**HELLO, "max_tokens": 9, "tools": [{"name": "f"}], **CALL},
    "/v1/messages/count_tokens": HELLO,
    "/api/chat": {**HELLO, "stream": False, "tools": [{"function": TOOL}], "options": CALL},
    "/api/generate": {"prompt": "Hi", "stream": False, "options": {"num_predict": 2}},
    "/v1/embeddings": {"input": ["a", "b"]},
    "/v1/rerank": {"query": "a", "documents": ["b"], "return_documents": True},
    "/api/embed": {"input": "a"},
    "/api/embeddings": {"prompt": "a"},
    "/api/show": {"model": "any"},
}


def test_every_route_is_described_and_answers_as_described(programs):
    model = parrot.write(programs.folder / "parrot.gguf", markers=FIM)
    others = write_embedding_model(programs.folder / "embedder"), write_reranker(programs.folder / "reranker")
    server = programs.serve("--model", model, "--models", *others, "--nthreads", 1, "--api-key", "secret")
    document = call(server, "GET", "/openapi.json").json
    openapi_spec_validator.validate(document)

    def check(value: object, holder: dict) -> None:
        schema = holder["content"]["application/json"]["schema"]
        jsonschema.validate(value, schema | {"components": document["components"]})

    for path, item in document["paths"].items():
        method = "post" if "post" in item else "get"
        operation, body = item[method], BODIES.get(path)
        if body:
            check(body, operation["requestBody"])
        answer = call(server, method.upper(), path, body, {"Authorization": "Bearer secret"})
        assert answer.status == 200, answer.body
        if path != "/metrics":
            check(answer.json, operation["responses"]["200"])
        keyless = call(server, method.upper(), path, body)
        assert keyless.status == (200 if operation.get("security") == [] else 401)
        if keyless.status == 401:
            check(
                keyless.json,
                document["components"]["responses"][operation["responses"]["default"]["$ref"].split("/")[-1]],
            )

    routed = re.findall(r'\{"(?:GET|POST)", "(/[^"]*[^"/])"', (ROOT / "server/api/routes.cpp").read_text())
    assert set(routed) ^ set(document["paths"]) == {"/v1/models/{id}", *REFUSED}
