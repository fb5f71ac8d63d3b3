"""Constrained replies are valid by the jsonschema package, and valid documents can be written."""

import json
import math
import random

import jsonschema
import pytest

from support.schemas import (
    FORMAT_EXAMPLES,
    ROOT,
    SCHEMAS,
    VALUES,
    Cat,
    Dog,
    Person,
    assert_replies_are_valid,
    parse,
    random_schema,
    random_value,
    record,
    run,
    string,
    validator,
)


def assert_accepts_only_the_valid(programs, vocabulary, cases):
    """`cases` pairs schemas with texts. Returns the share that were valid."""
    verdicts = []
    for job, result in run(programs, vocabulary, [{"schema": s, "texts": texts} for s, texts in cases]):
        check = validator(job["schema"])
        for text, accepted in zip(job["texts"], result["accepted"], strict=True):
            assert accepted == check.is_valid(json.loads(text)), (job["schema"], text)
            verdicts.append(accepted)
    return sum(verdicts) / len(verdicts)


def test_random_replies_are_valid(programs, tiny_model):
    rng = random.Random(1)
    jobs = [{"schema": schema, "walks": 40} for schema in SCHEMAS] + [{"walks": 200}]
    jobs += [{"schema": random_schema(rng), "walks": 8, "seed": seed} for seed in range(250)]
    assert_replies_are_valid(run(programs, tiny_model, jobs))


def test_pydantic_reads_the_replies(programs, tiny_model):
    ((_, result),) = run(programs, tiny_model, [{"schema": Person.model_json_schema(), "walks": 50}])
    people = [Person.model_validate_json(reply) for reply in result["replies"] if reply]
    assert {type(pet) for person in people for pet in person.pets} == {Cat, Dog}


@pytest.mark.slow
@pytest.mark.parametrize("vocabulary", ["byte-level", "sentencepiece"])
def test_masks_equal_trying_each_token(programs, request, vocabulary):
    if vocabulary == "byte-level":
        path = request.getfixturevalue("real_model")
    else:
        path = request.getfixturevalue("shared_data") / "vocab" / "ggml-vocab-llama-spm.gguf"
    schemas = [
        record(a=string(minLength=2, maxLength=9), b=string(maxLength=40), c={"type": "object"}),
        {"anyOf": [string(maxLength=2), string(pattern="^[a-z ]{4,9}$"), {"const": "international"}]},
        {"type": "array", "items": {"anyOf": [string(maxLength=5), string(minLength=7)]}, "minItems": 3},
        Person.model_json_schema(),
    ]
    results = list(run(programs, path, [{"schema": schema, "walks": 2, "audit": True} for schema in schemas]))
    assert_replies_are_valid(results)
    assert sum(result["audited"] for _, result in results) > 100
    assert [result["wrong_masks"] for _, result in results] == [0] * len(schemas)


def test_documents_are_accepted_if_valid(programs, real_model):
    rng = random.Random(2)
    styles = [{}, {"separators": (",", ":")}, {"indent": 2}, {"indent": 4}, {"indent": "\t"}]
    cases = []
    for _ in range(150):
        schema = random_schema(rng)
        values = [random_value(rng, schema) for _ in range(20)]
        cases.append(
            (schema, [json.dumps(value, ensure_ascii=False, **rng.choice(styles)) for value in values])
        )
    assert 0.2 < assert_accepts_only_the_valid(programs, real_model, cases) < 0.8


def test_numbers_near_their_bounds(programs, tiny_model):
    rng = random.Random(3)
    cases = []
    for _ in range(150):
        low, high = sorted(rng.choice([0, 1, -1, 0.05, 9.99]) * rng.choice([1, -10, 101]) for _ in range(2))
        kind, high = rng.choice(["integer", "number"]), high + 2
        lower, upper = (
            rng.choice(["minimum", "exclusiveMinimum"]),
            rng.choice(["maximum", "exclusiveMaximum"]),
        )
        near = [
            end * scale + step for end in (low, high) for scale in (1, -1, 10, 0.1) for step in (-1, 0, 1)
        ]
        texts = [str(round(number)) for number in near]
        if kind == "number":
            near += [
                math.nextafter(end, side) for end in (low, high) if end for side in (-math.inf, math.inf)
            ]
            texts += [repr(number) for number in near if "e" not in repr(number) and number]
        cases.append(({"type": kind, lower: low, upper: high}, texts))
    assert 0.2 < assert_accepts_only_the_valid(programs, tiny_model, cases) < 0.8


def test_patterns_and_formats_take_what_they_should(programs, tiny_model):
    rng = random.Random(4)

    def pattern(depth=0):
        if depth == 3 or rng.random() < 0.3:
            return rng.choice(["a", "b", ".", "[^a]", "[b-é]", r"\d", "^", "$"])
        form = rng.choice(
            ["{}{}", "{}{}", "{}|{}", "({})*{}", "({})+", "({})?{}", "({}){{2}}", "({}){{1,3}}"]
        )
        return form.format(pattern(depth + 1), pattern(depth + 1))

    def text():
        return "".join(rng.choices('aab1"', k=rng.randrange(6)))

    cases = [(string(format=name), [json.dumps(x) for x in texts]) for name, texts in FORMAT_EXAMPLES.items()]
    for _ in range(200):
        # The last alternative makes sure that something matches.
        schema = string(
            pattern=rng.choice(["{}|^zz", "^({}|zz)$"]).format(pattern()), minLength=1, maxLength=4
        )
        cases.append((schema, [json.dumps(text()) for _ in range(30)]))
    assert 0.2 < assert_accepts_only_the_valid(programs, tiny_model, cases) < 0.8


def test_long_strings_and_the_largest_schemas(programs, real_model):
    prose = 'Every "é" counts as one.\n' * 400  # more states than are kept at once
    wide = {"properties": {f"field {index}": {"type": "integer", "maximum": 9} for index in range(5000)}}
    cases = [
        (string(maxLength=10_000), [prose, prose + "x"]),
        (wide, [{"field 7": 1, "field 4999": 2}, {"field 7": 10}]),
        ({"enum": [f"value number {index}" for index in range(1000)]}, ["value number 999", "value number"]),
    ]
    cases = [(schema, [json.dumps(value) for value in values]) for schema, values in cases]
    assert assert_accepts_only_the_valid(programs, real_model, cases) == 0.5


def test_ambiguity_does_not_multiply(programs, tiny_model):
    """The branches share a recursive start, so there are 3^depth parses. That would hang jsonschema."""
    schema = {"anyOf": [{"type": "integer"}, *(record(left=ROOT, op={"const": op}) for op in "+-*")]}
    deep = 1
    for level in range(60):
        deep = {"left": deep, "op": "+-*"[level % 3]}
    texts = [json.dumps(value) for value in (deep, {"left": deep, "op": "/"})]
    ((_, result),) = run(programs, tiny_model, [{"schema": schema, "texts": texts}])
    assert result["accepted"] == [True, False]


def test_a_guide_takes_any_keywords_and_still_gives_json(programs, tiny_model):
    rng = random.Random(5)
    keywords = [*jsonschema.Draft202012Validator.VALIDATORS, "additionalItems"]

    def junk(depth=0):
        if depth == 3 or rng.random() < 0.3:
            return rng.choice([*VALUES, "#", "object", "array", "string", "(", [], ["a"]])
        if rng.random() < 0.2:
            return [junk(depth + 1), junk(depth + 1)]
        return {name: junk(depth + 1) for name in rng.sample(keywords, rng.randrange(6))}

    jobs = [{"schema": junk(), "guide": True, "walks": 2, "seed": seed} for seed in range(1000)]
    replies = [reply for _, result in run(programs, tiny_model, jobs) for reply in result["replies"] if reply]
    assert len([parse(reply) for reply in replies]) > 1800


def test_combined_schemas_are_enforced_or_refused(programs, tiny_model):
    rng = random.Random(6)

    def combined():
        parts = [random_schema(rng, 2) for _ in range(2)]
        siblings = {name: value for name, value in random_schema(rng, 2).items() if rng.random() < 0.6}
        return siblings | {rng.choice(["allOf", "anyOf", "oneOf"]): parts}

    jobs = [{"schema": combined(), "walks": 6, "seed": seed} for seed in range(600)]
    results = json.loads(programs.tool("text_grammar", tiny_model, stdin=json.dumps(jobs)).stdout)
    errors = [result["error"] for result in results if "error" in result]
    assert len(errors) < 400
    assert all(error.startswith(('"oneOf" at #', "no value fits")) for error in errors)
    assert_replies_are_valid(pair for pair in zip(jobs, results, strict=True) if "error" not in pair[1])
