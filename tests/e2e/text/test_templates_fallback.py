"""A model without a chat template, or with only the name of one, gets the format of its family."""

import pytest
from test_tokenizer import write_gguf

from support.api_client import call

TURNS = [("system", "S"), ("user", "a"), ("assistant", "b"), ("user", "c")]
MESSAGES = [{"role": role, "content": content} for role, content in TURNS]
LLAMA3 = (
    "<|start_header_id|>system<|end_header_id|>\n\nS<|eot_id|>"
    "<|start_header_id|>user<|end_header_id|>\n\na<|eot_id|>"
    "<|start_header_id|>assistant<|end_header_id|>\n\nb<|eot_id|>"
    "<|start_header_id|>user<|end_header_id|>\n\nc<|eot_id|>"
    "<|start_header_id|>assistant<|end_header_id|>\n\n"
)
CHATML = (
    "<|im_start|>system\nS<|im_end|>\n<|im_start|>user\na<|im_end|>\n"
    "<|im_start|>assistant\nb<|im_end|>\n<|im_start|>user\nc<|im_end|>\n<|im_start|>assistant\n"
)
GEMMA3 = (
    "<start_of_turn>user\nS\n\na<end_of_turn>\n<start_of_turn>model\nb<end_of_turn>\n"
    "<start_of_turn>user\nc<end_of_turn>\n<start_of_turn>model\n"
)
GEMMA4 = (
    "<|turn>system\nS<turn|>\n<|turn>user\na<turn|>\n<|turn>model\nb<turn|>\n"
    "<|turn>user\nc<turn|>\n<|turn>model\n<|channel>thought\n<channel|>"
)


@pytest.mark.parametrize(
    ("markers", "name", "prompt"),
    [
        (["<|start_header_id|>"], "Llama 3", LLAMA3),
        (["<|start_header_id|>", "<|im_start|>"], "ChatML", CHATML),
        (["<start_of_turn>"], "Gemma 3", GEMMA3),
        (["<|turn>"], "Gemma 4", GEMMA4),
        ([], "[INST]", "[INST] S\n\na [/INST] b</s>[INST] c [/INST]"),
    ],
    ids=["llama3", "chatml", "gemma3", "gemma4", "inst"],
)
def test_the_vocabulary_chooses(programs, tiny_model, tmp_path, markers, name, prompt):
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *markers]
    kinds = [2, 3, 3] + [6] * 256 + [3] * len(markers)
    vocabulary = write_gguf(tmp_path / "v.gguf", "llama", tokens, kinds, scores=[0.0] * len(tokens))
    server = programs.serve("--model", tiny_model, "--tokenizer", vocabulary, "--nthreads", 1)
    answer = call(server, "POST", "/apply-template", {"messages": MESSAGES})
    assert answer.json["prompt"].removeprefix("<s>") == prompt
    assert any("no chat template" in line and name in line for line in programs.logs().splitlines())


# The tokens of mistral-common 1.13.1 for TURNS, joined. It ships no Tekken of version 7, whose form is that
# of llama.cpp's src/llama-chat.cpp.
NAMED = {
    "mistral-v1": "<s>▁[INST]▁S\n\na▁[/INST]▁b</s>▁[INST]▁c▁[/INST]",
    "mistral-v3": "<s>[INST]▁a[/INST]▁b</s>[INST]▁S\n\nc[/INST]",
    "mistral-v3-tekken": "<s>[INST]a[/INST]b</s>[INST]S\n\nc[/INST]",
    "mistral-v7": "<s>[SYSTEM_PROMPT]▁S[/SYSTEM_PROMPT][INST]▁a[/INST]▁b</s>[INST]▁c[/INST]",
    "mistral-v7-tekken": "<s>[SYSTEM_PROMPT]S[/SYSTEM_PROMPT][INST]a[/INST]b</s>[INST]c[/INST]",
    "chatml": CHATML,
    "llama3": "<s>" + LLAMA3,
}


def serve_named(programs, tiny_model, path, name, adds_space=False):
    """The server, and the text of each token."""
    markers = [] if name == "mistral-v1" else ["[INST]", "[/INST]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"]
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", *markers]
    kinds = [2, 3, 3] + [6] * 256 + [1] + [3] * len(markers)
    keys = {"add_space_prefix": adds_space, "add_bos_token": False}
    write_gguf(path, "llama", tokens, kinds, scores=[0.0] * len(tokens), template=name, **keys)
    tokens[3:259] = map(chr, range(256))
    return programs.serve("--model", tiny_model, "--tokenizer", path, "--nthreads", 1), tokens


@pytest.mark.parametrize(
    ("name", "adds_space"),
    [*((name, False) for name in NAMED), *((f"mistral-v{version}", True) for version in (1, 3, 7))],
)
def test_a_name_stands_for_its_format(programs, tiny_model, tmp_path, name, adds_space):
    server, tokens = serve_named(programs, tiny_model, tmp_path / "v.gguf", name, adds_space)
    prompt = call(server, "POST", "/apply-template", {"messages": MESSAGES}).json["prompt"]
    ids = call(server, "POST", "/tokenize", {"content": prompt}).json["tokens"]
    assert "".join(tokens[token] for token in ids) == NAMED[name]


def test_an_unknown_name_refuses_chats_alone(programs, tiny_model, tmp_path):
    server, _ = serve_named(programs, tiny_model, tmp_path / "v.gguf", "vicuna")
    answer = call(
        server, "POST", "/v1/chat/completions", {"model": "m", "messages": MESSAGES, "max_tokens": 1}
    )
    assert answer.status == 400
    message = answer.json["error"]["message"]
    assert "'vicuna' is neither Jinja nor" in message and "--chat-template-file" in message
    assert (
        call(server, "POST", "/v1/completions", {"model": "m", "prompt": "a", "max_tokens": 1}).status == 200
    )
