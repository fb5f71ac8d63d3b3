"""JSON without blanks, on which a fuzzer would waste its mutations."""

import json


def compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()
