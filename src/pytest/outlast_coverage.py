"""pytest-cov across workers. Each worker keeps its own data. A final process combines the data,
writes the reports and checks --cov-fail-under."""

from __future__ import annotations

import contextlib
import os
import tempfile
from pathlib import Path
from typing import Any

import pytest
from outlast_plugin import Plugin


def plugin_of(config: pytest.Config) -> Any:
    """Returns pytest-cov's plugin, if it is measuring."""
    plugin = config.pluginmanager.get_plugin("_cov")
    return plugin if getattr(plugin, "cov_controller", None) else None


def use_own_data_file(folder: Path) -> None:
    """Call this before pytest starts, because pytest-cov erases the data file at startup."""
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["COVERAGE_FILE"] = os.path.join(tempfile.mkdtemp(dir=folder), "data")


def turn_reports_off(config: pytest.Config) -> None:
    if plugin := plugin_of(config):
        plugin.options.cov_report, plugin.options.cov_fail_under = {}, None


def save(config: pytest.Config) -> None:
    """Called after each test, because the next test may kill the process. The public `save` is not
    used, because it searches the sources for unused files each time."""
    if plugin := plugin_of(config):
        with contextlib.suppress(AttributeError):
            plugin.cov_controller.cov._collector.flush_data()


class CoverageTotal(Plugin):
    """Runs no test. Sends pytest-cov's table as `log`, and a `message` if coverage is too low."""

    _plugin: Any = None

    def adjust_config(self, config: pytest.Config) -> None:
        self.outputs.redirect(config, self.request["report_files"])

    @pytest.hookimpl(tryfirst=True, specname="pytest_collection")
    def pytest_collect_nothing(self) -> bool:
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._plugin = plugin_of(session.config)
        data = self._plugin.cov_controller.cov.get_data()
        for path in self.shared_folder.glob("coverage/*/data*"):
            part = type(data)(str(path))
            with contextlib.suppress(Exception):  # the worker was killed while creating the file
                part.read()
                data.update(part)
        return True

    def on_pytest_exit(self, status: int) -> None:
        self.outputs.discard()
        if not self._plugin:
            return
        limit, total = self._plugin.options.cov_fail_under, self._plugin.cov_total
        problem = {}
        if status == pytest.ExitCode.TESTS_FAILED and limit and total is not None and total < limit:
            problem["message"] = f"coverage of {total:.2f}% is less than --cov-fail-under={limit:g}"
        self.send_collected(log=self._plugin.cov_report.getvalue(), **problem)
