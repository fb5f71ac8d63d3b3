"""Small WordPiece and Unigram tokenizers, as tokenizer.json has them."""

import base64
import string
import struct

WORDS = ("the", "of", "and", "in", "is", "cafe", "note", "rasp", "what", "pi", "licen")
ENDINGS = ("ing", "ed", "er", "berry", "se", "th", "es")
LETTERS = string.ascii_lowercase + string.digits + "TWé東京"
SIGNS = ".,?'<>/[]"
CHARACTER_MAP = {"\n": " ", "\t": " ", "ﬁ": "fi", "Ａ": "a", "e\u0301": "é", "\u200b": "", "…": "..."}


def character_map(replacements: dict[str, str]) -> bytes:
    """SentencePiece's double-array trie, wastefully: every node has 256 units for its children."""
    units, texts, children = [0] * 256, b"", {}

    def children_of(node: int) -> int:
        if node not in children:
            children[node] = len(units)
            units[node] |= (node ^ len(units)) << 10
            units.extend([0] * 256)
        return children[node]

    for key, replacement in replacements.items():
        node = 0
        for byte in key.encode():
            node = children_of(node) ^ byte
            units[node] |= byte
        leaf = children_of(node)
        units[node] |= 1 << 8
        units[leaf] = 1 << 31 | len(texts)
        texts += replacement.encode() + b"\0"
    return struct.pack(f"<I{len(units)}I", 4 * len(units), *units) + texts


def added_tokens(tokens: list[str], specials: tuple[str, ...]) -> list[dict]:
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    return [{"id": tokens.index(token), "content": token, **flags} for token in specials]


def template(single: str, pair: str, ids: dict[str, int]) -> dict:
    """A piece is a special token or $A or $B, with :1 if it has the second type."""

    def pieces(text: str) -> list[dict]:
        parts = [piece.partition(":") for piece in text.split()]
        return [
            {
                "Sequence" if name[0] == "$" else "SpecialToken": {
                    "id": name.lstrip("$"),
                    "type_id": int(kind or 0),
                }
            }
            for name, _, kind in parts
        ]

    specials = {token: {"id": token, "ids": [index], "tokens": [token]} for token, index in ids.items()}
    return {
        "type": "TemplateProcessing",
        "single": pieces(single),
        "pair": pieces(pair),
        "special_tokens": specials,
    }


def wordpiece(**normalizer: object) -> dict:
    specials = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
    tokens = [*specials, *LETTERS, *SIGNS, *WORDS, *(f"##{piece}" for piece in (*LETTERS, *ENDINGS))]
    usual = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": True}
    return {
        "version": "1.0",
        "added_tokens": added_tokens(tokens, specials),
        "normalizer": {"type": "BertNormalizer", **usual, **normalizer},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": template("[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1", {"[CLS]": 2, "[SEP]": 3}),
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {token: index for index, token in enumerate(tokens)},
        },
    }


def unigram(spaces: str = "between_words") -> dict:
    """`spaces` names one of the forms in which transformers has saved XLM-RoBERTa's."""
    specials = ("<s>", "<pad>", "</s>", "<unk>", "<mask>")
    pieces = ["▁", *LETTERS, *SIGNS, *ENDINGS, *(f"▁{word}" for word in (*WORDS, *"astw")), "aa"]
    tokens = [*specials[:4], *pieces, specials[4]]
    mapped = {
        "type": "Precompiled",
        "precompiled_charsmap": base64.b64encode(character_map(CHARACTER_MAP)).decode(),
    }
    runs = {"type": "Replace", "pattern": {"Regex": " {2,}"}}
    strip = {"type": "Strip", "strip_left": False, "strip_right": True}
    metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
    normalizer, pre_tokenizer = {
        "between_words": (
            mapped,
            {"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"}, metaspace]},
        ),
        "collapsed": ({"type": "Sequence", "normalizers": [mapped, runs | {"content": " "}]}, metaspace),
        "trimmed": ({"type": "Sequence", "normalizers": [mapped, strip, runs | {"content": "▁"}]}, metaspace),
    }[spaces]
    # With so few distinct scores, splits often tie, and the longest piece is not always the best.
    scored = [
        [token, 0.0 if token in specials else -2.0 - index * 5 % 7] for index, token in enumerate(tokens)
    ]
    return {
        "version": "1.0",
        "added_tokens": added_tokens(tokens, specials),
        "normalizer": normalizer,
        "pre_tokenizer": pre_tokenizer,
        "post_processor": template("<s> $A </s>", "<s> $A </s> </s> $B </s>", {"<s>": 0, "</s>": 2}),
        "model": {"type": "Unigram", "unk_id": 3, "vocab": scored},
    }
