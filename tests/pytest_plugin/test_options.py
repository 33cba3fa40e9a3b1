"""The options, the environment, and what is refused before any test runs."""

import json
import sys

import pytest
from conftest import PYTEST, RECORD, REPLAY, SEMULA

ONE_CALL = "import llm\ndef test_it(): llm.ask('one')"
USAGE_ERROR = 4


def test_without_a_store_the_plugin_does_nothing(project):
    project.write(
        "test_it.py",
        """
        import os, sys, pytest
        @pytest.mark.semula_allow_misses
        def test_untouched():
            assert os.environ["OPENAI_API_KEY"] == "vendor-key" and "SEMULA_URL" not in os.environ
            assert sorted(name for name in sys.modules if "semula" in name) == ["pytest_semula", "pytest_semula.plugin"]
        def test_fixture(semula): pass
        """,
    )
    project.write("pytest.ini", "[pytest]\nsemula_store = recordings")
    run = project.pytest("--strict-markers", "--semula-store=").expect(1)
    assert run.outcomes == {"test_untouched": "passed", "test_fixture": "error"}
    assert "needs a store: add --semula-store=DIR" in run.texts["test_fixture"]
    assert not run.section("semula")
    assert "--semula-record" in project.pytest("--help").expect(0).output


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--semula-record"], "--semula-record needs a store"),
        (["--semula-store=missing"], "To make the store, add --semula-record."),
        (["--semula-store=missing", "--semula-record"], "needs something to answer"),
        (RECORD, "needs something to answer"),
        (["--semula-store=bad"], "broken.json"),
        ([*REPLAY, "--semula-args=--mode record"], "Take --mode out"),
        ([*REPLAY, "--semula-args=--rerecord"], "--rerecord needs"),
        ([*REPLAY, "--semula-args=--samples 0"], "invalid value '0' for '--samples"),
        ([*REPLAY, "--semula-args=--record-through embeddings"], "took that word for its command"),
        ([*REPLAY, "--semula-args=--report 'open"], "No closing quotation"),
        ([*REPLAY, "--semula-args=--unused prune", "-k", "it"], "needs the whole suite"),
    ],
)
def test_a_usage_error_comes_before_any_of_the_users_code(project, arguments, said):
    project.add_empty_store()
    project.write("bad/semula.json", (project.directory / "recordings/semula.json").read_text())
    project.write("bad/entries/broken.json", "{")
    project.write("conftest.py", "open('imported', 'w')")
    run = project.pytest(*arguments, SEMULA_ANSWERER_COMMAND=None).expect(USAGE_ERROR)
    assert said in run.output and "Traceback" not in run.output
    assert not (project.directory / "imported").exists()
    assert project.processes() == [] and list(project.scratch.iterdir()) == []


def test_a_plugin_that_is_loaded_too_late_says_so(project):
    project.write("pytest.ini", "[pytest]\nsemula_store = recordings")
    project.write("conftest.py", "pytest_plugins = ['pytest_semula.plugin']")
    assert "-p semula" in project.pytest(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1").expect(USAGE_ERROR).output


def test_the_ini_files_paths_start_beside_it_and_replay_writes_nothing(project):
    project.write("tests/test_it.py", ONE_CALL)
    project.write("semula.env", f"SEMULA_ANSWERER_COMMAND='{project.answerer}'")
    project.write(
        "pytest.ini",
        """
        [pytest]
        pythonpath = .
        semula_store = recordings
        semula_record_args = --env-file semula.env
        """,
    )
    how = {"within": "tests", "SEMULA_ANSWERER_COMMAND": None}
    project.pytest("--semula-record", "--semula-args=--report report.json", **how).expect(0)
    report = json.loads((project.directory / "tests/report.json").read_text())
    assert report["complete"] and report["used"] == [entry.stem for entry in project.entries()]

    (project.directory / "semula.env").unlink()
    before = {path: path.stat().st_mtime_ns for path in project.directory.rglob("*")}
    project.pytest("-p", "no:cacheprovider", PYTHONDONTWRITEBYTECODE="1", **how).expect(0)
    assert {path: path.stat().st_mtime_ns for path in project.directory.rglob("*")} == before


def test_unused_recordings_fail_the_session_and_are_pruned_only_after_a_pass(project):
    project.write("test_it.py", ONE_CALL + "; llm.ask('two')")
    project.pytest(*RECORD).expect(0)
    project.write("test_it.py", ONE_CALL + "; assert False")
    project.pytest(*REPLAY, "--semula-args=--unused prune").expect(1)
    assert len(project.entries()) == 2
    project.write("test_it.py", ONE_CALL)
    run = project.pytest(*REPLAY, "--semula-args=--unused fail").expect(1)
    assert "1 passed, 1 error" in run.output and "1 recording went unused" in run.section("semula")
    project.pytest(*REPLAY, "--semula-args=--unused prune").expect(0)
    assert len(project.entries()) == 1


def test_a_partial_run_deletes_no_recording(project):
    project.write("conftest.py", "")
    project.write("a/test_a.py", ONE_CALL)
    project.write("b/test_b.py", "import llm\ndef test_b(): llm.ask('other')")
    project.write("pytest.ini", "[pytest]\nsemula_store = recordings")
    project.pytest("--semula-record").expect(0)
    partial = [(["--ignore=b"], "."), (["--ignore-glob=*_b.py"], "."), (["a/test_a.py"], "."), ([], "a")]
    for arguments, within in partial:
        refused = project.pytest("--semula-args=--unused prune", *arguments, within=within).expect(USAGE_ERROR)
        assert "needs the whole suite" in refused.output

    project.write("pytest.ini", "[pytest]\nsemula_store = recordings\nsemula_args = --unused prune")
    project.pytest("--semula-record", "a/test_a.py::test_it").expect(0)
    assert len(project.entries()) == 2
    project.write("b/test_b.py", "")
    project.pytest().expect(0)
    assert len(project.entries()) == 1


def test_no_test_sees_the_vendor_and_the_environment_is_restored(project, closed_url):
    project.write("bin/semula", "#!/bin/sh\nexit 9")
    (project.directory / "bin/semula").chmod(0o755)
    put_back = f"os.environ['OPENAI_BASE_URL'] = {closed_url!r}"
    project.write(
        "dotenv_plugin.py",
        f"""
        import os, pytest
        @pytest.hookimpl(tryfirst=True)
        def pytest_load_initial_conftests(): {put_back}
        """,
    )
    project.write("conftest.py", f"import llm, os\n{put_back}")
    project.write(
        "test_it.py",
        f"""
        import llm, os
        at_import = os.environ["OPENAI_BASE_URL"]
        {put_back}
        def test_it(semula):
            assert at_import == os.environ["OPENAI_BASE_URL"] == os.environ["ANTHROPIC_BASE_URL"] == semula.base_url
            assert not [name for name, value in os.environ.items() if value.startswith("vendor-")]
            assert "SEMULA_ANSWERER_COMMAND" not in os.environ
            llm.ask("one")
        """,
    )
    project.write(
        "main.py",
        f"""
        import os, pytest
        before = dict(os.environ)
        assert pytest.main({[*RECORD, "-p", "dotenv_plugin"]}) == 0
        assert {{name: value for name, value in os.environ.items() if "PYTEST_VERSION" not in name}} == before
        """,
    )
    project.run([sys.executable, "main.py"], PATH=str(project.directory / "bin"), http_proxy=closed_url).expect(0)
    assert project.processes() == [] and list(project.scratch.iterdir()) == []


def test_a_nested_pytest_uses_its_own_store_or_else_the_tests_scope(project):
    project.add_empty_store()
    project.write("inner.py", "import llm\ndef test_inner(): llm.swallow('inner')")
    project.write(
        "test_it.py",
        f"""
        import os, subprocess
        def inner(*arguments):
            return subprocess.run([{PYTEST!r}, "inner.py", *arguments], env=os.environ | {{"PYTEST_ADDOPTS": ""}})
        def test_own_store(): assert inner("--semula-store=recordings").returncode == 1
        def test_no_store(): assert inner().returncode == 0
        """,
    )
    run = project.run([SEMULA, "run", "--recordings=outer", "--", PYTEST, *REPLAY, "-n1"]).expect(1)
    assert run.outcomes == {"test_own_store": "passed", "test_no_store": "failure"}
    assert run.texts["test_no_store"].startswith('A call has no recording: "inner"')
    assert project.prompts() == []
