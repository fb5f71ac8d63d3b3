"""Each tokenizer.json pipeline that is accepted gives the ids that the tokenizers package gives."""

import gguf
import pytest
from test_tokenizer import TEXTS, assert_same_ids, trained_merges, untrained
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers


@pytest.mark.parametrize("family", ["gpt-2", "smollm", "llama-bpe", "qwen2", "tekken"])
def test_byte_level(programs, tmp_path, family):
    whole_words = family in ("llama-bpe", "tekken")
    reference = untrained(family, models.BPE(*trained_merges(), ignore_merges=whole_words))
    reference.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    reference.save(str(tmp_path / "tokenizer.json"))
    assert_same_ids(programs, tmp_path, reference, TEXTS[:600])


@pytest.fixture(scope="module")
def llama2(shared_data):
    """Llama 2's vocabulary, and its merges in the order in which transformers derives them from scores."""
    fields = gguf.GGUFReader(shared_data / "vocab" / "ggml-vocab-llama-spm.gguf").fields
    tokens, scores = (fields[f"tokenizer.ggml.{key}"].contents() for key in ("tokens", "scores"))
    vocab = {token: index for index, token in enumerate(tokens)}
    best_first = sorted(tokens, key=lambda token: -scores[vocab[token]])
    cuts = ((token[:cut], token[cut:]) for token in best_first for cut in range(1, len(token)))
    return vocab, [(left, right) for left, right in cuts if left in vocab and right in vocab]


@pytest.mark.parametrize("form", ["normalizer", "no prefix"])
def test_sentencepiece(programs, tmp_path, llama2, form):
    reference = Tokenizer(models.BPE(*llama2, unk_token="<unk>", byte_fallback=True))
    if form == "normalizer":
        reference.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    else:
        reference.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never", split=False)
    reference.add_special_tokens(["<unk>", "<s>", "</s>"])
    reference.save(str(tmp_path / "tokenizer.json"))
    assert_same_ids(programs, tmp_path / "tokenizer.json", reference, [*TEXTS, "<s>the</s> the"])
