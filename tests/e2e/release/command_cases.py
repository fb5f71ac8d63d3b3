"""The command lines whose results are recorded: every flag of the commands that end by themselves."""

import json
from collections.abc import Callable
from pathlib import Path

from support.parrot import Parrot
from support.programs import Programs
from support.references import CASES
from support.scripted_api import ScriptedApi

from .spelling import Speller, as_flags

COMMANDS = (
    *("serve", "worker", "chat", "inference", "bench", "plan"),
    *("perplexity", "tokenize", "pull", "convert", "health"),
)  # and keygen, which takes no --config

# A sound value for every flag.
FLAGS = {
    **dict.fromkeys(("model", "tokenizer", "output", "chat_template_file", "draft_model"), "text.txt"),
    **dict.fromkeys(("prompt_file", "file", "cluster_key_file", "api_key_file"), "text.txt"),
    **dict.fromkeys(("cluster_key", "api_key", "prompt", "system", "cache_dir"), "0123456789abcdef"),
    **dict.fromkeys(("discover", "insecure", "worker", "chat", "no_history", "ignore_eos", "json"), True),
    **dict.fromkeys(("max_seq_len", "batch_size", "nthreads", "local_workers", "shares", "port"), 1),
    **dict.fromkeys(("worker_wait", "drain_time", "max_queue", "chunks", "max_tokens", "steps"), 1),
    **dict.fromkeys(("temperature", "top_k", "top_p", "min_p", "seed", "topp", "prompt_tokens"), 1),
    **dict.fromkeys(("decode_tokens", "step_tokens", "depth", "repetitions", "net_turbo", "gpu_index"), 1),
    **dict.fromkeys(("speculate", "shard_cache_size", "prefix_cache_size", "log_level"), "off"),
    **dict.fromkeys(("host", "workers", "allowed_hosts"), "127.0.0.1"),
    **dict.fromkeys(("url", "cors_origins"), "http://127.0.0.1"),
    "quantize": "q8_0",
    "link": "1gbit,125us",
    "nodes": "pi5",
    "reasoning_effort": "low",
    "shape": "llama-1b",
    "buffer_float_type": "q80",
    "chat_template": "llama3",
    "gpu_segments": "0:1",
}


def takes_flags(programs: Programs, command: str, names: list[str]) -> bool:
    """A command that takes them all goes on to the config file, and stops there since that is missing."""
    flags = as_flags({name: FLAGS[name] for name in names})
    process = programs.run(command, *flags, "--config", "missing.toml", check=False)
    assert process.returncode == 2, process.describe()
    return "missing.toml" in process.stderr


def write_inputs(folder: Path, random_model: Callable[..., Path]) -> None:
    """The files that the cases name."""
    small = CASES["llama"]
    (folder / "model.gguf").symlink_to(random_model(small, "f32"))
    (folder / "model.m").symlink_to(random_model(small, "f32", "m"))
    (folder / "model.t").symlink_to(random_model(small, "f32", "m").with_suffix(".t"))
    (folder / "text.txt").write_text("The other brambles grow on the north side of the path.\n")
    (folder / "own.jinja").write_text("{% for m in messages %}[{{ m.content }}]{% endfor %}")
    parrot = Parrot()
    parrot.learn(["Hello", " there"])
    parrot.write(folder / "parrot.gguf")


MODEL = {"model": "model.gguf", "nthreads": 1}
DLLAMA_MODEL = {"model": "model.m", "tokenizer": "model.t"}
PROMPTLESS = MODEL | {"json": True, "seed": 1, "max_tokens": 8}
INFERENCE = PROMPTLESS | {"prompt": "the path"}
PARROT = INFERENCE | {"model": "parrot.gguf", "temperature": 0}
PERPLEXITY = MODEL | {"json": True, "file": "text.txt"}
BENCH = MODEL | {"json": True, "prompt_tokens": 4, "decode_tokens": 2, "repetitions": 1}
PLAN = {"json": True, "shape": "llama-1b", "nodes": "pi5", "max_seq_len": 512}
DRAFTING_PLAN = {"json": True, "model": "model.gguf", "nodes": "pi4:4gb", "draft_model": "model.gguf"}
CHAT = {"url": "", "prompt": "Hello"}  # the URL is that of a server which keeps the request

# Each is named after its command, and what it shows.
COMMAND_CASES = {
    "inference": INFERENCE,
    "inference as text": MODEL | {"prompt": "Hi", "model": "parrot.gguf", "temperature": 0},
    "inference seed": INFERENCE | {"seed": 2},
    "inference temperature": INFERENCE | {"temperature": 0.2},
    "inference top-k": INFERENCE | {"top_k": 3},
    "inference top-p": INFERENCE | {"top_p": 0.3},
    "inference min-p": INFERENCE | {"min_p": 0.7},
    "inference steps": INFERENCE | {"steps": 10},
    "inference max-seq-len": INFERENCE | {"max_seq_len": 12},
    "inference prompt-file": PROMPTLESS | {"prompt_file": "text.txt"},
    "inference stdin": PROMPTLESS | {"prompt_file": "-", "stdin": "piped<|im_end|>"},
    "inference chat": INFERENCE | {"chat": True},
    "inference chat-template-file": INFERENCE | {"chat": True, "chat_template_file": "own.jinja"},
    "inference to the end token": PARROT,
    "inference ignore-eos": PARROT | {"ignore_eos": True},
    "perplexity": PERPLEXITY,
    "perplexity quantize": PERPLEXITY | {"quantize": "q4_0"},
    "perplexity chunks": PERPLEXITY | {"max_seq_len": 16, "chunks": 2},
    "perplexity prompt and tokenizer": MODEL | DLLAMA_MODEL | {"json": True, "prompt": "Any text will do."},
    "tokenize": {"model": "model.gguf", "stdin": "the <|im_end|>ß\n"},
    "tokenize tokenizer": DLLAMA_MODEL | {"stdin": "other"},
    "convert": {"model": "model.gguf", "output": "out.gguf"},
    "bench": BENCH | {"prompt_tokens": [4, 6], "step_tokens": [1, 2], "depth": [0, 3], "repetitions": 2},
    "bench cluster": BENCH | {"local_workers": 1, "shares": [1, 3], "link": "1gbit,1us", "nthreads": 2},
    "plan": PLAN,
    "plan nodes": PLAN
    | {"nodes": ["2xpi5:4gb", "20gbs/150gmacs"], "shares": [2, 1, 1], "link": "100mbit,1ms"},
    "plan draft-model": DRAFTING_PLAN,
    "plan speculate": DRAFTING_PLAN | {"speculate": "off"},
    "chat": CHAT,
    "chat stdin": CHAT | {"stdin": "piped\n", "system": "Be brief.", "model": "second"},
    "chat sampling": CHAT
    | {"max_tokens": 9, "temperature": 0.5, "top_k": 3, "top_p": 0.75, "min_p": 0.25, "seed": 7}
    | {"reasoning_effort": "low"},
    "chat with its own model": MODEL | {"model": "parrot.gguf", "prompt": "Hi", "temperature": 0},
}

# Times, what the machine decides, and estimates that a later version may improve.
VARYING = frozenset(
    """
    kernels drafted_tokens accepted_tokens seconds tokens_per_second compute_seconds wait_seconds
    load_seconds repetitions name weight_bytes peak_memory_bytes read_bytes_per_second standard_deviation
    bytes_read_per_second most_bytes_sent_per_token bytes_sent_per_token bytes_received_per_token exchanges
    seconds_per_exchange stage_seconds weight_bytes_sent needed_memory_bytes multiply_adds_per_second
    draft_memory_bytes prefill_tokens_per_second decode_tokens_per_second warnings
    """.split()  # noqa: SIM905
)


def result_of(name: str, speller: Speller) -> dict:
    command, settings = name.split()[0], COMMAND_CASES[name]
    if "url" in settings:
        with ScriptedApi() as api:
            stdout = speller.run(command, **(settings | {"url": api.url})).stdout
            return {"stdout": stdout, "requests": api.requests}
    stdout = speller.run(command, **settings).stdout
    if "json" not in settings:
        return {"stdout": stdout}
    result = json.loads(stdout)
    return {"json": result} | ({"drafts": result["draft_memory_bytes"] > 0} if command == "plan" else {})
