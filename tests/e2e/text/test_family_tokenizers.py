"""The vocabularies of Gemma, gpt-oss, Qwen3.5 and LFM2, in each form that their publishers write."""

import functools
import json
import shutil
from dataclasses import replace

import pytest
from test_tokenizer import (
    TEXTS,
    WHOLE_WORDS,
    assert_same_ids,
    tokenize,
    trained_merges,
    training_texts,
    untrained,
    write_gguf,
)
from tokenizers import AddedToken, Tokenizer, models, normalizers, trainers
from transformers import GemmaTokenizer

from support import vocabulary
from support.api_client import call, chat
from support.shapes import SHAPES

NORMAL, CONTROL, USER_DEFINED, BYTE = 1, 3, 4, 6
SPECIALS = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>"]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
GEMMA3_MARKERS = ["<start_of_turn>", "<end_of_turn>"]
GEMMA4_MARKERS = ["<|turn>", "<turn|>", "<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>"]
GEMMA4_MARKERS += ["<|tool_response>", "<tool_response|>", '<|"|>', "<|think|>"]
HARMONY_MARKERS = [
    "<|start|>",
    "<|channel|>",
    "<|constrain|>",
    "<|message|>",
    "<|end|>",
    "<|return|>",
    "<|call|>",
]
LFM_MARKERS = ["<|im_start|>", "<|im_end|>", "<|tool_call_start|>", "<|tool_call_end|>"]
GEMMA_TEXTS = [
    *TEXTS,
    *(f"{marker}the {marker} the" for marker in SPECIALS + GEMMA3_MARKERS + GEMMA4_MARKERS),
    "<0x41> <b>the</b>  ▁▁▁ ▁▁\n\n\nthe",
]


@functools.cache
def learned_merges():
    """Few characters, so that most fall back on bytes. Merges cross words and lines."""
    learner = Tokenizer(models.BPE())
    learner.normalizer = normalizers.Replace(" ", "▁")
    trainer = trainers.BpeTrainer(vocab_size=1500, limit_alphabet=70, show_progress=False)
    learner.train_from_iterator([text.replace("<|", "") for text in training_texts(2000)], trainer)
    model = json.loads(learner.to_str())["model"]
    return list(model["vocab"]), [tuple(pair) for pair in model["merges"]]


def gemma(markers, added=(), merges=None):
    """The pipeline that transformers builds for Gemma, and its tokens."""
    learned, ranked = learned_merges()
    tokens = list(dict.fromkeys([*SPECIALS, *markers, *BYTES, *learned, *added]))
    vocab = {token: index for index, token in enumerate(tokens)}
    reference = GemmaTokenizer(vocab=vocab, merges=merges or ranked).backend_tokenizer
    reference.add_special_tokens(markers)
    reference.add_tokens([AddedToken(token, normalized=False) for token in added])
    return reference, tokens


def kinds_of(tokens, kinds):
    """`kinds` maps a kind to its tokens. The others are normal."""
    return [next((kind for kind, some in kinds.items() if token in some), NORMAL) for token in tokens]


def model_for(random_model, tokens):
    return random_model(replace(SHAPES["tiny"], vocab=len(tokens)))


def described(programs, model, tokenizer):
    return json.loads(programs.tool("sources_describe", programs.home, model, tokenizer).stdout)["vocabulary"]


@pytest.mark.parametrize(
    ("markers", "added"),
    [(GEMMA3_MARKERS, ["▁▁", "▁▁▁▁", "\n", "\n\n", "<b>"]), (GEMMA4_MARKERS, [])],
    ids=["gemma3", "gemma4"],
)
def test_gemma_s_tokenizer_json_and_its_conversion(programs, tmp_path, random_model, markers, added):
    reference, tokens = gemma(markers, added)
    source, output = tmp_path / "tokenizer.json", tmp_path / "out.gguf"
    reference.save(str(source))
    programs.run(
        "convert", "--model", model_for(random_model, tokens), "--tokenizer", source, "--output", output
    )
    for path in (source, output):
        assert_same_ids(programs, path, reference, GEMMA_TEXTS)
        decoded = [text.decode() for _, text in tokenize(programs, path, GEMMA_TEXTS)]
        assert decoded == [text.replace("▁", " ") for text in GEMMA_TEXTS]


@pytest.mark.parametrize(
    ("architecture", "model", "pre", "kinds"),
    [
        ("gemma4", "gemma4", None, {CONTROL: SPECIALS, USER_DEFINED: GEMMA4_MARKERS[2:9], BYTE: BYTES}),
        ("gemma4", "llama", "gemma4", {CONTROL: SPECIALS + GEMMA4_MARKERS}),
        ("gemma3", "gpt2", "default", {CONTROL: SPECIALS + GEMMA4_MARKERS}),
    ],
    ids=["llama.cpp", "ollama", "ollama-import"],
)
def test_gemma_s_merges_in_a_gguf(programs, tmp_path, random_model, architecture, model, pre, kinds):
    reference, tokens = gemma(GEMMA4_MARKERS)
    merges = [" ".join(pair) for pair in learned_merges()[1]]
    scores = [float(index) for index in range(len(tokens))]  # they mean nothing
    keys = {"architecture": architecture, "bos_token_id": 2, "add_bos_token": False}
    path = write_gguf(
        tmp_path / "v.gguf", model, tokens, kinds_of(tokens, kinds), pre, merges, scores, **keys
    )
    assert_same_ids(programs, path, reference, GEMMA_TEXTS)
    found = described(programs, model_for(random_model, tokens), path)
    assert [tokens[token] for token in found["ends"]] == ["<eos>", "<turn|>", "<|tool_response>"]
    assert found["add_bos"]


@pytest.mark.parametrize("keys", [{"add_space_prefix": False}, {}], ids=["llama.cpp", "ollama"])
def test_gemma_3_s_scores_in_a_gguf(programs, tmp_path, random_model, keys):
    learned = learned_merges()[0]
    known = set(learned)
    cuts = [(token[:cut], token[cut:]) for token in learned for cut in range(1, len(token))]
    reference, tokens = gemma(GEMMA3_MARKERS, ["<b>"], [pair for pair in cuts if known.issuperset(pair)])
    kinds = kinds_of(tokens, {CONTROL: SPECIALS, USER_DEFINED: [*GEMMA3_MARKERS, "<b>"], BYTE: BYTES})
    scores = [-1.0 * index for index in range(len(tokens))]
    path = write_gguf(tmp_path / "v.gguf", "llama", tokens, kinds, "default", None, scores, "gemma3", **keys)
    # In a long run of one character, scores and ranks break ties differently.
    assert_same_ids(programs, path, reference, [text for text in GEMMA_TEXTS if len(text) < 200])
    found = described(programs, model_for(random_model, tokens), path)
    assert [tokens[token] for token in found["ends"]] == ["<eos>", "<end_of_turn>"]


@pytest.mark.parametrize("kind", [NORMAL, CONTROL, USER_DEFINED])
@pytest.mark.parametrize(
    ("architecture", "family", "markers", "ends"),
    [
        ("gptoss", "gpt-4o", HARMONY_MARKERS, ["<|return|>", "<|call|>"]),
        ("lfm2moe", "lfm2", LFM_MARKERS, ["<|im_end|>"]),
    ],
)
def test_markers_of_any_type_are_control_tokens(
    programs, tmp_path, random_model, architecture, family, markers, ends, kind
):
    """The file names no pre-tokenizer, as Ollama's do, and lists the wrong end token."""
    vocab, merges = trained_merges()
    reference = untrained(family, models.BPE(vocab, merges, ignore_merges=family in WHOLE_WORDS))
    reference.add_special_tokens(markers)
    tokens = [*vocab, *markers]
    keys = {"eot_token_id": tokens.index("<|end|>")} if "<|end|>" in markers else {}
    kinds, lines = kinds_of(tokens, {kind: markers}), [" ".join(pair) for pair in merges]
    path = write_gguf(
        tmp_path / "v.gguf", "gpt2", tokens, kinds, "default", lines, None, architecture, **keys
    )
    assert_same_ids(programs, path, reference, [*TEXTS[:300], " the".join(markers)])
    found = described(programs, model_for(random_model, tokens), path)
    assert [tokens[token] for token in found["ends"]] == ends


def test_qwen35_is_told_from_qwen2_by_its_architecture(programs, tmp_path):
    vocab, merges = trained_merges()
    reference = untrained("qwen35", models.BPE(vocab, merges))
    reference.add_special_tokens(["<|im_start|>"])
    tokens, lines = [*vocab, "<|im_start|>"], [" ".join(pair) for pair in merges]
    kinds = kinds_of(tokens, {CONTROL: tokens[-1:]})
    path = write_gguf(tmp_path / "v.gguf", "gpt2", tokens, kinds, "default", lines, None, "qwen35moe")
    assert_same_ids(programs, path, reference, TEXTS[:600])


def test_suppressed_tokens_are_never_sampled(programs, tmp_path, random_model):
    """The reference is one node without the list, on which a request bans the same tokens."""
    plain = random_model("tiny", "f32", "hf")
    letters = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"enum": ["aaaa", "bbbb"]}}}
    settings = [{}, {"response_format": letters}, {"temperature": 0.9, "seed": 1}, {"ignore_eos": True}]
    settings.append({"logit_bias": {ord("a"): 100, ord("b"): 50}})

    def replies(server, banned=()):
        bodies = [{"max_tokens": 24, "temperature": 0} | fields for fields in settings]
        for body in bodies:
            body["logit_bias"] = body.get("logit_bias", {}) | dict.fromkeys(banned, -100)
        return [chat(server, "a" * 24, **body).json for body in bodies]

    def texts(found):
        return [reply["choices"][0]["message"]["content"] for reply in found]

    reference = programs.serve("--model", plain, "--speculate", "off")
    free = texts(replies(reference))
    # The model's favourites lie on every rank, and the grammar's choice goes too.
    favourites = call(reference, "POST", "/tokenize", {"content": free[0] + free[2]}).json["tokens"]
    fillers = range(257, SHAPES["tiny"].vocab - len(vocabulary.SPECIALS), 2)
    suppressed = sorted({*favourites, *fillers, ord("a")} - set(b'"b'))
    expected = texts(replies(reference, suppressed))
    assert expected[0] != free[0]
    assert json.loads(expected[1]) == "bbbb"
    assert expected[4] == "b" * 24

    folder, converted = shutil.copytree(plain, tmp_path / "model"), tmp_path / "out.gguf"
    (folder / "generation_config.json").write_text(json.dumps({"suppress_tokens": [*suppressed, 10**6]}))
    programs.run("convert", "--model", folder, "--output", converted)
    for model, workers in ((folder, 0), (converted, 2)):
        flags = ["--model", model, "--local-workers", workers, "--draft-model", plain, "--nthreads", 1]
        server = programs.serve(*flags, env={"BRAMBLE_FIXED_STEP_COSTS": 1})
        found = replies(server)
        assert texts(found) == expected
        assert sum(reply["timings"]["draft_n"] for reply in found) > 0

    # Banning all the others is refused before a stream begins.
    others = dict.fromkeys(set(range(SHAPES["tiny"].vocab)) - set(suppressed), -100)
    refusal = chat(server, "a", stream=True, logit_bias=others)
    assert (refusal.status, refusal.json["error"]["param"]) == (400, "logit_bias")
