"""Run on an empty store. Each test's name begins with the outcome that it must have."""

import http.client
import os
import socket
import unittest

import pytest
from llm import KEY, ask, swallow


@pytest.fixture
def misses_in_setup():
    swallow("setup")


@pytest.fixture
def raises_in_setup():
    ask("setup")


@pytest.fixture
def misses_in_teardown():
    yield
    swallow("teardown")


@pytest.fixture(scope="module")
def shared_and_raises():
    ask("shared")


@pytest.fixture(scope="module")
def shared_and_misses():
    swallow("shared")


def test_failure_raised():
    ask("raised")


def test_failure_swallowed():
    swallow("swallowed")


def test_passed_after_a_miss():
    pass


def test_failure_with_an_assertion():
    assert swallow("asserted") == "answer"


def test_failure_in_setup(misses_in_setup):
    pass


def test_error_in_setup(raises_in_setup):
    pass


def test_error_in_teardown(misses_in_teardown):
    pass


def test_passed_after_a_teardown():
    pass


@pytest.mark.parametrize("turn", [1, 2])
def test_error_in_a_shared_fixture(shared_and_raises, turn):
    pass


@pytest.mark.semula_allow_misses
def test_failure_as_the_marker_is_not_the_shared_fixtures(shared_and_misses):
    pass


@pytest.mark.xfail
def test_failure_under_xfail():
    ask("xfail")


def test_failure_before_a_skip():
    swallow("skip")
    pytest.skip("no model")


@pytest.mark.xfail
@pytest.mark.semula_allow_misses
def test_skipped_as_an_allowed_xfail():
    ask("xfail")


@pytest.mark.semula_allow_misses
def test_passed_with_more_allowed_misses_than_are_listed():
    for number in range(22):
        swallow(f"allowed {number}")


def test_failure_with_more_misses_than_are_listed():
    for number in range(22):
        swallow(f"many {number}")


@pytest.mark.semula_allow_misses
def test_failure_refused():
    swallow("refused", n=0)


def test_failure_with_control_characters():
    swallow("red \x1b[31m nul \x00 turned \u202e line\nFAILED")


def test_failure_showing_the_key(semula):
    assert KEY not in repr(semula)
    print(KEY)
    raise ValueError(semula.api_key)


def test_failure_in_a_changed_world(monkeypatch, tmp_path):
    swallow("changed")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {"PYTEST_CURRENT_TEST": ""})
    monkeypatch.setattr(socket, "socket", None)
    monkeypatch.setattr(http.client, "HTTPConnection", None)


class TestCase(unittest.TestCase):
    def test_failure_in_unittest(self):
        swallow("unittest")
