"""What every pytest run loads: the options, the marker and the fixture. The rest is imported only with a store."""

from __future__ import annotations

import os

import pytest

from . import Semula

ALLOW_MISSES = "semula_allow_misses"
# Tells xdist's workers of their controller's server. They load conftest.py before xdist can tell them anything.
WORKER_VARIABLE = "PYTEST_SEMULA_WORKER"
ADDRESS = pytest.StashKey[Semula]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("semula", "recorded LLM calls")
    group.addoption("--semula-store", metavar="DIR", help="Replay LLM calls from DIR, and fail a test on a miss")
    group.addoption("--semula-record", action="store_true", help="Record the calls that the store lacks")
    group.addoption("--semula-args", metavar="ARGS", help="More options for `semula run`: --semula-args='--samples 3'")
    parser.addini("semula_store", "The default of --semula-store, relative to this file")
    parser.addini("semula_args", "Options for `semula run`, such as --samples", type="args")
    parser.addini("semula_record_args", "Options for `semula run` under --semula-record only", type="args")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    options = early_config.known_args_namespace
    if options.help or options.version:
        return
    # Taken out, so that a pytest which a test starts does not pass for a worker.
    from_controller = os.environ.pop(WORKER_VARIABLE, None)
    if from_controller:
        from .session import join

        join(early_config, from_controller)
    elif _has_store(early_config, options.semula_store):
        from .session import begin

        begin(early_config)
    elif options.semula_record or options.semula_args:
        flag = "--semula-record" if options.semula_record else "--semula-args"
        raise pytest.UsageError(f"{flag} needs a store: add --semula-store=DIR, or set the ini option semula_store.")


@pytest.hookimpl(specname="pytest_load_initial_conftests")
def pytest_after_environment_plugins(early_config: pytest.Config) -> None:
    """Plugins such as pytest-env run first too, and may have put a vendor's address back."""
    watcher = early_config.pluginmanager.get_plugin("semula-watcher")
    if watcher:
        watcher.environment.apply()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{ALLOW_MISSES}: a call with no recording does not fail this test by itself")
    if _has_store(config, config.option.semula_store) and ADDRESS not in config.stash and not config.option.help:
        raise pytest.UsageError(
            "The semula plugin was loaded too late to point clients at the recordings. "
            "Load it with `-p semula`, not from a conftest.py."
        )


@pytest.fixture(scope="session")
def semula(pytestconfig: pytest.Config) -> Semula:
    """The `base_url` and `api_key` for a client that does not read them from the environment."""
    if ADDRESS not in pytestconfig.stash:
        pytest.fail(
            "The fixture `semula` needs a store: add --semula-store=DIR, or set the ini option semula_store.",
            pytrace=False,
        )
    return pytestconfig.stash[ADDRESS]


def _has_store(config: pytest.Config, flag: str | None) -> bool:
    # An empty flag switches the ini option off.
    return bool(config.getini("semula_store") if flag is None else flag)
