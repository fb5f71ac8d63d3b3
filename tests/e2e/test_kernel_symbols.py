"""Code built with wider instruction flags must share nothing that the linker could pick for baseline code."""

import subprocess

import pytest

from support.paths import ARM_BUILD_DIR, BUILD_DIR


@pytest.mark.parametrize(
    "build", [BUILD_DIR, pytest.param(ARM_BUILD_DIR, marks=pytest.mark.full)], ids=["host", "arm"]
)
def test_kernel_sets_export_no_code(build):
    if not build.is_dir():
        pytest.skip(f"{build.name} is not built")
    objects = [path for path in build.glob("**/engine/kernels/sets/*.o") if path.name != "scalar.cpp.o"]
    assert len(objects) >= 2
    for path in objects:
        listing = subprocess.run(
            ["nm", "--extern-only", "--defined-only", path], capture_output=True, text=True, check=True
        ).stdout
        assert "_kernels" in listing
        assert [line for line in listing.splitlines() if line.split()[1] in "TW"] == [], path.name
