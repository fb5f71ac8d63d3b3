#!/usr/bin/env python3
"""Estimates the Arm kernels' cycles for 32 multiply-adds, without an Arm machine.

One call of a kernel runs under qemu, and llvm-mca times the instructions that it executed. llvm-mca assumes
that every load hits the first cache and every branch is predicted, so real figures are higher.

Needs qemu-user, g++-aarch64-linux-gnu and llvm-19, and the Arm build that `scripts/test arm` makes.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# LLVM 19 times cortex-a76 as a Cortex-A57; the Neoverse N1 is the A76's server twin, and the N2 the A710's.
CORES = {
    "a72": ("neon", "cortex-a72"),
    "a76": ("neon_dot", "neoverse-n1"),
    "a710": ("neon_dot", "neoverse-n2"),
    "a710-i8mm": ("neon_i8mm", "neoverse-n2"),
}
# Numbered as in GGUF.
TYPES = {"f16": 1, "q4_0": 2, "q4_1": 3, "q5_0": 6, "q5_1": 7, "q8_0": 8, "q2_k": 10, "q3_k": 11, "q4_k": 12}
TYPES |= {"q5_k": 13, "q6_k": 14, "iq3_xxs": 18, "iq3_s": 21, "iq2_s": 22, "iq4_xs": 23, "mxfp4": 39}
KERNELS = TYPES | {"attention": -1, "attention-q8": -2, "delta-net": -3}
STRIP_ROWS = 32
HEAD_SIZE = 128
GROUP = 4  # query heads that share a KV head
MOST_QUERIES = 24

# No kernel's loops branch on its data, so zeros will do.
DRIVER = """
#include <cstdlib>
#include "engine/kernels/kernel_set.h"
using namespace bramble;
std::byte strip[1 << 20];
InputBlock blocks[1 << 10];
float values[1 << 15], out[1 << 15];
int main(int, char** arguments) {
  const size_t count = atoi(arguments[1]), length = atoi(arguments[2]);
  const int kernel = atoi(arguments[3]);
  const InputBlock* block_rows[1 << 10];
  const float* value_rows[1 << 10];
  static AttentionQuery queries[1 << 10];
  static DeltaToken steps[1 << 10];
  for (size_t t = 0; t < count; ++t) {
    block_rows[t] = blocks, value_rows[t] = values;
    queries[t] = {values, length, out}, steps[t] = {values, values, 1, 1};
  }
  const auto type = static_cast<WeightType>(kernel);
  const KvHead cache{strip, strip, HEAD_SIZE, length, kernel == -1 ? KvType::f16 : KvType::q8, values};
  asm volatile("yield" ::: "memory");
  if (kernel == -3) SET.delta_rule(values, length, steps, count, out);
  else if (kernel < 0) SET.attend(cache, queries, count);
  else if (layout_of(type).bits != 0) MULTIPLY(type, strip, length, block_rows, count, out);
  else SET.multiply_floats(type, strip, length, value_rows, count, out);
  asm volatile("yield" ::: "memory");
}
"""


def output_of(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def disassemble(program: Path) -> dict[int, str]:
    listing = output_of(
        "llvm-objdump-19", "-d", "--mattr=+dotprod,+i8mm,+fullfp16", "--no-show-raw-insn", program
    )
    instructions = {}
    for address, text in re.findall(r"^ +([0-9a-f]+):\s+(.*)$", listing, re.MULTILINE):
        # llvm-mca follows no branch, and would charge 100 cycles for a call.
        text = re.sub(r"0x[0-9a-f]+ <.*", ".", text)
        text = re.sub(r"^bl(r?)\t", r"b\1\t", text)
        instructions[int(address, 16)] = "br x30" if text == "ret" else text
    return instructions


def trace(program: Path, instructions: dict[int, str], *arguments: int) -> list[str]:
    """What the program executes between its two `yield` instructions."""
    usage = subprocess.run(["qemu-aarch64", "-h"], capture_output=True, text=True, check=False).stdout
    step = "-one-insn-per-tb" if "-one-insn-per-tb" in usage else "-singlestep"
    logging = ["-d", "exec,nochain", "-D", "/dev/stdout"]
    log = output_of("qemu-aarch64", "-cpu", "max", step, *logging, program, *map(str, arguments))
    executed = [instructions.get(int(pc, 16), "") for pc in re.findall(r"\[\w+/(\w+)/", log)]
    start = executed.index("yield") + 1
    return executed[start : executed.index("yield", start)]


def estimate(executed: list[str], model: str, products: int) -> str:
    """For 32 products: simulated cycles, instructions, and accesses of vectors on the stack."""
    target = ["-mtriple=aarch64", f"-mcpu={model}"]
    views = ["-iterations=1", "-instruction-info=0", "-resource-pressure=0"]
    report = output_of("llvm-mca-19", *target, *views, stdin="\n".join(executed))
    summary = dict(re.findall(r"^(.+): +([\d.]+)$", report, re.MULTILINE))
    stack = sum(bool(re.search(r"\tq\d+, .*\[sp", instruction)) for instruction in executed)
    totals = [float(summary["Total Cycles"]), len(executed), stack]
    return "".join(f"{32 * total / products:13.2f}" for total in totals)


def work_of(kernel: str, tokens: int) -> tuple[int, int, int]:
    """The driver's count and length, which keep the trace short, and the multiply-adds in them."""
    if kernel == "delta-net":
        return tokens, HEAD_SIZE, 4 * tokens * HEAD_SIZE * STRIP_ROWS
    if kernel.startswith("attention"):
        queries, positions = min(GROUP * tokens, MOST_QUERIES), 256
        return queries, positions, 2 * queries * positions * HEAD_SIZE
    columns = 2048 if tokens <= 4 else 512
    return tokens, columns, tokens * columns * STRIP_ROWS


def build_driver(program: Path, name: str, objects: list[Path]) -> None:
    kernels = "neon_kernels" if name == "neon" else "neon_dot_kernels"
    multiply = "neon_i8mm_multiply" if name == "neon_i8mm" else "SET.multiply_quantized"
    flags = ["-std=c++20", "-O2", "-static", f"-I{ROOT}"]
    flags += [f"-DSET={kernels}", f"-DMULTIPLY={multiply}", f"-DHEAD_SIZE={HEAD_SIZE}"]
    output_of("aarch64-linux-gnu-g++", *flags, "-o", program, *objects, "-xc++", "-", stdin=DRIVER)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("build", type=Path, help="the Arm build's folder")
    parser.add_argument("--cores", nargs="+", choices=CORES, default=list(CORES))
    parser.add_argument("--kernels", nargs="+", choices=KERNELS, default=list(KERNELS))
    parser.add_argument("--tokens", nargs="+", type=int, default=[1, 4, 48])
    options = parser.parse_args()
    objects = list(options.build.rglob("neon*.cpp.o"))
    if not objects:
        parser.error(f"{options.build} holds no Arm kernels; run `scripts/test arm` first")

    titles = "".join(f"{title:>13}" for title in ("cycles", "instructions", "stack"))
    print(f"{'core':10}{'kernel':13}tokens{titles}")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "driver"
        for core in options.cores:
            name, model = CORES[core]
            build_driver(program, name, objects)
            instructions = disassemble(program)
            for kernel in options.kernels:
                for tokens in options.tokens:
                    count, length, products = work_of(kernel, tokens)
                    executed = trace(program, instructions, count, length, KERNELS[kernel])
                    print(f"{core:10}{kernel:13}{tokens:6}{estimate(executed, model, products)}", flush=True)


if __name__ == "__main__":
    main()
