"""Embeds passages of mixed length with Bramble, llama.cpp and ONNX Runtime in turn, and prints the ratios.

    PYTHONPATH=tests compare_embeddings.py MODEL.gguf... --peer 'DIR/llama-embedding -c 256 -b 256 -fa on' \\
        [--onnx model.onnx --tokenizer tokenizer.json]

Give --peer once for each setting to try; a ratio is its time over Bramble's. No engine's time includes
loading or tokenising. The passages are taken a part at a time by all engines in turn, so that a machine whose
speed drifts still gives a fair result. Each engine's vectors are checked against Bramble's. Run nothing else
meanwhile.
"""

import argparse
import functools
import json
import re
import shlex
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from support.embeddings import LONG, cosines
from support.paths import BUILD_DIR


def make_passages(count: int) -> list[str]:
    """From 4 to 150 words, with a median of 40: queries, sentences and paragraphs."""
    words = [word for word in LONG.split() if word.isascii()]
    rng = np.random.default_rng(0)
    lengths = np.clip(rng.lognormal(np.log(40), 0.9, count), 4, 150).astype(int)
    starts = rng.integers(0, len(words) // 2, count)
    return [" ".join(words[start : start + length]) for start, length in zip(starts, lengths, strict=True)]


def run(command: list[object]) -> subprocess.CompletedProcess:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)


def run_bramble(
    model: Path, passages: list[str], threads: int, scratch: Path
) -> tuple[float, np.ndarray, int]:
    (scratch / "in.json").write_text(json.dumps(passages))
    tool = BUILD_DIR / "embed_vectors"
    report = json.loads(run([tool, model, scratch / "in.json", scratch / "out", f"threads={threads}"]).stdout)
    vectors = np.fromfile(scratch / "out", np.float32).reshape(len(passages), -1)
    return report["seconds"], vectors, sum(map(len, report["tokens"]))


def run_peer(
    peer: str, model: Path, passages: list[str], threads: int, scratch: Path
) -> tuple[float, np.ndarray]:
    """Times by the log, from the first batch to the summary: llama.cpp's own sum leaves batches out."""

    def run_on(some: list[str], output_format: str) -> subprocess.CompletedProcess:
        (scratch / "in.txt").write_text("\n".join(some))
        options = ["-m", model, "-f", scratch / "in.txt", "-t", threads, "--perf", "-lv", 4]
        return run([*shlex.split(peer), *options, "--embd-output-format", output_format])

    def seconds_at(words: str) -> float:
        minutes, seconds, milliseconds = re.search(rf"(\d+)\.(\d+)\.(\d+)\.\d+ I {words}", log).groups()
        return 60 * int(minutes) + int(seconds) + int(milliseconds) / 1000

    # Printing is slow, so the timed run prints nothing, and another gives the first vectors.
    log = run_on(passages, "none").stderr
    vectors = np.array(json.loads(run_on(passages[:4], "array").stdout))
    return seconds_at("llama_perf_context_print") - seconds_at("batch_decode"), vectors


def run_onnx(
    model: Path, tokenizer_path: Path, passages: list[str], threads: int, batch: int
) -> tuple[float, np.ndarray]:
    """Sorted by length, so that batches have little padding, and pooled by the mean."""
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options)
    tokenizer = Tokenizer.from_file(str(tokenizer_path))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokens = [tokenizer.encode(passage).ids for passage in passages]
    order, vectors = np.argsort([len(row) for row in tokens]), {}
    start = time.perf_counter()
    for first in range(0, len(order), batch):
        chosen = order[first : first + batch]
        longest = len(tokens[chosen[-1]])
        ids = np.array([tokens[index] + [0] * (longest - len(tokens[index])) for index in chosen])
        mask = (np.arange(longest) < np.array([[len(tokens[index])] for index in chosen])).astype(np.int64)
        states = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        vectors |= {index: states[row, : len(tokens[index])].mean(0) for row, index in enumerate(chosen)}
    return time.perf_counter() - start, np.array([vectors[index] for index in range(len(passages))])


def compare(model: Path, args: argparse.Namespace, scratch: Path) -> None:
    others = {
        peer: functools.partial(run_peer, peer, model, threads=args.threads, scratch=scratch)
        for peer in args.peer
    }
    for batch in args.onnx_batch if args.onnx else []:
        others[f"ONNX Runtime, batches of {batch}"] = functools.partial(
            run_onnx, args.onnx, args.tokenizer, threads=args.threads, batch=batch
        )
    passages, seconds, tokens = make_passages(args.passages), defaultdict(list), 0
    for part in range(args.parts):
        some = passages[part :: args.parts]
        elapsed, expected, count = run_bramble(model, some, args.threads, scratch)
        seconds["Bramble"].append(elapsed)
        tokens += count
        for name, run_other in others.items():
            elapsed, vectors = run_other(passages=some)
            assert cosines(vectors, expected[: len(vectors)]).min() > 0.99, f"{name} computes something else"
            seconds[name].append(elapsed)
    print(f"{model.name}: {len(passages)} passages, {tokens} tokens")
    for name, parts in seconds.items():
        ratios = np.array(parts) / seconds["Bramble"]
        ratio = f"{sum(parts) / sum(seconds['Bramble']):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"
        print(f"  {sum(parts):6.2f} s  {ratio}  {name}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--peer", action="append", default=[])
    parser.add_argument("--onnx", type=Path)
    parser.add_argument("--onnx-batch", type=int, nargs="+", default=[8])
    parser.add_argument("--tokenizer", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--passages", type=int, default=1000)
    parser.add_argument("--parts", type=int, default=4)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for model in args.models:
            compare(model, args, Path(scratch))


if __name__ == "__main__":
    main()
