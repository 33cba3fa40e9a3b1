"""What fails a test, what fails the session, and what the reports say."""

import re
import shlex

import pytest
from conftest import RECORD, REPLAY, SEMULA


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_each_test_answers_for_its_own_calls(project, workers):
    project.add_empty_store()
    project.add_case("verdicts")
    run = project.pytest(*REPLAY, "--strict-markers", "--showlocals", workers).expect(1)
    assert len(run.outcomes) == 21
    assert run.outcomes == {name: name.split("_")[1] for name in run.outcomes}
    assert "ERROR semula" not in run.output
    assert project.prompts() == []

    texts = {name.split("_", 2)[2]: text for name, text in run.texts.items()}
    assert texts["raised"].startswith('A call has no recording: "raised"')
    assert 'ask("raised")' in texts["raised"] and "urllib/request.py" not in texts["raised"]
    assert "assert None == 'answer'" in texts["with_an_assertion"]
    assert 'no recording: "shared"' in texts["in_a_shared_fixture[2]"]
    assert 'no recording: "changed"' in texts["in_a_changed_world"]
    assert "Further calls that got no answer: 2." in texts["with_more_misses_than_are_listed"]
    assert texts["refused"].startswith("A call was refused: 400 invalid_request at n")
    assert "To record" not in texts["refused"]
    assert r"red \x1b[31m nul \x00 turned \u202e line\nFAILED" in texts["with_control_characters"]
    assert "ValueError: [semula's key]" in texts["showing_the_key"]
    assert not re.search(r"[\x00\x1b\u202e]|smla_\w{30}", run.output + project.junit.read_text(encoding="utf-8"))


def test_allowed_misses_leave_the_session_passed(project):
    project.add_empty_store()
    project.write(
        "test_it.py",
        """
        import llm, pytest
        pytestmark = pytest.mark.semula_allow_misses
        llm.swallow("import")
        @pytest.fixture(scope="module")
        def shared():
            llm.swallow("setup")
            yield
            llm.swallow("teardown")
        def test_it(shared): llm.swallow("call")
        """,
    )
    assert "4 calls had no recording" in project.pytest(*REPLAY).expect(0).section("semula")


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_a_miss_outside_any_test_fails_the_session_and_no_test(project, workers):
    project.add_empty_store()
    project.write(
        "conftest.py",
        """
        import llm
        llm.swallow("conftest")
        def pytest_sessionfinish(): llm.swallow("finish")
        """,
    )
    project.write(
        "test_it.py",
        """
        import llm, pytest
        llm.swallow("import")
        @pytest.fixture(scope="session")
        def shared():
            yield
            llm.swallow("teardown")
        def test_user(shared): pass
        def test_unscoped(): llm.swallow("unscoped", url=llm.URL.partition("/scopes/")[0])
        def test_last(): pass
        """,
    )
    run = project.pytest(*REPLAY, workers).expect(1)
    assert "3 passed, 1 error" in run.output
    for when, prompt in [
        ("Before the tests were collected", "conftest"),
        ("While test_it.py was imported", "import"),
        ("In the teardown of the fixture shared", "teardown"),
        ("After the last test", "finish"),
    ]:
        assert run.section("ERRORS").count(f'{when}:\nA call has no recording: "{prompt}"') == 1
    assert run.section("ERRORS").partition("In no test's scope")[2].count("A call has no recording") == 1


def test_the_printed_commands_work(project):
    project.add_empty_store()
    project.write("pytest.ini", "[pytest]\npythonpath = .")
    project.write(
        "conftest.py",
        """
        def pytest_addoption(parser): parser.addoption("--topic")
        """,
    )
    project.write(
        "my tests/test_it.py",
        """
        import llm, pytest
        class TestIt:
            @pytest.mark.parametrize("odd", ["it's $HOME `x`"])
            def test_it(self, odd, pytestconfig):
                assert llm.ask(pytestconfig.option.topic) != llm.ask(pytestconfig.option.topic)
        def test_other(): llm.ask("other")
        """,
    )
    options = ["--semula-store=../recordings", "--semula-args", "--samples 2 --unused prune", "."]
    missed = project.pytest(*options, "--topic", "red tea", within="my tests").expect(1)
    command = re.search("To record: (.*)", missed.output)[1]
    assert len(project.run(["sh", "-c", command], within="my tests").expect(0).outcomes) == 1
    assert project.prompts() == ["red tea", "red tea"]

    missed = project.pytest(*options, "--topic", "red tee", within="my tests").expect(1)
    review = re.search("To see what changed: semula (.*)", missed.section("semula"))[1]
    assert "red ⟦tee⟧" in project.run([SEMULA, *shlex.split(review)]).output
    assert "To record, run with --semula-record." in missed.section("semula")


def test_a_change_deep_in_a_long_prompt_is_shown(project):
    def ask(word):
        project.write("test_it.py", f"import llm\ndef test_it(): llm.ask('a ' * 300 + '{word}' + ' z' * 300)")

    ask("kindly")
    project.pytest("--semula-store=my recordings", "--semula-record").expect(0)
    ask("briefly")
    missed = project.pytest("--semula-store=my recordings").expect(1)
    assert re.search(r'recorded: "…(a ){20}kindly z .*…"\n +sent:     "…(a ){20}briefly z .*…"', missed.output)
    review = re.search("To see what changed: semula (.*)", missed.section("semula"))[1]
    assert "⟦briefly⟧" in project.run([SEMULA, *shlex.split(review)]).output


def test_a_recording_that_fails_fails_its_test(project):
    project.write(
        "test_it.py",
        """
        import llm, pytest
        @pytest.mark.semula_allow_misses
        def test_failed(): llm.swallow("Fail")
        def test_recorded(): llm.ask("one")
        def test_over_the_ceiling(): llm.swallow("two")
        """,
    )
    run = project.pytest(*RECORD, "--semula-args=--max-misses 2").expect(1)
    assert list(run.outcomes.values()) == ["failure", "passed", "failure"]
    assert "semula_answerer_failed" in run.texts["test_failed"]
    assert "semula_miss_ceiling" in run.texts["test_over_the_ceiling"]
    assert "ERROR semula" not in run.output


def test_samples_restart_with_each_test_and_workers_record_them_once(project):
    project.write(
        "test_it.py",
        """
        import llm, pytest
        @pytest.fixture(scope="session")
        def shared(): return llm.ask("same")
        @pytest.fixture
        def first(): return llm.ask("same")
        @pytest.mark.parametrize("turn", range(6))
        def test_it(shared, first, turn):
            second = llm.ask("same")
            assert shared == first != second
            assert llm.same_as_last_time(turn, [first, second])
        """,
    )
    project.pytest(*RECORD, "--semula-args=--samples 2", "-n2").expect(0)
    assert project.prompts() == ["same", "same"]
    project.pytest(*REPLAY, "--semula-args=--samples 2", "test_it.py::test_it[4]").expect(0)
