"""Sample schemas and values, and the jsonschema package as the judge of what a grammar does with them."""

import datetime
import enum
import json
import math
import random
import re
import uuid
from typing import Annotated, Literal

import jsonschema
import pydantic

FORMATS = jsonschema.FormatChecker(())
FORMATS.checkers.update(jsonschema.Draft202012Validator.FORMAT_CHECKER.checkers)


@FORMATS.checks("duration", pydantic.ValidationError)
def is_duration(text):
    return (
        not isinstance(text, str)
        or pydantic.TypeAdapter(datetime.timedelta).validate_python(text) is not None
    )


@FORMATS.checks("uri", pydantic.ValidationError)
def is_uri(text):
    return not isinstance(text, str) or pydantic.AnyUrl(text)


@FORMATS.checks("hostname")
def is_hostname(text):
    if not isinstance(text, str):
        return True
    return len(text) <= 253 and all(
        re.fullmatch(r"(?!-)[A-Za-z0-9-]{1,63}(?<!-)", x) for x in text.split(".")
    )


class Colour(enum.Enum):
    RED = "red"
    GREEN = "grün"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = pydantic.Field(9, ge=1, le=9)


class Dog(pydantic.BaseModel):
    kind: Literal["dog", "wolf"] = "dog"
    weight: float = pydantic.Field(1, gt=0, lt=99.5)


class Person(pydantic.BaseModel):
    name: str = pydantic.Field(min_length=1, max_length=12, description="What they are called")
    id: uuid.UUID
    born: datetime.date | None
    seen: datetime.datetime
    place: tuple[float, float, str]
    scores: dict[Colour, int]
    notes: dict[str, list[bool]]
    pets: list[Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]] = pydantic.Field(max_length=2)
    colour: Colour = Colour.RED
    friend: "Person | None" = None


def record(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def string(**keywords):
    return {"type": "string", **keywords}


ROOT = {"$ref": "#"}
ZOD_EMAIL = (
    r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$"
)
PATTERNS = [
    *(r"^[A-Z]{2}-\d{3,5}$", r"ab+c", r"^(?:a|bc)*?$|^x", r"^[^a-y]\W\S\D.$", r'^["\\\n\x01/-]{2,}$', r"^$"),
    *(r"^[é-\u0901😀-🙏]+\.\s\w$", r"^(?=.*\d)(?!.*a)[a-c\d]{1,4}$", r"(^a|b$)c?", r"^a{2}{x}(?P<n>b?){3}$"),
]
FORMAT_EXAMPLES = {
    "date": [
        "2024-02-29",
        "2000-02-29",
        "1999-12-31",
        "2023-02-29",
        "1900-02-29",
        "2024-04-31",
        "2024-13-01",
    ],
    "time": ["23:59:59Z", "00:00:00.123+05:30", "24:00:00Z", "12:00:00"],
    "date-time": [
        "2024-05-17T08:30:00Z",
        "2024-05-17T08:30:00.5-07:00",
        "2024-05-17",
        "2024-02-30T08:30:00Z",
    ],
    "duration": ["P1Y2M3DT4H5M6S", "PT15M", "P2W", "P", "soon"],
    "email": ["ada.l+x@mail.example.org", "ada.example.org"],
    "hostname": ["pi-4.local", "a" * 63, "a" * 64, "-a.org", "a..b"],
    "ipv4": ["192.168.0.255", "0.0.0.0", "1.2.3.256", "01.2.3.4", "1.2.3"],
    "ipv6": ["::", "::1", "fe80::1:2", "1:2:3:4:5:6:7:8", "1:2:3:4:5:6:7", "1::2::3", "1:2:3:4::5:6:7:8"],
    "uuid": ["123e4567-e89b-12d3-A456-426614174000", "123e4567-e89b-12d3-a456-42661417400"],
    "uri": ["https://example.org:8080/a%20b?c=d#e", "example"],
}
SCHEMAS = [
    Person.model_json_schema(),
    {},
    {"type": "object"},
    {"type": ["string", "null", "integer"], "maxLength": 3, "minimum": 7},
    {"enum": ["a", "ab", 'q"\n', 1, 1.5, None, [1, {"a": []}], {"k": "é"}]},
    {"type": "string", "enum": ["a", "bb", "cc", 3], "minLength": 2, "pattern": "b"},
    {"type": "array", "prefixItems": [{"const": 1}, {"type": "boolean"}], "items": False, "minItems": 1},
    {"type": "array", "items": ROOT, "maxItems": 2},
    {"type": "object", "additionalProperties": {"type": "null"}, "minProperties": 1, "maxProperties": 2},
    {"properties": {"never": False, "a/b": {"type": "null"}, "c": {"$ref": "#/properties/a~1b"}}},
    {"$ref": "#/definitions/a%20b", "maximum": 5, "definitions": {"a b": {"type": "integer", "minimum": 3}}},
    {"allOf": [{"properties": {"a": {"type": "integer"}}}, {"properties": {"a": {"minimum": 0}, "b": {}}}]},
    {"allOf": [record(a={"type": "null"}), {"properties": {"b": {}}}]},
    {"properties": {"a": string(), "b": string()}, "anyOf": [{"required": ["a"]}, {"required": ["b", "c"]}]},
    {"oneOf": [string(), {"const": 1}, {"enum": [2, None]}, record(t={"const": 1}), record(t={"const": 2})]},
    {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1e-30},
    {"type": "number", "exclusiveMinimum": 0.1, "exclusiveMaximum": 0.10000000000000003},
    {"type": "number", "minimum": 1e300},
    {"type": "number", "minimum": 2**53 + 1, "maximum": 2**53 + 3},
    {"type": "integer", "exclusiveMinimum": 2**64 - 3, "maximum": 2**64 - 1},
    {"type": "number", "multipleOf": 1000},
    string(format="email", pattern=ZOD_EMAIL),
    string(pattern="^(ab)+$", minLength=3, maxLength=7),
    *(string(pattern=pattern, maxLength=12) for pattern in PATTERNS),
    *(string(format=name) for name in FORMAT_EXAMPLES),
]


def random_schema(rng: random.Random, depth: int = 0) -> dict:
    def maybe(**keywords):
        return {name: value for name, value in keywords.items() if rng.random() < 0.5}

    def child():
        return random_schema(rng, depth + 1)

    least = rng.randrange(3)
    most = least + rng.randrange(3)
    low = round(rng.uniform(-120, 120), rng.randrange(3))
    high = round(low + rng.choice([3, 30, 3000]), 2)
    match rng.randrange(5 if depth == 3 else 10):
        case 0:
            return {"type": rng.sample(["null", "boolean", "string", "integer", "number"], 2)}
        case 1:
            return {"enum": rng.sample(VALUES, 3)}
        case 2:
            return string(**maybe(minLength=least, maxLength=most))
        case 3:
            return {"type": "integer", **maybe(exclusiveMinimum=low, maximum=high, multipleOf=least + 1)}
        case 4:
            return {"type": "number", **maybe(minimum=low, exclusiveMaximum=high)}
        case 5:
            return {"anyOf": [child(), child()]}
        case 6:
            return {
                "type": "array",
                **maybe(items=child(), prefixItems=[child()], minItems=least, maxItems=most),
            }
        case 7:
            return {"type": "object", "additionalProperties": rng.choice([child(), ROOT])}
        case _:
            names = sorted(rng.sample(NAMES, rng.randrange(1, 4)))
            return record(**{name: child() for name in names}) | {"required": names[least:]}


NAMES = ["a", "ab", "b", 'é"']
VALUES = [
    None,
    True,
    False,
    0,
    1,
    -7,
    30,
    119,
    -120,
    0.5,
    -33.25,
    2999.75,
    "",
    "a",
    "é\n",
    "日本語",
    "😀\\ab",
]


def random_value(rng: random.Random, schema: dict, depth: int = 0):
    """Has about the schema's shape, and so is often valid and often not."""
    schema = rng.choice(schema.get("anyOf", [schema]))
    if depth > 3 or rng.random() < 0.1 or schema.get("type") not in ("array", "object"):
        return rng.choice(schema.get("enum", []) * 6 + VALUES)
    if schema["type"] == "array":
        items = [*schema.get("prefixItems", []), *[schema.get("items", {})] * 4]
        return [random_value(rng, item, depth + 1) for item in items[: rng.randrange(5)]]
    members = schema.get("properties") or dict.fromkeys(NAMES[:2], schema["additionalProperties"])
    return {name: random_value(rng, item, depth + 1) for name, item in members.items() if rng.random() < 0.8}


def run(programs, vocabulary, jobs):
    results = json.loads(programs.tool("text_grammar", vocabulary, stdin=json.dumps(jobs)).stdout)
    for job, result in zip(jobs, results, strict=True):
        assert "error" not in result, job
        yield job, result


def validator(schema):
    return jsonschema.Draft202012Validator(schema, format_checker=FORMATS)


def parse(reply):
    def finite(text):
        assert math.isfinite(float(text))
        return float(text)

    value = json.loads(reply, parse_float=finite)
    json.dumps(value, ensure_ascii=False).encode()  # fails on half a surrogate pair
    return value


def assert_replies_are_valid(results):
    for job, result in results:
        finished = [reply for reply in result["replies"] if reply is not None]
        assert len(finished) > job["walks"] / 2, job
        check = validator(job.get("schema", {"type": "object"}))
        for reply in finished:
            assert check.is_valid(parse(reply)), (job, reply)
