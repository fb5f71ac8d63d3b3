"""Without `strict`, a grammar allows every right value, and still only valid ones where it can tell."""

import datetime
import enum
import json
import math
import random
import struct

import pydantic
import pytest

from support.schemas import (
    FORMAT_EXAMPLES,
    NAMES,
    ROOT,
    SCHEMAS,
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

KEYS = [*NAMES, "abc", "b/c", "n1", "n22", "s1", "😀", "k:=v"]
STYLES = [{}, {"separators": (",", ":")}, {"indent": 2}, {"indent": "\t"}]


def guides(programs, model, jobs):
    return list(run(programs, model, [{"guide": True, **job} for job in jobs]))


def random_object(rng: random.Random, keys: list[str], depth: int = 0) -> dict:
    """It always says whether other keys may come, so the guide should agree with jsonschema exactly."""

    def child():
        if depth < 2 and rng.random() < 0.2:
            return random_object(rng, keys, depth + 1)
        return random_schema(rng, 2 + (rng.random() < 0.7))

    names = rng.sample(keys, rng.randrange(9))
    schema = {
        "type": "object",
        "properties": {name: child() for name in names},
        "required": names[: rng.choice([0, 0, 1, 2, 8])],
        "additionalProperties": rng.choice([False, True, child()]),
    }
    rng.shuffle(schema["required"])
    if rng.random() < 0.3:
        patterns = {"^n[0-9]+$": {"type": "integer"}, "^s": string(), "2": {"minimum": 1}}
        schema["patternProperties"] = patterns
        schema["properties"] = {name: {} if name[0] in "ns" else schema["properties"][name] for name in names}
    if rng.random() < 0.2:
        schema["maxProperties"] = len(schema["required"]) + 1
    if rng.random() < 0.2:
        schema["propertyNames"] = {"anyOf": [{"maxLength": 2}, {"enum": [*names, "abc"]}]}
    return schema


def random_members(rng: random.Random, schema: dict, keys: list[str]) -> dict:
    """In any order. Most members are valid, so that whole objects often are."""

    def value(of):
        of = of if isinstance(of, dict) else {}
        if "propertyNames" in of or isinstance(of.get("additionalProperties"), bool) or "required" in of:
            return random_members(rng, of, keys)
        for _ in range(8):
            if validator(of).is_valid(candidate := random_value(rng, of)):
                break
        return candidate

    names = {
        name for name in schema["properties"] if rng.random() < (0.97 if name in schema["required"] else 0.4)
    }
    names = sorted(names | set(rng.sample(keys, rng.choice([0, 0, 1, 2]))))
    rng.shuffle(names)
    return {name: value(schema["properties"].get(name, schema["additionalProperties"])) for name in names}


def test_objects_in_any_order_are_accepted_exactly_if_valid(programs, tiny_model):
    rng = random.Random(1)
    jobs = []
    for seed in range(60):
        schema = random_object(rng, KEYS)
        values = [random_members(rng, schema, KEYS) for _ in range(8)]
        texts = [json.dumps(one, ensure_ascii=rng.random() < 0.5, **rng.choice(STYLES)) for one in values]
        jobs.append({"schema": schema, "texts": texts, "walks": 3, "seed": seed})
    results = guides(programs, tiny_model, jobs)
    verdicts, replies = [], 0
    for job, result in results:
        for text, accepted in zip(job["texts"], result["accepted"], strict=True):
            assert accepted == validator(job["schema"]).is_valid(json.loads(text)), (job["schema"], text)
            verdicts.append(accepted)
        for reply in filter(None, result["replies"]):
            assert validator(job["schema"]).is_valid(parse(reply)), (job["schema"], reply)
            replies += 1
            names = [name for name, _ in json.loads(reply, object_pairs_hook=list)]
            assert all(names.count(name) <= 1 for name in job["schema"]["properties"]), reply
    assert 0.25 < sum(verdicts) / len(verdicts) < 0.75
    assert replies > 120


def in_qwen_xml(arguments: dict) -> str:
    tags = (
        f"<parameter={name}>\n{value if isinstance(value, str) else json.dumps(value)}\n</parameter>\n"
        for name, value in arguments.items()
    )
    return f"<tool_call>\n<function=f>\n{''.join(tags)}</function>\n</tool_call>"


def in_gemma(arguments: dict) -> str:
    def write(value):
        if isinstance(value, dict):
            return "{" + ",".join(f"{name}:{write(item)}" for name, item in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ",".join(map(write, value)) + "]"
        return f'<|"|>{value}<|"|>' if isinstance(value, str) else json.dumps(value)

    return f"<|tool_call>call:f{write(arguments)}<tool_call|>"


def in_lfm(arguments: dict) -> str:
    listed = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
    return f"<|tool_call_start|>[f({listed})]<|tool_call_end|>"


def in_hermes(arguments: dict) -> str:
    return f"<tool_call>\n{json.dumps({'name': 'f', 'arguments': arguments})}\n</tool_call>"


WRITERS = {"Hermes": in_hermes, "Qwen XML": in_qwen_xml, "Gemma 4": in_gemma, "LFM": in_lfm}


@pytest.mark.parametrize("dialect", WRITERS)
def test_valid_calls_come_through_unchanged_and_no_others_are_made(programs, tiny_model, dialect):
    rng, keys = random.Random(2), KEYS[:-1]
    schemas = [random_object(rng, keys, depth=1) for _ in range(20)]
    calls = [[random_members(rng, schema, keys) for _ in range(6)] for schema in schemas]
    jobs = [
        {"schema": schema, "dialect": dialect, "texts": [*map(WRITERS[dialect], values)], "walks": 3}
        for schema, values in zip(schemas, calls, strict=True)
    ]
    unchanged = made = 0
    for values, (job, result) in zip(calls, guides(programs, tiny_model, jobs), strict=True):
        check = validator(job["schema"])
        for value, read in zip(values, result["arguments"], strict=True):
            if check.is_valid(value):
                assert read and [*json.loads(read).items()] == [*value.items()], (job["schema"], value)
                unchanged += 1
        for read in filter(None, result["arguments"] + result["replies"]):
            assert check.is_valid(parse(read)), (job["schema"], read)
        made += sum(map(bool, result["replies"]))
    assert unchanged > 25
    assert made > 30


def test_a_guide_enforces_all_that_a_strict_schema_does(programs, tiny_model):
    """But for formats, which have more spellings."""
    rng = random.Random(3)

    def combined():
        parts = [random_schema(rng, 2) for _ in range(2)]
        siblings = {name: value for name, value in random_schema(rng, 2).items() if rng.random() < 0.6}
        return siblings | {rng.choice(["allOf", "anyOf", "oneOf"]): parts}

    schemas = [schema for schema in SCHEMAS if '"format"' not in json.dumps(schema)]
    schemas += [
        {"oneOf": [Cat.model_json_schema(), Dog.model_json_schema()]},
        {"type": "integer", "anyOf": [string(), {"minimum": 3}]},
        {"properties": {"a": {"minLength": 2, "maxLength": 1, "type": "string"}, "b": {"const": 1}}},
        record(a={"const": 1}) | {"additionalProperties": True, "maxProperties": 2},
        record(a={"const": 1}) | {"additionalProperties": True, "propertyNames": {"pattern": "^[a-c]$"}},
    ]
    jobs = [{"schema": schema, "walks": 20} for schema in schemas]
    others = [{"schema": combined()} for _ in range(250)]
    strict = json.loads(programs.tool("text_grammar", tiny_model, stdin=json.dumps(others)).stdout)
    jobs += [job | {"walks": 6} for job, result in zip(others, strict, strict=True) if "error" not in result]
    assert len(jobs) > 120
    assert_replies_are_valid(guides(programs, tiny_model, jobs))


def test_numbers_are_accepted_as_python_writes_them_exactly_if_in_range(programs, tiny_model):
    rng = random.Random(4)

    def number():
        if rng.random() < 0.2:
            return struct.unpack("d", struct.pack("Q", rng.randrange(0x7FE << 52)))[0] * rng.choice([1, -1])
        return float(f"{rng.choice([0, 1, -1, 2.5, -9.99])}e{rng.choice([0, 0, 1, -3, -7, 17, 25, -200])}")

    jobs = []
    for _ in range(80):
        ends = sorted([number(), number()])
        keywords = rng.choice(["minimum", "exclusiveMinimum"]), rng.choice(["maximum", "exclusiveMaximum"])
        bounds = {name: end for name, end in zip(keywords, ends, strict=True) if rng.random() < 0.7}
        if ends[0] == ends[1] and len(bounds) == 2:
            continue
        near = [math.nextafter(end, side) for end in ends for side in (-math.inf, math.inf)]
        values = [value for value in [*ends, *near, *(number() for _ in range(10))] if value]
        jobs.append({"schema": {"type": "number", **bounds}, "texts": [*map(repr, values)], "walks": 10})
    results = guides(programs, tiny_model, jobs)
    for job, result in results:
        expected = [validator(job["schema"]).is_valid(float(text)) for text in job["texts"]]
        assert result["accepted"] == expected, job
    assert_replies_are_valid(results)


INTEGER = {"type": "integer"}
A_AND = {"type": "object", "properties": {"a": INTEGER}}
# A schema, texts that a model could rightly write, and texts that it could not
EXAMPLES = [
    (A_AND, ['{"a": 1}', "{}"], ['{"b": 1}', '{"a": 1, "a": 1}']),
    (A_AND | {"additionalProperties": {}}, ['{"": 1, "aa": "", "a": 1}'], ['{"a": ""}', r'{"\u0061": ""}']),
    (A_AND | {"unevaluatedProperties": string()}, ['{"b": "", "a": 1}'], ['{"b": 1}']),
    (A_AND | {"patternProperties": {"^x-": string()}}, ['{"x-b": "", "a": 1}'], ['{"b": ""}', '{"x-b": 1}']),
    (A_AND | {"patternProperties": {r"\bx": {}}, "additionalProperties": False}, ['{"x": 1}'], ['{"a": ""}']),
    (A_AND | {"allOf": [{"if": {}, "then": {"properties": {"b": {}}}}]}, ['{"b": 1, "a": 1}'], ['{"a": ""}']),
    (A_AND | {"if": {}, "then": {"required": ["a"]}}, ['{"a": 1}'], ['{"b": 1}']),
    (A_AND | {"$ref": "base.json"}, ['{"b": 1}'], ['{"a": ""}']),
    ({"type": "object", "required": ["a"]}, ['{"b": 1, "a": 2}'], ['{"b": 1}']),
    (
        {"required": ["32"]},
        [json.dumps(dict.fromkeys(range(99), 0))],
        [json.dumps(dict.fromkeys(range(-1, 99), 0))],  # a model that goes on so may have forgotten it
    ),
    (record(env={"type": "object", "properties": {}}), ['{"env": {"HOME": "/"}}'], ['{"env": 1}']),
    ({"const": {"a": 1, "b": {"c": 2, "d": 3}}}, ['{"b": {"d": 3, "c": 2}, "a": 1}'], ['{"a": 1}']),
    ({"propertyNames": {"type": "integer", "minimum": 1}}, ['{"7": 1, "12": 2}'], ['{"0": 1}', '{"a": 1}']),
    ({"maxLength": 2}, ['"ab"', "123", "null"], ['"abc"']),
    ({"format": "int64"}, ["1"], []),
    (string(nullable=True), ["null", '"a"'], ["1"]),
    ({"items": INTEGER, "uniqueItems": True}, ["[1, 2]"], ['["a"]']),
    (INTEGER, [str(2**256), str(-(10**30))], ["1.5", "1" * 81]),
    (INTEGER | {"minimum": 0, "multipleOf": 1000}, ["1700000000000"], ["1700000000001"]),
    (
        {"type": "number", "minimum": 0},
        ["250e6", "0.5E-3", "1e+5", "0." + "0" * 25 + "16"],
        ["-1e-9", "1e309"],
    ),
    ({"enum": [1.0, 1.5, 1e-05]}, ["1", "1.0", "0.00001", "1e-5", "1e-05"], ["1.2"]),
    ({"enum": ["a/ü😀", "<'"]}, [r'"a\/\u00FC\ud83d\ude00"', r'"\u003c\u0027"'], [r'"a/\u00fd😀"']),
    (string(pattern="^[à-ü]+$"), [r'"\u00e0é\u00fc"'], [r'"\u00df"', r'"\u00fd"']),
    (string(pattern=r"^\D[\s\S]$"), ['"é\u3000"'], ['"1a"', '"٣a"']),
    (string(format="date"), ['"0476-09-04"', '"0400-02-29"'], ['"0000-01-01"', '"0100-02-29"']),
    (string(format="date-time"), ['"2024-05-17T08:30:00"', '"2024-05-17T08:30:00Z"'], ['"2024-05-17"']),
    (string(format="time"), ['"08:30:00"', '"08:30:00+01:00"'], ['"24:00:00"']),
    (string(format="duration"), ['"PT1H30S"', '"-P1Y3DT1.5S"', '"PT31536000S"'], ['"P"', '"P1DT"']),
    (string(format="email"), ['"o\'neil@xn--bcher-kva.de"', '"jörg@bücher.de"'], ['"a@b"', '"a..b@c.de"']),
    (string(format="hostname"), ['"10.0.0.1"', '"xn--bcher-kva.de"'], ['"a_b"']),
    (string(format="ipv6"), ['"::ffff:10.0.0.1"'], ['"::ffff:10.0.0"']),
    (
        string(format="uri"),
        ['"file:///tmp/a"', '"mailto:a@b.org"', '"http://u:p@127.0.0.1:65535/Köln?a=b"', '"http://[::1]/#a"'],
        ['"example.org/a"', '"http://"', '"http://a b"', '"http://a:65536"'],
    ),
    # Those that no value fits
    (record(a={"type": "array", "enum": ["x"]}, b=INTEGER), ['{"b": 1, "a": ["x"]}'], ['{"a": [], "b": ""}']),
    (record(a=ROOT), ['{"a": {}}'], ["[]"]),
    (False, ["1"], []),
]


def assert_examples(programs, model, examples, **options):
    jobs = [{"schema": schema, "texts": right + wrong, **options} for schema, right, wrong in examples]
    for (_, right, _), (job, result) in zip(examples, guides(programs, model, jobs), strict=True):
        assert [text for text, ok in zip(job["texts"], result["accepted"], strict=True) if ok] == right


def test_what_a_model_could_rightly_write(programs, tiny_model):
    assert_examples(programs, tiny_model, EXAMPLES)
    strict = [
        {"schema": string(format=name), "texts": [*map(json.dumps, texts)]}
        for name, texts in FORMAT_EXAMPLES.items()
    ]
    pairs = zip(run(programs, tiny_model, strict), guides(programs, tiny_model, strict), strict=True)
    for (job, before), (_, after) in pairs:
        differing = [
            text
            for text, a, b in zip(job["texts"], before["accepted"], after["accepted"], strict=True)
            if a != b
        ]
        assert differing == (['"12:00:00"'] if job["schema"]["format"] == "time" else [])


def test_what_only_tools_have(programs, tiny_model):
    def calls(*values):
        return [*map(in_hermes, values)]

    slip = {"properties": {"tags": {"type": "array", "enum": ["x"]}, "never": False}}
    examples = [
        ({"type": "object", "properties": {}}, calls({}), calls({"a": 1})),
        (slip, calls({"tags": ["x"]}), calls({"never": 1})),
    ]
    assert_examples(programs, tiny_model, examples, dialect="Hermes")

    # LFM2.5's template escapes no apostrophe.
    schema = {"properties": {"a": string(minLength=1, maxLength=8), "b": {"enum": ["it's", "',"]}}}
    texts = [
        f"<|tool_call_start|>[f({given})]<|tool_call_end|>" for given in ("b='it's', a='l'eau\n''", "b='','")
    ]
    ((_, result),) = guides(programs, tiny_model, [{"schema": schema, "dialect": "LFM", "texts": texts}])
    assert result["accepted"] == [True, False]
    assert json.loads(result["arguments"][0]) == {"b": "it's", "a": "l'eau\n'"}


def test_past_the_limits_a_guide_loses_only_what_it_must(programs, tiny_model):
    def beside_a_number(schema, **keywords):
        return record(n=INTEGER, x=schema) | keywords

    chain = {str(link): {"$ref": f"#/$defs/{link + 1}"} for link in range(200)}
    costly = {"properties": {str(i): string(pattern=f"^[ab]*a[ab]{{12}}{i}$") for i in range(500)}}
    schemas = [
        beside_a_number(string(enum=[*map(str, range(10_001))])),
        beside_a_number({"anyOf": [{"const": str(i)} for i in range(2001)]}),
        beside_a_number({"allOf": [{"anyOf": [{"minimum": 1}, {"maximum": 9}]}] * 40}),
        beside_a_number({"$ref": "#/$defs/0"}, **{"$defs": chain}),
        beside_a_number({"anyOf": [string(), costly]}),
    ]
    right, wrong = ['{"x": "7", "n": 1}'], ['{"x": "7", "n": ""}', '{"x": "7"}']
    assert_examples(programs, tiny_model, [(schema, right, wrong) for schema in schemas])


def test_thousands_of_keys_in_any_order(programs, tiny_model):
    names = [f"field {index}" for index in range(4096)]
    schema = {
        "properties": dict.fromkeys(names, INTEGER),
        "required": names[-40:],
        "additionalProperties": string(),
    }
    written = [*names[-800:], "field 4096"]  # more states than are kept at once
    random.Random(5).shuffle(written)

    def text(keys):
        return "{" + ",".join(f'"{key}":' + ('""' if key == "field 4096" else "1") for key in keys) + "}"

    wrong = [text([*written, written[0]]), text(name for name in written if name != names[-1])]
    assert_examples(programs, tiny_model, [(schema, [text(written)], wrong)])


class Floor(enum.IntEnum):
    GROUND = 0
    CELLAR = -1


class Booking(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="allow")

    start: pydantic.NaiveDatetime
    made: pydantic.AwareDatetime
    alarm: datetime.time
    length: datetime.timedelta
    tags: set[str]
    rooms: dict[int, str]
    floors: dict[Floor, bool]
    rate: float = pydantic.Field(gt=0, le=1)
    source: pydantic.AnyUrl
    guest: Person


def test_what_pydantic_writes_is_accepted_and_what_is_written_it_reads(programs, tiny_model):
    rng = random.Random(6)
    now = datetime.datetime(2024, 2, 29, 8, 30, 0, 250)
    guest = Person(
        name="Zoë",
        id="123e4567-e89b-12d3-a456-426614174000",
        born=None,
        seen=now,
        place=(1e-7, 2e30, ""),
        scores={"grün": 1},
        notes={},
        pets=[Dog(weight=1e-5), Cat()],
    )
    booking = Booking(
        start=now,
        made=now.replace(tzinfo=datetime.UTC),
        alarm=now.time(),
        length=datetime.timedelta(400, 1.5),
        tags={"a"},
        rooms={7: "x"},
        floors={Floor.CELLAR: True},
        rate=3e-9,
        source="file:///a",
        guest=guest,
        note=1,
    )

    def shuffled(pairs):
        return dict(rng.sample(pairs, len(pairs)))

    values = [json.loads(booking.model_dump_json(), object_pairs_hook=shuffled) for _ in STYLES]
    texts = [json.dumps(value, **style) for value, style in zip(values, STYLES, strict=True)]
    floors = pydantic.TypeAdapter(dict[Floor, bool])
    jobs = [
        {"schema": Booking.model_json_schema(), "texts": texts},
        {"schema": Person.model_json_schema(), "walks": 30},
        {"schema": floors.json_schema(), "walks": 20},
    ]
    (_, bookings), (_, people), (_, maps) = guides(programs, tiny_model, jobs)
    assert all(bookings["accepted"])
    pets = [pet for reply in people["replies"] if reply for pet in Person.model_validate_json(reply).pets]
    assert {*map(type, pets)} == {Cat, Dog}
    assert {key for reply in maps["replies"] for key in floors.validate_json(reply)} == {*Floor}


def test_masks_within_names_equal_trying_each_token(programs, tiny_model):
    open_object = {
        "properties": {"th": INTEGER, "the": INTEGER},
        "additionalProperties": string(pattern="^[^q]*$"),
    }
    schemas = [
        open_object,
        open_object | {"propertyNames": {"maxLength": 40}},
        string(pattern="xyz", maxLength=40),
    ]
    for _, result in guides(
        programs, tiny_model, [{"schema": one, "walks": 4, "audit": True} for one in schemas]
    ):
        assert result["audited"] > 20
        assert result["wrong_masks"] == 0
