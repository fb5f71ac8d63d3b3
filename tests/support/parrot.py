"""A model that says what a test wants, cut into the tokens that the test wants.

Its layer does nothing, and its output matrix maps each token of a script to the next. A request picks a
script by favouring its first token, which counts only until the model has a favourite of its own. For a
client that cannot do that, the template ends the prompt with the script's cue.
"""

import itertools
from collections.abc import Sequence
from pathlib import Path

import gguf
import numpy as np

from support import vocabulary
from support.random_model import add_gguf_metadata, add_gguf_vocabulary
from support.shapes import Shape, layout

FOLLOWER_LOGIT = 1000  # far above any logit_bias


class Control(bytes):
    """A piece that is a control token."""


class Parrot:
    def __init__(self) -> None:
        self._pieces: list[bytes] = []
        self._last_tokens: set[int] = set()
        self._cues: dict[str, int] = {}

    def learn(self, pieces: Sequence[bytes | str], cue: str = "") -> dict:
        """Returns the fields that make a request get these pieces, and then the end token."""
        first = len(self._pieces)
        if cue:
            self._cues[cue] = first
        self._pieces += [piece.encode() if isinstance(piece, str) else piece for piece in pieces]
        self._last_tokens.add(len(self._pieces) - 1)
        return {"logit_bias": {str(first): 100}, "temperature": 0}

    def write(self, path: Path, template: str = vocabulary.TEMPLATE, markers: Sequence[str] = ()) -> Path:
        """`markers` are the template's own control tokens."""
        # Of tokens with the same text, a prompt gets the last, and so never a script's.
        plain = vocabulary.tokens(0)[: -len(vocabulary.SPECIALS)]
        pieces = [
            *self._pieces,
            *plain,
            *(Control(token.encode()) for token in (*self._cues, *markers, *vocabulary.SPECIALS)),
        ]
        # A token is known by a pair of columns, so that the matrices stay narrow. Column 0 ends a script.
        width = 128
        pairs = list(itertools.islice(itertools.combinations(range(1, width), 2), len(pieces)))
        shape = Shape("qwen2", width, 32, 1, 1, 1, 32, len(pieces), context=131072)
        tensors = {name: np.full(dims, "norm" in name, np.float32) for name, dims in layout(shape)}
        for token in range(len(self._pieces)):
            if token in self._last_tokens:
                tensors["token_embd.weight"][token, 0] = 1
            else:
                tensors["token_embd.weight"][token, list(pairs[token])] = 1
                tensors["output.weight"][token + 1, list(pairs[token])] = FOLLOWER_LOGIT
        for token, first in enumerate(self._cues.values(), len(self._pieces) + len(plain)):
            tensors["token_embd.weight"][token, list(pairs[token])] = 1
            tensors["output.weight"][first, list(pairs[token])] = FOLLOWER_LOGIT
        tensors["output.weight"][-1, 0] = FOLLOWER_LOGIT

        out = gguf.GGUFWriter(path, shape.arch)
        controls = [token for token, piece in enumerate(pieces) if isinstance(piece, Control)]
        add_gguf_metadata(out, shape)
        add_gguf_vocabulary(out, shape, pieces, controls, template)
        for name, values in tensors.items():
            out.add_tensor(name, values)
        out.write_header_to_file()
        out.write_kv_data_to_file()
        out.write_tensors_to_file()
        out.close()
        return path
