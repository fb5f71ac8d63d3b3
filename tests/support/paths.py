"""Where the tests find the checkout, the programs and their data."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD_DIR = ROOT / os.environ.get("BRAMBLE_BUILD_DIR", "build")
ARM_BUILD_DIR = ROOT / os.environ.get("BRAMBLE_ARM_BUILD_DIR", "build-arm64")
REFERENCE_DIR = ROOT / "tests" / "reference"
SHARED_DATA = (ROOT / (os.environ.get("BRAMBLE_TEST_DATA") or "../shared/data")).resolve()
DOWNLOADS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bramble-tests"
