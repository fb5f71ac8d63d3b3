"""Each tokenizer.json pipeline that is accepted gives the ids that the tokenizers package gives."""

import struct

import gguf
import pytest
from test_tokenizer import TEXTS, assert_same_ids, trained_merges, untrained
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from support.random_model import dllama_header

AROUND_SPECIALS = ["<s>Hello", " Hello", "▁Hello", "<s>the</s> the", "the<s>▁the</s>the", "<s> </s>"]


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


@pytest.mark.parametrize("form", ["normalizer", "never", "always", "first"])
def test_sentencepiece(programs, tmp_path, llama2, form):
    reference = Tokenizer(models.BPE(*llama2, unk_token="<unk>", byte_fallback=True))
    if form == "normalizer":
        reference.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    else:
        reference.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=form, split=False)
    reference.add_special_tokens(["<unk>", "<s>", "</s>"])
    reference.save(str(tmp_path / "tokenizer.json"))
    assert_same_ids(programs, tmp_path / "tokenizer.json", reference, [*TEXTS, *AROUND_SPECIALS])


@pytest.mark.parametrize("scheme", ["never", "always", "first"])
def test_convert_keeps_the_metaspace_scheme(programs, tmp_path, tiny_model, scheme):
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "t", "▁t"]
    vocab = {token: index for index, token in enumerate(tokens)}
    reference = Tokenizer(models.BPE(vocab, [("▁", "t")], unk_token="<unk>", byte_fallback=True))
    reference.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme, split=False)
    reference.add_special_tokens(tokens[:3])
    source, output = tmp_path / "tokenizer.json", tmp_path / "out.gguf"
    reference.save(str(source))
    programs.run("convert", "--model", tiny_model, "--tokenizer", source, "--output", output)
    assert_same_ids(programs, output, reference, AROUND_SPECIALS)


def test_a_t_file_with_spelled_tokens(programs, tmp_path):
    """As distributed-llama's converter wrote it until February 2025."""
    reference = untrained("llama-bpe", models.BPE())
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=300, initial_alphabet=alphabet, show_progress=False)
    reference.train_from_iterator(["Hello world, naïve 日本語"], trainer)
    bos = reference.get_vocab_size()
    reference.add_special_tokens(["<|begin_of_text|>", "<|eot_id|>"])
    tokens = [reference.id_to_token(index).encode() for index in range(bos + 2)]
    header = dllama_header(0x567124, {0: 1, 1: len(tokens), 2: max(map(len, tokens)), 3: bos, 4: bos + 1})
    entries = (struct.pack("<fI", -index, len(token)) + token for index, token in enumerate(tokens))
    (tmp_path / "old.t").write_bytes(header + b"".join(entries))
    texts = ["Hello world<|eot_id|> naïve\n日本語 🦙", "".join(map(chr, range(0x180)))]
    assert_same_ids(programs, tmp_path / "old.t", reference, texts)
