"""A process in bad surroundings: closed descriptors, readers that stop, and threads that never return."""

import contextlib
import os
import re
import select
import signal

import pytest

from support.api_client import call, connect, endless_body, receive, send, wait_for_load
from support.cluster_client import NOTICE, answer, wait_for_workers
from support.faults import WAIT_FOR_ANY_THREAD, compute_thread, halt
from support.programs import free_port, wait_until
from support.terminal import STYLE

CTRL_S, CTRL_Q = b"\x13", b"\x11"
FLOOD = 4000  # requests whose lines are more than a pipe and the log's queue hold together


def start(programs, redirection, *args):
    """Starts bramble as a shell does, and does not wait."""
    return programs.start("-c", f'exec "$@" {redirection}', "sh", programs.path(), *args, program="/bin/sh")


def start_service(programs, redirection, *args):
    port = free_port()
    process = start(programs, redirection, *args, "--port", port, "--nthreads", 1)
    process.host, process.port = "127.0.0.1", port
    return process


class Reader:
    """A pipe or a terminal, at `path`, which takes nothing between `stop` and `read_until`."""

    def __init__(self, kind, folder):
        self._is_terminal = kind == "terminal"
        if self._is_terminal:
            self._outer, self._inner = os.openpty()
            self.path = os.ttyname(self._inner)
        else:
            self.path = folder / "pipe"
            os.mkfifo(self.path)
            self._outer, self._inner = (os.open(self.path, os.O_RDWR | os.O_NONBLOCK) for _ in range(2))
        self._bytes = b""

    def stop(self):
        if self._is_terminal:
            os.write(self._outer, CTRL_S)
            wait_until(lambda: not select.select([], [self._inner], [], 0)[1], "the terminal to stop")
        else:
            with contextlib.suppress(BlockingIOError):
                while True:
                    os.write(self._inner, b"\n" * select.PIPE_BUF)

    def read_until(self, wanted):
        """Returns all text so far."""

        def text():
            while select.select([self._outer], [], [], 0.02)[0]:
                self._bytes += os.read(self._outer, 65536)
            plain = STYLE.sub("", self._bytes.decode(errors="replace"))
            return wanted in plain and plain

        if self._is_terminal:
            os.write(self._outer, CTRL_Q)
        return wait_until(text, repr(wanted), NOTICE)

    def close(self):
        os.close(self._outer)
        os.close(self._inner)


@pytest.fixture(params=["pipe", "terminal"])
def reader(request, tmp_path):
    with contextlib.closing(Reader(request.param, tmp_path)) as made:
        yield made


@pytest.fixture(scope="module")
def right_answer(module_programs, tiny_model):
    return answer(module_programs.serve("--model", tiny_model, "--nthreads", 1))


@pytest.mark.parametrize("closed", [">&- 2>&-", "<&- >&- 2>&-"])
def test_closed_standard_descriptors_go_to_no_socket_or_file(programs, tiny_model, right_answer, closed):
    worker = start_service(programs, closed, "worker")
    server = start_service(programs, closed, "serve", "--model", tiny_model, "--workers", worker.address)
    wait_until(server.health, "the root to listen")
    for process in (worker, server):
        for descriptor in range(0 if "<" in closed else 1, 3):
            assert os.readlink(f"/proc/{process.pid}/fd/{descriptor}") == "/dev/null"
    wait_for_workers(server, worker.address)
    assert answer(server) == right_answer


def test_a_result_for_a_closed_stdout_is_an_error(programs):
    process = start(programs, ">&-", "keygen")
    assert process.wait() == 1 and "cannot write to stdout" in process.stderr


def flood(server):
    """Each request logs a line with its number."""
    with contextlib.closing(connect(server)) as connection:
        connection.timeout = NOTICE
        for number in range(FLOOD):
            connection.request("GET", f"/line-{number}-{'x' * 80}")
            assert receive(connection).status == 404


def dropped_lines(server):
    metrics = call(server, "GET", "/metrics").body.decode()
    return int(re.search(r"^bramble_log_lines_dropped_total (\d+)$", metrics, re.MULTILINE)[1])


def numbers_in(log):
    return [int(number) for number in re.findall(r"/line-(\d+)-", log)]


def test_log_lines_that_nobody_reads_are_dropped_and_counted(programs, tiny_model, reader):
    server = start_service(programs, f"2>{reader.path}", "serve", "--model", tiny_model)
    reader.read_until(": ready")
    reader.stop()
    flood(server)
    dropped = dropped_lines(server)
    assert 0 < dropped < FLOOD
    reader.read_until(f"warning: dropped {dropped} log lines")
    call(server, "GET", "/afterwards")
    before, after = reader.read_until("/afterwards").split("warning: dropped")
    assert numbers_in(before) == list(range(FLOOD - dropped)) and numbers_in(after) == []


def test_a_log_that_is_read_has_every_line_in_order(programs, tiny_model):
    server = programs.serve("--model", tiny_model, "--nthreads", 1)
    flood(server)
    assert server.stop() == 0
    assert numbers_in(server.stderr) == list(range(FLOOD))
    assert server.stderr.endswith("info: stopping\n")


def test_a_cluster_works_and_stops_while_nobody_reads_its_output(programs, tiny_model, right_answer, reader):
    reader.stop()
    unread = f">{reader.path} 2>&1"
    worker = start_service(programs, unread, "worker")
    ranks = ("--workers", worker.address, "--local-workers", 1, "--worker-wait", 60)
    server = start_service(programs, unread, "serve", "--model", tiny_model, *ranks, "--log-level", "debug")
    server.wait_ready(2 * NOTICE)
    assert [node["state"] for node in call(server, "GET", "/cluster").json["nodes"]] == ["active"] * 3
    assert answer(server) == right_answer
    assert (server.stop(), worker.stop()) == (0, 0)


def test_a_service_that_fails_ends_though_nobody_reads_why(programs, reader):
    reader.stop()
    assert start_service(programs, f"2>{reader.path}", "serve", "--model", "absent.gguf").wait(NOTICE) == 1


def test_another_command_keeps_its_error_for_the_reader(programs, reader):
    reader.stop()
    command = ("plan", "--model", "absent.gguf")
    patient, interrupted = (start(programs, f"2>{reader.path}", *command) for _ in range(2))
    # By the time that a service has given up on its reader, these would have too.
    start_service(programs, f"2>{reader.path}", "serve", "--model", "absent.gguf").wait(NOTICE)
    assert interrupted.stop() != 0
    assert patient.returncode is None
    assert "absent.gguf" in reader.read_until("bramble: error: ")
    assert patient.wait() == 1


@contextlib.contextmanager
def frozen(process, thread):
    """Stops one thread for good, as a debugger does. Gives a function that says whether it has been ended."""
    halt(thread)
    try:
        yield lambda: os.waitpid(thread, WAIT_FOR_ANY_THREAD | os.WNOHANG)[0] == thread
    except BaseException:
        process.send_signal(signal.SIGKILL)
        os.waitpid(thread, WAIT_FOR_ANY_THREAD)  # or the process could never be waited for
        raise


@pytest.mark.parametrize("role", ["serve", "worker"])
def test_a_signal_ends_a_process_whose_compute_thread_is_stuck(programs, tiny_model, role):
    workers = [programs.worker("--drain-time", 0.5)] if role == "worker" else []
    flags = ("--nthreads", 1, "--max-seq-len", 32768, "--drain-time", 0.5)
    server = programs.serve("--model", tiny_model, *flags, *(f"--workers={each.address}" for each in workers))
    process = workers[0] if workers else server
    answer(server, prompt="x" * 2000)  # so that the thread that computes is the busiest
    # Between decoded tokens the thread might be frozen with a lock, which no hung disk would do.
    client = send(server, endless_body() | {"messages": [{"role": "user", "content": "y" * 30000}]})
    wait_for_load(server, 1, 0)
    with frozen(process, compute_thread(process)) as has_ended:
        process.send_signal(signal.SIGTERM)
        wait_until(has_ended, "the process to end", NOTICE)
    assert process.wait() == 1
    assert process.stderr.endswith("stuck 5.5 s after the signal; ending without it\n")
    if role == "serve":
        assert "shutting down" in receive(client).error["message"]
