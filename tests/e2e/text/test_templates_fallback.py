"""A model without a chat template gets the format that its family's makers document."""

import pytest
from test_tokenizer import write_gguf

from support.api_client import call

TURNS = [("system", "S"), ("user", "a"), ("assistant", "b"), ("user", "c")]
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


@pytest.mark.parametrize(
    ("markers", "name", "prompt"),
    [
        (["<|start_header_id|>"], "Llama 3", LLAMA3),
        (["<|start_header_id|>", "<|im_start|>"], "ChatML", CHATML),
        ([], "[INST]", "[INST] S\n\na [/INST] b</s>[INST] c [/INST]"),
    ],
    ids=["llama3", "chatml", "inst"],
)
def test_the_vocabulary_chooses(programs, tiny_model, tmp_path, markers, name, prompt):
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *markers]
    kinds = [2, 3, 3] + [6] * 256 + [3] * len(markers)
    vocabulary = write_gguf(tmp_path / "v.gguf", "llama", tokens, kinds, scores=[0.0] * len(tokens))
    server = programs.serve("--model", tiny_model, "--tokenizer", vocabulary, "--nthreads", 1)
    messages = [{"role": role, "content": content} for role, content in TURNS]
    answer = call(server, "POST", "/apply-template", {"messages": messages})
    assert answer.json["prompt"].removeprefix("<s>") == prompt
    assert any("no chat template" in line and name in line for line in programs.logs().splitlines())
