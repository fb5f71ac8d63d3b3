"""Mesa's lavapipe, a GPU made of software, as the only device that a program sees."""

import os
import platform
from pathlib import Path

import pytest

from support.paths import BUILD_DIR
from support.programs import Process

DEADLINE = 600.0  # seconds; the first start compiles every shader with LLVM


def lavapipe() -> dict[str, object]:
    """An environment. The validation layers report on stdout. $VK_DRIVER_FILES may name another driver."""
    drivers = Path("/usr/share/vulkan/icd.d")
    found = [*drivers.glob(f"lvp_icd.{platform.machine()}.json"), *drivers.glob("lvp_icd.json")]
    if not found:
        pytest.skip("lavapipe is not installed; it is in Debian's mesa-vulkan-drivers")
    return {
        "VK_DRIVER_FILES": os.environ.get("VK_DRIVER_FILES", found[0]),
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
        "MESA_SHADER_CACHE_DIR": BUILD_DIR / "shader-cache",
    }


def assert_valid(process: Process) -> None:
    """For one that is still running, which shows that the layers are there."""
    assert "libVkLayer_khronos_validation" in Path(f"/proc/{process.pid}/maps").read_text()
    assert "Validation" not in process.output, process.describe()


class FaultyVulkan:
    """Steers tests/faulty-vulkan/loader.cpp, which lists the faults."""

    def __init__(self, folder: Path):
        self._folder = folder
        self.env = lavapipe() | {"LD_LIBRARY_PATH": BUILD_DIR / "faulty-vulkan", "FAULTY_VULKAN": folder}

    def cause(self, *faults: str) -> None:
        for fault in faults:
            (self._folder / fault).touch()

    @property
    def submissions(self) -> int:
        return (self._folder / "submissions").stat().st_size
