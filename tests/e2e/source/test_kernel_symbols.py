"""Code built with wider instruction flags must share nothing that the linker could pick for baseline code."""

import subprocess

from support.paths import BUILD_DIR


def test_kernel_sets_export_no_code():
    objects = [path for path in BUILD_DIR.glob("**/engine/kernels/sets/*.o") if path.name != "scalar.cpp.o"]
    assert len(objects) >= 2
    for path in objects:
        listing = subprocess.run(
            ["nm", "--extern-only", "--defined-only", path], capture_output=True, text=True, check=True
        ).stdout
        assert "_kernels" in listing or "_multiply" in listing
        assert [line for line in listing.splitlines() if line.split()[1] in "TW"] == [], path.name
