"""The random models' vocabulary. An id below 256 is that byte; the last three ids are special."""

SPECIALS = ("<|endoftext|>", "<|im_start|>", "<|im_end|>")  # BOS (never added), turn start, EOS
MERGES = ("t h",)
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
UNPRINTABLE = {byte: index for index, byte in enumerate([*range(33), *range(127, 161), 173])}


def tokens(size: int) -> list[bytes]:
    """The 256 bytes, one merged pair, fillers that no text is split into, then the special tokens."""
    ordinary = [bytes([byte]) for byte in range(256)] + [b"th"]
    fillers = [b" w%06d" % index for index in range(size - len(ordinary) - len(SPECIALS))]
    return ordinary + fillers + [token.encode() for token in SPECIALS]


def byte_level(token: bytes) -> str:
    """Spells bytes as byte-level BPE does: unprintable ones move up to U+0100 and on."""
    return "".join(chr(256 + UNPRINTABLE[byte]) if byte in UNPRINTABLE else chr(byte) for byte in token)


def tokenizer_json(size: int, is_llama: bool) -> dict:
    digits = r"\p{N}{1,3}" if is_llama else r"\p{N}"
    pattern = (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
        + digits
        + r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    bytewise = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    first_special = size - len(SPECIALS)
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": index, "content": token, **flags} for index, token in enumerate(SPECIALS, first_special)
        ],
        "normalizer": None if is_llama else {"type": "NFC"},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, bytewise]},
        "post_processor": bytewise,
        "decoder": bytewise,
        "model": {
            "type": "BPE",
            "ignore_merges": is_llama,
            "vocab": {byte_level(token): index for index, token in enumerate(tokens(size)[:first_special])},
            "merges": list(MERGES),
        },
    }
