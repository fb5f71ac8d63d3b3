"""Qwen3.5's multi-token-prediction head, which transformers ignores, built from transformers' own layers.

It follows vLLM (qwen3_5_mtp.py, llm_base_proposer.py). Entry t of the head's cache is the pair of token t + 1
and the model's state at t, after the final norm. The head's output there predicts token t + 2.
"""

from pathlib import Path

import safetensors.torch
import torch


class Cache:
    """All that an attention layer asks of transformers' caches."""

    def __init__(self) -> None:
        self.keys, self.values = [], []

    def update(self, keys: torch.Tensor, values: torch.Tensor, *_: object, **__: object) -> tuple:
        self.keys.append(keys)
        self.values.append(values)
        return torch.cat(self.keys, dim=2), torch.cat(self.values, dim=2)


class DraftHead(torch.nn.Module):
    """Its parameters have the names of a checkpoint's, less "mtp."."""

    def __init__(self, text: torch.nn.Module) -> None:
        """`text` is the model without its output matrix, and lends its classes."""
        super().__init__()
        config, width = text.config, text.config.hidden_size
        self.pre_fc_norm_embedding, self.pre_fc_norm_hidden, self.norm = (
            type(text.norm)(width, config.rms_norm_eps) for _ in range(3)
        )
        self.fc = torch.nn.Linear(2 * width, width, bias=False)
        attending = config.layer_types.index("full_attention")
        self.layers = torch.nn.ModuleList([type(text.layers[0])(config, attending)])
        self.rotary = type(text.rotary_emb)(config)

    def forward(
        self,
        embedded: torch.Tensor,  # [batch][pairs][width]
        states: torch.Tensor,  # likewise
        first_position: int = 0,
        visible: torch.Tensor | None = None,  # [pairs][cached pairs + pairs]; causal by default
        cache: Cache | None = None,
    ) -> torch.Tensor:
        """The head's states after its own norm. The output matrix reads them, and so does a further guess."""
        count = embedded.shape[1]
        if visible is None:
            visible = torch.ones(count, count, dtype=torch.bool).tril()
        pairs = self.fc(
            torch.cat([self.pre_fc_norm_embedding(embedded), self.pre_fc_norm_hidden(states)], -1)
        )
        rotation = self.rotary(pairs, first_position + torch.arange(count)[None])
        mask = torch.where(visible, 0.0, -torch.inf)[None, None]
        return self.norm(
            self.layers[0](pairs, position_embeddings=rotation, attention_mask=mask, cache=cache)
        )


def load_head(text: torch.nn.Module, folder: Path) -> DraftHead:
    stored = safetensors.torch.load_file(folder / "model.safetensors")
    weights = {
        name.removeprefix("mtp."): values for name, values in stored.items() if name.startswith("mtp.")
    }
    if count := getattr(text.config, "num_experts", 0):  # stored one by one, and held stacked
        experts = "layers.0.mlp.experts"
        gate, up, down = (
            torch.stack([weights.pop(f"{experts}.{expert}.{part}_proj.weight") for expert in range(count)])
            for part in ("gate", "up", "down")
        )
        weights |= {f"{experts}.gate_up_proj": torch.cat([gate, up], 1), f"{experts}.down_proj": down}
    head = DraftHead(text)
    head.load_state_dict(weights)
    return head.eval()


def chain(head: DraftHead, embedded: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
    """Beyond the model's `states`, each of `embedded` pairs with the head's last output, for one more guess.

    Every guess reads all pairs anew, with no cache to get wrong. Returns [batch][guesses][width].
    """
    outputs = []
    while states.shape[1] <= embedded.shape[1]:
        outputs.append(head(embedded[:, : states.shape[1]], states)[:, -1:])
        states = torch.cat([states, outputs[-1]], dim=1)
    return torch.cat(outputs, dim=1)
