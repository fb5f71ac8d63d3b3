"""Each tokenizer.json pipeline that is accepted gives the ids that the tokenizers package gives."""

import json
import struct
from dataclasses import replace

import gguf
import pytest
from test_tokenizer import (
    PATTERNS,
    TEXTS,
    WHOLE_WORDS,
    assert_same_ids,
    trained_merges,
    untrained,
    write_gguf,
)
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

from support import vocabulary
from support.api_client import chat
from support.random_model import dllama_header
from support.shapes import SHAPES

AROUND_SPECIALS = ["<s>Hello", " Hello", "▁Hello", "<s>the</s> the", "the<s>▁the</s>the", "<s> </s>"]


@pytest.mark.parametrize(
    "family", ["gpt-2", "smollm", "llama-bpe", "dbrx", "qwen2", "qwen35", "lfm2", "tekken", "gpt-4o"]
)
def test_byte_level(programs, tmp_path, family):
    reference = untrained(family, models.BPE(*trained_merges(), ignore_merges=family in WHOLE_WORDS))
    reference.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    reference.save(str(tmp_path / "tokenizer.json"))
    assert_same_ids(programs, tmp_path, reference, [*TEXTS[:600], "an unreached word"])


@pytest.mark.parametrize("family", ["dbrx", "gpt-4o"])
def test_an_inverted_split_and_tokens_that_strip(programs, tmp_path, random_model, family):
    """As Phi-4 and Phi-4-mini have them. `convert` keeps what they strip."""
    reference = untrained(family, models.BPE(*trained_merges()))
    steps = [
        pre_tokenizers.Split(Regex(PATTERNS[family]), "removed", invert=True),
        reference.pre_tokenizer[1],
    ]
    reference.pre_tokenizer = pre_tokenizers.Sequence(steps)
    reference.add_special_tokens(
        [AddedToken("<|im_start|>", lstrip=True, rstrip=True), AddedToken("<|im_end|>", rstrip=True)]
    )
    reference.add_tokens([AddedToken("<|never trained", lstrip=True)])
    source, output = tmp_path / "tokenizer.json", tmp_path / "out.gguf"
    reference.save(str(source))
    model = random_model(replace(SHAPES["tiny"], vocab=reference.get_vocab_size()))
    programs.run("convert", "--model", model, "--tokenizer", source, "--output", output)
    spaces = [chr(code) for code in range(0x3001) if chr(code).isspace()] + ["\u180e", "\u200b"]
    texts = [f"a{space}<|im_start|>{space}b{space}<|never trained{space}" for space in spaces]
    for path in (source, output):
        assert_same_ids(programs, path, reference, [*texts, *TEXTS[:600]])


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


@pytest.mark.parametrize("strips", [True, False])
def test_phi3_s_tokens_swallow_the_space_after_them(programs, tmp_path, tiny_model, strips):
    """llama.cpp's converter does not record it. A fine-tune may have turned it off."""
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "t", "▁t"]
    vocab = {token: index for index, token in enumerate(tokens)}
    reference = Tokenizer(models.BPE(vocab, [("▁", "t")], unk_token="<unk>", byte_fallback=True))
    reference.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    markers = ["<|assistant|>", "<|placeholder1|>", "<|end|>", "<|user|>"]
    reference.add_special_tokens(["<unk>", "<s>", "<|endoftext|>"])
    reference.add_special_tokens([AddedToken(text, rstrip=strips) for text in ["</s>", *markers]])
    paths = [tmp_path / "tokenizer.json", tmp_path / "converted.gguf"]
    reference.save(str(paths[0]))
    programs.run("convert", "--model", tiny_model, "--tokenizer", paths[0], "--output", paths[1])
    if strips:
        kinds = [2, 3, 3] + [6] * 256 + [1] * 3 + [3] * 5
        tokens += ["<|endoftext|>", *markers]
        paths.append(write_gguf(tmp_path / "v.gguf", "llama", tokens, kinds, scores=[0.0] * len(tokens)))
    texts = ["<s>\n<|user|>\n t <|end|>\n<|assistant|>\n", "t</s>\nt<|endoftext|>\nt<unk> t"]
    for path in paths:
        assert_same_ids(programs, path, reference, texts)


@pytest.mark.parametrize(("other", "ends"), [("<|assistant|>", True), ("<|return|>", False)])
def test_phi_s_end_of_turn_ends_a_reply_but_gpt_oss_s_does_not(programs, tmp_path, tiny_model, other, ends):
    tokenizer = vocabulary.tokenizer_json(512, is_llama=True)
    tokenizer["added_tokens"][0]["content"], tokenizer["added_tokens"][1]["content"] = "<|end|>", other
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    server = programs.serve("--model", tiny_model, "--tokenizer", tmp_path / "tokenizer.json")
    reply = chat(server, max_tokens=3, logit_bias={tokenizer["added_tokens"][0]["id"]: 100}).json
    assert reply["choices"][0]["finish_reason"] == ("stop" if ends else "length")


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
