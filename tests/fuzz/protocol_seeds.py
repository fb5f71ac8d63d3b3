"""The messages of cluster/protocol.h, with the fields of spec/model_spec.h, and orders to follow."""

from collections.abc import Sequence
from struct import pack

ROLES = 71
LLAMA_MATRICES = {0, 2, 4, 5, 6, 12, 15, 16, 17}  # their roles
F32, F16, Q4_0 = 0, 1, 2
STEP, RESUME, SAVE, LOAD, CHECKPOINT, DROP_CHECKPOINT, REPORT = range(7)
RELEASE = 8
LOGITS, HIDDEN_STATES, GUESS = range(3)


def numbers(form: str, values: Sequence[float]) -> bytes:
    return pack(f"<I{len(values)}{form}", len(values), *values)


def items(values: Sequence[bytes]) -> bytes:
    return pack("<I", len(values)) + b"".join(values)


def string(value: str) -> bytes:
    return numbers("B", value.encode())


def framed(message: bytes) -> bytes:
    return len(message).to_bytes(2, "big") + message


def attention(*flags: str, window: int = 0, kv_type: int = 0) -> bytes:
    later = ["output_bias", "sinks", "output_gate", "value_norm", "value_is_key", "skips_first", "borrows_kv"]
    start = pack("<B4Q??ffQQ", 0, 4, 2, 32, 0, "qkv_bias" in flags, "qk_norm" in flags, 0, 0.1, 2, window)
    return start + bytes(flag in flags for flag in later) + pack("<QI", 0, kv_type)


def experts(sigmoid: bool = False, biases: bool = False, shared_width: int = 0) -> bytes:
    return pack("<3Q?I??f?Q", 96, 4, 2, True, 0, sigmoid, sigmoid, 1, biases, shared_width)


DELTA_NET = pack("<B5Q", 1, 2, 2, 32, 32, 2)
SHORT_CONV = pack("<B2Q", 2, 64, 3)
MLP = pack("<BQI", 0, 96, 1)
BRANCHES = pack("<BQI", 2, 96, 1) + experts()


def mixture(sigmoid: bool = False, biases: bool = False, shared_width: int = 0) -> bytes:
    return b"\1" + experts(sigmoid, biases, shared_width)


def model(
    *layers: bytes, weight_type: int = F32, is_gemma: bool = False, has_draft_head: bool = False
) -> bytes:
    """A layer is its two blocks."""
    rope = pack("<QIf", 16, 1, 1e4) + numbers("f", [2] * 8) + numbers("f", [])
    rope += pack("<IffQff?", 2, 4, 1, 16, 32, 1, True)
    spec = pack("<3Q3f", 64, 70, 64, 1e-5, 1, 1) + items([rope])
    spec += items([layer + pack("<f", 1) for layer in layers])
    spec += pack("<f??Q?", 30 * is_gemma, is_gemma, is_gemma, 32 * is_gemma, has_draft_head)
    types = [weight_type if role in LLAMA_MATRICES else F32 for role in range(ROLES)] * len(layers)
    return spec + numbers("I", types) + pack("<3Q", 16, 4, 1 << 17)


def order(kind: int, sequence: int = 0, end: int = 0, accepted: int = 3) -> bytes:
    """For the positions up to `end`, with their fixed state. A resume is from sequence 0."""
    return pack("<13Q", kind, sequence, *[0] * 8, end, 1, accepted)


def step(tokens: int, output_rows: int, output: int = LOGITS) -> bytes:
    return pack("<13Q", STEP, 0, tokens, output_rows, output, 4, *[0] * 6, 3)


STATE_ORDERS = [
    order(LOAD, end=2),
    order(CHECKPOINT),
    step(3, 3),
    order(SAVE, end=4, accepted=2),
    order(RESUME, sequence=1, end=3),
    order(DROP_CHECKPOINT, end=2),
    order(RELEASE),
]
OTHER_ORDERS = [step(3, 0), step(3, 1, HIDDEN_STATES), order(REPORT)]


def assignment(config: bytes, orders: list[bytes], ranks: int = 2, stages: Sequence[int] = ()) -> bytes:
    """For rank 1. The bytes after the orders are the start of their embeddings and saved state."""
    peers = items([string("pi") * 2 + pack("<H", 9999)] * ranks)
    plan = numbers("I", [1] * ranks) + numbers("I", stages) + numbers("I", [0] * ranks)
    message = config + pack("<Q", 1) + peers + plan + bytes(50)
    return framed(message) + bytes([len(orders)]) + b"".join(orders) + bytes(64)


def protocol_seeds() -> list[bytes]:
    health = pack("<Q", 0) + string("powersave") + b"\1\0" + string("eth0")
    node = pack("<Q", 7) + string("neon") + pack("<Q", 4) + string("pi") + pack("<2Q", 1 << 30, 0) + health
    messages = [
        b"BRAMBLE\0" + pack("<2I2Q2I", 9, 1, 7, 1, 1, 2),  # Greeting
        pack("<I", 2) + string("another version"),  # Verdict
        node + string("gpu") + pack("<2Q?", 0, 1 << 30, True),  # NodeInfo
        pack("<8d", *[1e9] * 8),  # NodeSpeed
        pack("<2I", 1, Q4_0),  # Instruction
        pack("<I", 2) + numbers("Q", [1, 3]),  # Notice
    ]
    llama = attention("qkv_bias") + MLP
    qwen35 = [DELTA_NET + mixture(shared_width=32), attention("qk_norm", "output_gate") + MLP]
    drafting = model(qwen35[0], attention("output_gate", "skips_first") + MLP, has_draft_head=True)
    gemma4 = [attention("qk_norm", "value_norm", "value_is_key") + BRANCHES, attention("borrows_kv") + MLP]
    configs = [
        model(llama, llama, weight_type=Q4_0),
        model(attention("qk_norm", window=3, kv_type=1) + mixture(), weight_type=F16),
        model(*qwen35),
        model(*gemma4, is_gemma=True),
        model(attention("output_bias", "sinks", window=3) + mixture(biases=True)),  # gpt-oss
        model(SHORT_CONV + MLP, attention("qk_norm") + mixture(sigmoid=True)),  # LFM2
    ]
    return [
        *map(framed, messages),
        *(assignment(config, STATE_ORDERS) for config in configs),
        assignment(configs[1], OTHER_ORDERS, ranks=3),
        assignment(configs[0], OTHER_ORDERS, stages=[1, 0]),
        assignment(configs[0], OTHER_ORDERS, stages=[0, 1]),
        assignment(configs[2], STATE_ORDERS, ranks=3, stages=[1, 0, 0]),
        assignment(drafting, [step(3, 1), step(1, 1, GUESS)]),
    ]
