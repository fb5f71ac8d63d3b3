"""A node on a Raspberry Pi whose supply sags, described by the files that its kernel would show."""

import contextlib
import os

import pytest

from support.cluster_client import NOTICE
from support.programs import wait_until

WARNING = "too little power"


def show_once(alarm, value):
    """Waits until something reads the file, which gives `value` that one time and 0 after it."""

    def opened():
        with contextlib.suppress(OSError):
            return os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)

    pipe, link, calm = (alarm.with_name(name) for name in ("pipe", "link", "calm"))
    os.mkfifo(pipe)
    calm.write_text("0\n")
    link.symlink_to(pipe.name)
    link.replace(alarm)
    descriptor = wait_until(opened, "the alarm to be read", NOTICE)
    calm.replace(alarm)
    os.write(descriptor, value)
    os.close(descriptor)
    pipe.unlink()


@pytest.mark.skipif(os.geteuid() != 0, reason="making a mount namespace needs root")
def test_a_moment_of_low_voltage_is_remembered(programs, tiny_model, tmp_path):
    sensor = tmp_path / "hwmon" / "hwmon1"
    sensor.mkdir(parents=True)
    (sensor / "name").write_text("rpi_volt\n")
    alarm = sensor / "in0_lcrit_alarm"
    alarm.write_text("0\n")
    as_pi = ("--mount", "sh", "-c", f'mount --bind {tmp_path} /sys/class && exec "$@"', "sh", programs.path())
    worker = programs.worker()
    flags = ("--model", tiny_model, "--port", 0, "--nthreads", 1, "--workers", worker.address)
    server = programs.start(*as_pi, "serve", *flags, program="/usr/bin/unshare")
    server.wait_listening()
    server.wait_ready()
    assert WARNING not in server.stderr

    show_once(alarm, b"1\n")
    show_once(alarm, b"0\n")
    worker.stop()  # so that the root plans again
    server.wait_for_output(WARNING, NOTICE)
