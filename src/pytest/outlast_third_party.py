"""Plugins that assume one process for the whole suite. Each is supported, or refused by name."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import sys
from typing import Any, Callable

import pytest

# Options, from addopts or the command line, that would duplicate the supervisor's work.
OVERRIDES = {
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "looponfail": False,
    "force_reruns": None,
    "maxfail": 0,
    "lf": False,
    "stepwise": False,
    "stepwise_skip": False,
    "stepwise_reset": False,
    "usepdb": False,
    "trace": False,
    "color": "no",
}

NO_VERDICTS = "would give no verdicts. To list tests, use outlast's own --collect-only"
SPLITS = "would split each file, and not the suite. Use outlast's --shard I/N"
PER_WORKER = "would apply to each worker, and not to the run."

# By the name of the option, or of the ini key.
REFUSED = {
    "collectonly": f"--collect-only {NO_VERDICTS}",
    "setupplan": f"--setup-plan {NO_VERDICTS}",
    "setuponly": f"--setup-only {NO_VERDICTS}",
    "showfixtures": f"--fixtures {NO_VERDICTS}",
    "show_fixtures_per_test": f"--fixtures-per-test {NO_VERDICTS}",
    "markers": f"--markers {NO_VERDICTS}",
    "cacheshow": f"--cache-show {NO_VERDICTS}",
    "help": f"--help {NO_VERDICTS}",
    "splits": f"pytest-split's --splits {SPLITS}",
    "test-group-count": f"pytest-test-groups' --test-group-count {SPLITS}",
    "store_durations": f"pytest-split's --store-durations {PER_WORKER} Use outlast's --durations",
    "session_timeout": f"pytest-timeout's --session-timeout {PER_WORKER} Use stop.time_budget",
    "max_warnings": f"--max-warnings {PER_WORKER} Use -W error, or -o max_warnings= to turn it off",
}
INI_KEYS = {"session_timeout", "max_warnings"}


def _ini(config: pytest.Config, name: str) -> Any:
    with contextlib.suppress(ValueError):  # no plugin defines this key
        return config.getini(name)
    return None


def override_options(config: pytest.Config) -> list[str]:
    """Returns the arguments that do the same for plain pytest."""
    arguments = ["--numprocesses=0"] if getattr(config.option, "numprocesses", None) else []
    for option, value in OVERRIDES.items():
        if hasattr(config.option, option):
            setattr(config.option, option, value)
    # Only if already set: even at 0, pytest-rerunfailures wraps every test and slows it.
    if getattr(config.option, "reruns", None) or _ini(config, "reruns"):
        config.option.reruns = 0
        arguments.append("--reruns=0")
    # pytest empties this folder when it starts, while other workers use it.
    if getattr(config.option, "basetemp", None):
        os.makedirs(config.option.basetemp, exist_ok=True)
        config.option.basetemp = os.path.join(config.option.basetemp, str(os.getpid()))
    return arguments


def refuse_options(config: pytest.Config) -> None:
    for name, reason in REFUSED.items():
        value = getattr(config.option, name, None)
        value = _ini(config, name) if value is None and name in INI_KEYS else value
        # A limit of zero warnings works, because each worker can check it alone.
        if value and value != "0":
            raise pytest.UsageError(reason)


def seed_arguments(config: pytest.Config, seed: int) -> list[str]:
    """pytest-randomly would choose a different seed in each process."""
    is_random = getattr(config.option, "randomly_seed", None) == "default"
    return [f"--randomly-seed={seed}"] if is_random else []


def _is_ordered(item: pytest.Item) -> bool:
    if not hasattr(item.config.option, "order_scope"):
        return False
    prefix = getattr(item.config.option, "order_marker_prefix", None)
    return any(
        m.name == "order" or prefix and m.name.startswith(prefix) for m in item.iter_markers()
    )


def unsupported_order_message(items: list[pytest.Item]) -> str | None:
    """For a run of several files: the error if pytest-order would reorder tests across files."""
    for item in items:
        if _is_ordered(item) and item.config.option.order_scope in (None, "session"):
            return (
                f"pytest-order would move {item.nodeid} among the tests of other files, and outlast"
                " runs each file in a process of its own. Give `-- --order-scope=module` to order"
                " tests within each file, or run the files one after another"
            )
    return None


def has_dependency_mark(item: pytest.Item) -> bool:
    return "pytest_dependency" in sys.modules and bool(item.get_closest_marker("dependency"))


def are_linked(items: list[pytest.Item]) -> bool:
    """Whether the tests are marked as depending on each other, and so must share one process."""
    return any(has_dependency_mark(item) or _is_ordered(item) for item in items)


def watch_dependencies(on_unknown: Callable[[pytest.Item, str, str], None]) -> None:
    """pytest-dependency skips a test whose dependency has not run in this process. `on_unknown` is
    then called with the test, the dependency's name and its scope."""
    manager = getattr(sys.modules.get("pytest_dependency"), "DependencyManager", None)
    if not manager:
        return
    check = manager.checkDepend

    def check_and_notify(self: Any, names: list[str], item: pytest.Item) -> None:
        try:
            check(self, names, item)
        except pytest.skip.Exception:
            known = [self.results[name] for name in names if name in self.results]
            if all(status.isSuccess() for status in known):
                on_unknown(item, next(n for n in names if n not in self.results), self.scope)
            raise

    manager.checkDepend = check_and_notify


def signal_of_forked(report: Any) -> str | None:
    """The signal that killed the child in which pytest-forked ran a test, if any."""
    found = report.when == "???" and re.search(r"CRASHED with signal (\d+)", str(report.longrepr))
    if not found or found[1] == "0":
        return None
    names = {number.value: number.name for number in signal.Signals}
    return names.get(int(found[1]), "SIG" + found[1])
