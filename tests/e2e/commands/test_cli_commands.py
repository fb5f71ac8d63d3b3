"""What inference, perplexity, tokenize and convert print, and distributed-llama's command lines."""

import json
import re
import shutil

import gguf
import pytest

from support.shapes import SHAPES
from support.vocabulary import SPECIALS, tokens

GREEDY = ("--temperature", 0, "--ignore-eos", "--max-tokens", 8)
PIECES = tokens(SHAPES["tiny"].vocab)


def infer(programs, model, *args, **options) -> dict:
    printed = programs.run("inference", "--model", model, "--json", "--max-seq-len", 256, *args, **options)
    return json.loads(printed.stdout)


def outcome(result: dict) -> tuple[int, list[int]]:
    return result["prompt_tokens"], result["tokens"]


def test_inference_streams_the_text_that_json_reports(programs, tiny_model):
    args = ("--prompt", "hello", *GREEDY, "--local-workers", 1)
    result = infer(programs, tiny_model, *args)
    assert (result["prompt_tokens"], len(result["tokens"])) == (5, 8)
    shown = [PIECES[token] for token in result["tokens"] if token < len(PIECES) - len(SPECIALS)]
    assert result["text"] == b"".join(shown).decode(errors="replace")
    for name, count in (("prefill", 5), ("decode", 7)):
        phase = result[name]
        assert phase["tokens"] == count
        assert phase["tokens_per_second"] == pytest.approx(count / phase["seconds"])
        assert (
            min(phase[key] for key in ("compute_seconds", "wait_seconds", "bytes_sent", "bytes_received")) > 0
        )

    plain = programs.run("inference", "--model", tiny_model, *args)
    assert plain.stdout == result["text"] + "\n"
    figures = r".* tokens/s; per token: compute .* ms, wait .* ms, sent [1-9]\d* B, received [1-9]\d* B\n"
    assert re.search(
        rf"\nprefill +5 tokens,{figures}decode +7 tokens,{figures}(drafted .*\n)?\Z", plain.stderr
    )


def test_a_seed_repeats_a_sample(programs, tiny_model):
    def sample(*args):
        return infer(programs, tiny_model, "--prompt", "a", "--ignore-eos", "--max-tokens", 8, *args)[
            "tokens"
        ]

    assert sample("--seed", 1) == sample("--seed", 1) != sample("--seed", 2)
    greedy = sample("--temperature", 0)
    assert sample("--top-k", 1) == sample("--top-p", 0.0001) == sample("--min-p", 1) == greedy


def test_a_prompt_file_from_windows_gives_the_same_prompt(programs, tiny_model, tmp_path):
    saved = "one\r\ntwo\r\n".encode("utf-8-sig")
    (tmp_path / "prompt").write_bytes(saved)
    expected = outcome(infer(programs, tiny_model, *GREEDY, "--prompt", "one\ntwo"))
    assert outcome(infer(programs, tiny_model, *GREEDY, "--prompt-file", tmp_path / "prompt")) == expected
    assert outcome(infer(programs, tiny_model, *GREEDY, "--prompt-file", "-", stdin=saved)) == expected


def test_chat_wraps_the_prompt_in_the_template(programs, tiny_model, tmp_path):
    def run(*args):
        return outcome(infer(programs, tiny_model, *GREEDY, *args))

    raw = "<|im_start|>user\nhi<|im_end|>\n<|im_start|>assistant\n"
    assert run("--chat", "--prompt", "hi") == run("--prompt", raw)

    template = tmp_path / "template.jinja"
    template.write_bytes("Q:\r\n{{ messages[0].content }}\r\n".encode("utf-8-sig"))
    chat = ("--chat", "--chat-template-file", template)
    assert run(*chat, "--prompt", "hi") == run("--prompt", "Q:\nhi")
    assert run(*chat, "--prompt", "<|im_end|>")[0] == len("Q:\n<|im_end|>")


def test_distributed_llamas_inference_line(programs, random_model):
    model = random_model(form="m")
    workers = [programs.worker("--nthreads", 1, "--gpu-index", 0) for _ in range(2)]
    line = ("inference", "--model", model, "--tokenizer", model.with_suffix(".t"))
    line += ("--buffer-float-type", "q80", "--nthreads", 2, "--max-seq-len", 4096)
    rest = ("--prompt", "Hello world", "--steps", 32, "--seed", 1, "--topp", 0.9, "--net-turbo", 0)
    cluster = programs.run(*line, "--workers", *(worker.address for worker in workers), *rest)
    (notice,) = (text for text in cluster.stderr.splitlines() if "--buffer-float-type" in text)
    assert "--net-turbo" in notice
    assert cluster.stdout.strip() and cluster.stdout == programs.run(*line, *rest).stdout

    result = json.loads(programs.run(*line, *rest, "--json", "--ignore-eos").stdout)
    assert result["prefill"]["tokens"] + result["decode"]["tokens"] == 32


def test_distributed_llamas_api_line_has_no_command(programs, random_model):
    model = random_model(form="m")
    files = ("--model", model, "--tokenizer", model.with_suffix(".t"))
    flags = (
        "--buffer-float-type",
        "q80",
        "--nthreads",
        1,
        "--max-seq-len",
        4096,
        "--chat-template",
        "llama3",
    )
    server = programs.start("--port", 0, *files, *flags, "--workers", programs.worker().address)
    server.wait_listening()
    server.wait_ready()
    server.wait_for_output("on 2 nodes with a context of 4096 tokens")


def test_tokenize_prints_the_ids_of_stdin_exactly(programs, tiny_model):
    printed = programs.run("tokenize", "--model", tiny_model, stdin="the<|im_end|>\r\n").stdout
    assert printed == f"256 101 {len(PIECES) - 1} 13 10\n"
    assert programs.run("tokenize", "--model", tiny_model).stdout == "\n"


def test_convert_writes_what_quantize_runs(programs, random_model, tmp_path):
    folder, output = random_model(recipe="f32", form="hf"), tmp_path / "out.gguf"
    printed = programs.run("convert", "--model", folder, "--quantize", "q4_0", "--output", output).stdout
    assert printed == f"{output}\n"
    types = {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader(output).tensors}
    assert types["blk.0.attn_q.weight"] == "Q4_0"
    at_load = infer(programs, folder, "--quantize", "q4_0", "--prompt", "hello", *GREEDY)
    assert outcome(infer(programs, output, "--prompt", "hello", *GREEDY)) == outcome(at_load)

    refused = programs.run("convert", "--model", output, "--output", output, check=False)
    assert refused.returncode == 1 and "the model being read" in refused.stderr


TEXT = "".join(f"Line {number} of the text <|im_end|>\n" for number in range(40))


def score(programs, model, *args) -> dict:
    return json.loads(
        programs.run("perplexity", "--model", model, "--file", "-", "--json", *args, stdin=TEXT).stdout
    )


# From: llama-perplexity -m MODEL -f TEXT -c 64 -b 64 --chunks 3
@pytest.mark.parametrize(
    ("add_bos", "perplexity", "error"), [(False, 957.4959, 98.50236), (True, 867.1644, 86.17551)]
)
def test_perplexity_is_llama_cpps(programs, random_model, tmp_path, add_bos, perplexity, error):
    model = shutil.copy(random_model(recipe="f32"), tmp_path)
    field = gguf.GGUFReader(model, "r+").fields["tokenizer.ggml.add_bos_token"]
    field.parts[field.data[0]][0] = add_bos
    result = score(programs, model, "--max-seq-len", 64, "--chunks", 3)
    assert (result["perplexity"], result["standard_error"]) == pytest.approx((perplexity, error), rel=1e-3)


def test_perplexity_does_not_depend_on_how_it_runs(programs, tiny_model):
    args = ("--max-seq-len", 64, "--chunks", 3)
    result = score(programs, tiny_model, *args)
    assert (result["chunks"], result["chunk_tokens"], result["scored_tokens"]) == (3, 64, 3 * 31)
    assert score(programs, tiny_model, *args, "--batch-size", 7, "--local-workers", 2) == result


def test_perplexity_scores_a_short_prompt_as_one_chunk(programs, tiny_model):
    printed = programs.run("perplexity", "--model", tiny_model, "--prompt", "Hello world")
    assert re.fullmatch(r"perplexity: [\d.]+ \+/- [\d.]+ \(5 tokens scored in 1 x 11\)\n", printed.stdout)
    assert "chunks have 11 tokens, not 512" in printed.stderr
