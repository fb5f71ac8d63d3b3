"""Times the first token of a long prompt: cold on two nodes, and from the disk after a restart on others.

    PYTHONPATH=tests .venv/bin/python tests/bench/restart.py --model MODEL [FLAGS OF serve]

Run nothing else meanwhile.
"""

import os
import random
import sys
import tempfile
import time
from pathlib import Path

from support.api_client import connect, receive
from support.programs import Process, Programs

PROMPT = random.Random(0).choices(range(256), k=8000)


def first_token(server: Process) -> tuple[float, dict]:
    connection, start = connect(server), time.perf_counter()
    body = f'{{"prompt": {PROMPT}, "max_tokens": 1, "temperature": 0, "logprobs": 5}}'
    connection.request("POST", "/v1/completions", body)
    connection.sock.settimeout(3600)
    answer = receive(connection).json
    return time.perf_counter() - start, answer


def drop_from_page_cache(paths: list[Path]) -> None:
    for path in paths:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Programs(Path(folder)) as programs:
        flags = [*sys.argv[1:], "--nthreads", 1, "--cache-dir", folder, "--prefix-cache-disk-size", "8gb"]
        server = programs.serve(*flags, "--local-workers", 1, cwd=Path.cwd())
        cold, expected = first_token(server)
        server.stop()
        files = list(Path(folder).glob("prefixes/v1/*"))
        print(f"cold: {cold:.1f} s; {sum(path.stat().st_size for path in files) / 1e6:.0f} MB on the disk")
        for nodes in (["--local-workers", 1, "--split", "layers"], ["--local-workers", 2], []):
            server = programs.serve(*flags, *nodes, cwd=Path.cwd())
            drop_from_page_cache(files)
            warm, answer = first_token(server)
            assert answer["choices"] == expected["choices"]
            cached = answer["timings"]["cache_n"]
            print(f"{nodes}: {warm:.2f} s with {cached} cached, {cold / warm:.0f} times sooner")
            server.stop()


if __name__ == "__main__":
    main()
