"""Sessions that end badly."""

import os
import signal

import pytest
from conftest import PYTEST, RECORD, REPLAY, wait_until


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_what_was_recorded_stays_and_nothing_runs_on(project, ending):
    project.write(
        "test_it.py",
        """
        import llm, pytest
        @pytest.fixture
        def calls_in_teardown():
            yield
            llm.ask("teardown")
        def test_kept(): llm.ask("kept")
        def test_hangs(calls_in_teardown): llm.ask("Hang")
        """,
    )
    process = project.start([PYTEST, *RECORD])
    wait_until(lambda: "Hang" in project.notes.read_text())
    os.killpg(process.pid, ending)
    run = project.finish(process)
    wait_until(lambda: not project.processes())
    if ending == signal.SIGINT:
        assert "2 recorded" in run.expect(2).section("semula")
        assert "Traceback" not in run.output and "ERROR" not in run.output
    assert len(project.entries()) == (2 if ending == signal.SIGINT else 1)


def test_a_server_that_died_fails_every_later_test(project):
    project.add_empty_store()
    project.write(
        "test_it.py",
        """
        import os, pathlib, select, signal
        def children(pid):
            return [int(child) for child in pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
        def test_before(): pass
        def test_kills():
            [run] = children(os.getpid())
            [server] = [pid for pid in children(run) if "--as-server" in open(f"/proc/{pid}/cmdline").read()]
            handle = os.pidfd_open(server)
            signal.pidfd_send_signal(handle, signal.SIGKILL)
            select.select([handle], [], [])
        def test_after(): pass
        """,
    )
    run = project.pytest(*REPLAY).expect(1)
    assert run.outcomes["test_before"] == "passed"
    assert run.outcomes["test_after"].startswith("failure")
    assert "server does not answer" in run.texts["test_after"]


def test_a_worker_that_replaces_a_crashed_one_has_a_clean_scope(project):
    project.add_empty_store()
    project.write(
        "test_it.py",
        """
        import llm, os
        def test_crashes():
            llm.swallow("before the crash")
            os._exit(1)
        def test_innocent(): pass
        def test_misses(): llm.swallow("after the crash")
        """,
    )
    run = project.pytest(*REPLAY, "-n1").expect(1)
    assert run.outcomes["test_innocent"] == "passed"
    assert run.texts["test_misses"].startswith('A call has no recording: "after the crash"')
    assert run.section("ERRORS").partition("In no test's scope")[2].count("A call has no recording") == 1


def test_the_cost_is_told_when_pytest_gives_up_early(project):
    project.write("conftest.py", "import llm\nllm.ask('one')\nraise ValueError")
    assert "The answerer took 1 call" in project.pytest(*RECORD).expect(4).output
