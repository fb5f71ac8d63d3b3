#!/usr/bin/env python3
"""Estimates the Arm kernels' cycles per block (32 weights times one token) without an Arm machine.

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
# LLVM 19 times cortex-a76 as a Cortex-A57; the Neoverse N1 is the A76's server twin.
MODELS = {"neon_dot": "neoverse-n1", "neon": "cortex-a72"}
TYPES = {"f16": 1, "q4_0": 2, "q8_0": 8, "q4_k": 12, "q5_k": 13, "q6_k": 14}  # numbered as in GGUF
STRIP_ROWS = 32
BLOCK_SIZE = 32

# No kernel branches on its data, so zeros will do.
DRIVER = """
#include <cstdlib>
#include "engine/kernels/kernel_set.h"
using namespace bramble;
std::byte strip[1 << 20];
InputBlock blocks[1 << 10];
float values[1 << 15], out[1 << 15];
int main(int, char** arguments) {
  const size_t tokens = atoi(arguments[1]), columns = atoi(arguments[2]);
  const InputBlock* block_rows[1 << 10];
  const float* value_rows[1 << 10];
  for (size_t t = 0; t < tokens; ++t) block_rows[t] = blocks, value_rows[t] = values;
  const auto type = static_cast<WeightType>(atoi(arguments[3]));
  asm volatile("yield" ::: "memory");
  if (layout_of(type).bits != 0) SET.multiply_quantized(type, strip, columns, block_rows, tokens, out);
  else SET.multiply_floats(type, strip, columns, value_rows, tokens, out);
  asm volatile("yield" ::: "memory");
}
"""


def output_of(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def disassemble(program: Path) -> dict[int, str]:
    listing = output_of("llvm-objdump-19", "-d", "--no-show-raw-insn", program)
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
    log = output_of("qemu-aarch64", "-cpu", "cortex-a76", step, *logging, program, *map(str, arguments))
    executed = [instructions.get(int(pc, 16), "") for pc in re.findall(r"\[\w+/(\w+)/", log)]
    start = executed.index("yield") + 1
    return executed[start : executed.index("yield", start)]


def estimate(executed: list[str], model: str, blocks: int) -> str:
    """Per block: simulated cycles, instructions, and stack accesses."""
    target = ["-mtriple=aarch64", f"-mcpu={model}"]
    views = ["-iterations=1", "-instruction-info=0", "-resource-pressure=0"]
    report = output_of("llvm-mca-19", *target, *views, stdin="\n".join(executed))
    summary = dict(re.findall(r"^(.+): +([\d.]+)$", report, re.MULTILINE))
    stack = sum("[sp" in instruction for instruction in executed)
    totals = [float(summary["Total Cycles"]), len(executed), stack]
    return "".join(f"{total / blocks:13.2f}" for total in totals)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("build", type=Path, help="the Arm build's folder")
    parser.add_argument("--sets", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--types", nargs="+", choices=TYPES, default=list(TYPES))
    parser.add_argument("--tokens", nargs="+", type=int, default=[1, 4, 64])
    options = parser.parse_args()

    titles = ["cycles", "instructions", "stack"]
    print(f"{'set':9}{'type':7}tokens" + "".join(f"{title:>13}" for title in titles))
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "driver"
        for name in options.sets:
            kernels = next(options.build.rglob(f"{name}.cpp.o"), None)
            if kernels is None:
                parser.error(f"{options.build} holds no {name}.cpp.o; run `scripts/test arm` first")
            flags = ["-std=c++20", "-O2", "-static", f"-I{ROOT}", f"-DSET={name}_kernels"]
            output_of("aarch64-linux-gnu-g++", *flags, "-o", program, kernels, "-xc++", "-", stdin=DRIVER)
            instructions = disassemble(program)
            for weight_type in options.types:
                for tokens in options.tokens:
                    columns = 2048 if tokens <= 4 else 512  # keeps the trace short
                    executed = trace(program, instructions, tokens, columns, TYPES[weight_type])
                    figures = estimate(executed, MODELS[name], STRIP_ROWS * tokens * columns // BLOCK_SIZE)
                    print(f"{name:9}{weight_type:7}{tokens:6}{figures}", flush=True)


if __name__ == "__main__":
    main()
