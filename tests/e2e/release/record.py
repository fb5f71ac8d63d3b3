"""Records a release's samples, from a build of that commit with its test tools:

    .venv/bin/python tests/e2e/release/record.py BUILD_FOLDER [PYTEST_OPTION...]

It needs Chromium, and writes a new samples/COMMIT, where COMMIT is that of the build's sources. The steps
run under pytest, for the tests' fixtures. First add cases for whatever is new in the release.
"""

import os
import re
import subprocess
import sys
from pathlib import Path


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    here, build = Path(__file__).resolve().parent, Path(sys.argv[1]).resolve()
    sources = re.search(r"^CMAKE_HOME_DIRECTORY:\w+=(.*)", (build / "CMakeCache.txt").read_text(), re.M)[1]
    describe = ("git", "-C", sources, "describe", "--always", "--dirty", "--abbrev=7", "--exclude=*")
    commit = subprocess.check_output(describe, text=True).strip()
    if commit.endswith("-dirty"):
        sys.exit(f"{sources} has changes that are not committed")
    env = {"BRAMBLE_BUILD_DIR": str(build), "RELEASE_SOURCES": sources, "RELEASE_COMMIT": commit}
    steps = (here / "record_steps.py", "-o", "python_functions=record_*", *sys.argv[2:])
    return subprocess.call([sys.executable, "-m", "pytest", *steps], env=os.environ | env)


if __name__ == "__main__":
    sys.exit(main())
