"""The fuzz targets accept their seeds, and survive them cut short and what fuzzing has found."""

import pytest

from fuzz.seeds import write_seeds

TARGETS = [
    "caches",
    "dllama",
    "gguf",
    "jinja",
    "llamafile",
    "manifest",
    "protocol",
    "reply",
    "request",
    "safetensors",
    "schema",
    "tokenizer",
]


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    write_seeds(folder)
    assert sorted(path.name for path in folder.iterdir()) == TARGETS
    return folder


def outcomes(programs, target: str, files: list) -> dict[str, str]:
    lines = programs.tool("fuzz", *files, env={"FUZZ_TARGET": target}).stdout.splitlines()
    assert len(lines) == len(files)
    return {file.name: line.split()[0] for file, line in zip(files, lines, strict=True)}


@pytest.mark.parametrize("target", TARGETS)
def test_a_target_accepts_its_seeds_and_survives_their_beginnings(programs, seeds, target, tmp_path):
    files = sorted((seeds / target).iterdir())
    assert outcomes(programs, target, files) == {file.name: "accepted" for file in files}
    for file in files:
        for eighths in range(8):
            (tmp_path / f"{file.name}-{eighths}").write_bytes(
                file.read_bytes()[: file.stat().st_size * eighths // 8]
            )
    cut = outcomes(programs, target, list(tmp_path.iterdir()))
    assert "refused" in cut.values()
