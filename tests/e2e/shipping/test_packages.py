"""The two packages and the arm64 image."""

import shutil

import pytest

from support.containers import BUILD_DEADLINE, Server, container, docker, inspect, run
from support.paths import BUILD_DIR, ROOT

from .hosts import reply

SERVE = ("serve", "--host", "0.0.0.0", "--model", "/models/tiny.gguf", "--nthreads", "1")


@pytest.mark.parametrize("arch", ["amd64", "arm64"])
def test_lintian_finds_no_error(package, arch):
    print(run("lintian", "--allow-root", "--fail-on", "error", package(arch)).stdout)


def test_the_package_installs_in_a_clean_debian_and_serves(base, package, models, expected):
    with container("--volume", f"{models}:/models:ro", base, "sleep", "infinity") as debian:
        debian.copy_in(package("amd64"), "/bramble.deb")
        debian.shell("apt-get update -qq; apt-get install -qq --no-install-recommends /bramble.deb")
        assert debian.shell("bramble --version").endswith(" kernels)")
        docker("exec", "--detach", "--user", "bramble", debian.name, "bramble", *SERVE)
        assert reply(Server(debian.ip).wait_ready()) == expected


def test_the_image_with_vulkan_computes_on_its_software_device(models):
    image = "localhost/bramble-test-gpu"
    run(ROOT / "scripts/image", "--gpu", "--built", BUILD_DIR, image, timeout=BUILD_DEADLINE)
    check = (
        "gpu",
        "--gpu",
        "0",
        "--model",
        "/models/tiny.gguf",
        "--prompt-tokens",
        "8",
        "--decode-tokens",
        "2",
    )
    report = run(
        "docker", "run", "--rm", f"--volume={models}:/models:ro", image, *check, timeout=BUILD_DEADLINE
    )
    assert "logits have the CPU's bits" in report.stdout


@pytest.mark.parametrize(
    ("source", "core", "kernels"), [("image", "a76", "neon-dot"), ("package", "a72", "neon")]
)
def test_the_arm64_program_answers_under_qemu(
    build, package, models, expected, tmp_path, source, core, kernels
):
    image = build("arm64")
    assert inspect(image, ".Architecture") == "arm64"
    assert int(inspect(image, ".Size")) < 150e6
    mounts = {shutil.which("qemu-aarch64-static"): "/qemu", models: "/models"}
    if source == "package":
        # The image's libraries are just those that the package depends on.
        run("dpkg-deb", "--extract", package("arm64"), tmp_path)
        mounts[tmp_path / "usr/bin/bramble"] = "/usr/bin/bramble"
    volumes = (f"--volume={here}:{there}:ro" for here, there in mounts.items())
    emulated = (*volumes, "--no-healthcheck", "--entrypoint=/qemu", image, "-cpu", f"cortex-{core}")

    assert f"({kernels} kernels)" in docker("run", "--rm", *emulated, "/usr/bin/bramble", "--version")
    assert docker("run", "--rm", *emulated, "/bin/sh", "-c", "echo $((6 * 7))") == "42"
    with container(*emulated, "/usr/bin/bramble", *SERVE) as arm:
        assert reply(Server(arm.ip).wait_ready()) == expected
