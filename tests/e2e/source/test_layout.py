"""Includes run one way: server -> engine -> net, and in engine/ from later folders to earlier ones.

server/http/ includes nothing else of server/, so that it knows no API.
"""

import re
from pathlib import Path

import pytest

from support.paths import ROOT

ENGINE_FOLDERS = (
    "io",
    "cpu",
    "kernels",
    "gpu",
    "spec",
    "formats",
    "sources",
    "text",
    "model",
    "store",
    "cluster",
    "embed",
    "generate",
)
# A file may include from its own layer and those before it. "engine" is the files directly in engine/.
LAYERS = ("net", *(f"engine/{folder}" for folder in ENGINE_FOLDERS), "engine", "server/http", "server")
TOP_FOLDERS = ("net", "engine", "server")
INCLUDE = re.compile(r'^\s*#\s*include\s*(["<])([^">]+)', re.MULTILINE)


def layer_of(path: Path) -> str:
    in_engine_folder = path.parts[0] == "engine" and len(path.parts) > 2
    return "/".join(path.parts[: 2 if in_engine_folder or path.is_relative_to("server/http") else 1])


def sources(root: Path) -> list[Path]:
    files = (path for top in TOP_FOLDERS for path in (root / top).rglob("*"))
    return sorted(path.relative_to(root) for path in files if path.suffix in (".h", ".cpp"))


def violations(root: Path) -> list[str]:
    found = []
    for source in sources(root):
        layer = layer_of(source)
        if layer not in LAYERS:
            found.append(f"{source} is in no known layer")
            continue
        allowed = LAYERS[: LAYERS.index(layer) + 1]
        for bracket, name in INCLUDE.findall((root / source).read_text(encoding="utf-8")):
            target = Path(name)
            if bracket == "<" and not (root / target).is_file():
                continue  # the system's, which has a net/ too
            if ".." in target.parts or layer_of(target) not in allowed:
                found.append(f"{source} may not include {name}")
    return found


def write_tree(root: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def test_includes_run_one_way():
    assert violations(ROOT) == []
    assert {layer_of(source) for source in sources(ROOT)} == set(LAYERS)


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("net/link.cpp", '#include "engine/cpu/machine.h"'),
        ("engine/kernels/sets/neon.cpp", '#include "engine/formats/gguf/container.h"'),
        ("engine/generate/queue.h", '#  include "engine/engine.h"'),
        ("engine/engine.cpp", "#include <server/http.h>"),
        ("engine/cpu/pool.cpp", '#include "engine/cpu/../model/weights.h"'),
        ("engine/cpu/pool.cpp", '#include "pool.h"'),
        ("server/http/call.cpp", '#include "server/api/api_error.h"'),
        ("server/http/router.h", '#include "server/api/openai/routes.h"'),
        ("server/main.cpp", '#include "tests/fake.h"'),
        ("engine/util/strings.h", ""),
    ],
)
def test_a_wrong_include_is_found(tmp_path, source, line):
    (violation,) = violations(write_tree(tmp_path, {"server/http.h": "", source: f"// A file.\n{line}\n"}))
    assert violation.startswith(source)


def test_right_includes_pass(tmp_path):
    names = ("<net/if.h>", '"net/link.h"', '"engine/model/a.h"', '"engine/text/b.h"')
    text = "".join(f"#include {name}\n" for name in names)
    assert violations(write_tree(tmp_path, {"engine/model/a.cpp": text})) == []
