"""Makes up a small pytest suite from a seed. Most of its parts are harmless, so that many suites
are green, or red for one reason alone."""

import random
import textwrap

# In the names of tests that look at what others have left in memory.
READS_STATE = "reads_state"

# In the message of a fixture that is wider than a test and fails in its teardown.
SHARED_TEARDOWN = "shared teardown"

HEAD = """\
import atexit, os, sys, threading, unittest, warnings
import pytest

STATE = set()

class Cycle:
    def __init__(self, held=None):
        self.me, self.held = self, held

class Noisy(Cycle):
    def __del__(self):
        raise ValueError("in a destructor")

class Deadly(Cycle):
    def __del__(self, abort=os.abort, finalizing=sys.is_finalizing):
        if finalizing():
            abort()
"""

GOOD_BODIES = [
    *["pass"] * 6,
    "pytest.skip('not here')",
    "pytest.xfail('not yet')",
    "pytest.importorskip('no_such_module')",
    "print('x'); sys.stdout.flush(); os.fsync(sys.stdout.fileno())",
    "sys.stderr.buffer.write(b'\\xff'); os.write(1, b'y')",
    "pytest.raises(OSError, input)",
    "os.setpgrp()",
    "os.chdir('/')",
    "warnings.warn('old', DeprecationWarning)",
    *["STATE.add('left')"] * 3,
]
BAD_BODIES = [
    "assert 1 == 2",
    "raise KeyError('k')",
    "pytest.fail('no', pytrace=False)",
    "sys.exit(0)",
    "return 1",
    "sys.stdin.read()",
    "atexit.register(os.abort)",
    "globals()['KEPT'] = Deadly()",
    "globals()['KEPT'] = Cycle(); atexit.register(os._exit, 3)",
    "t = threading.Thread(target=lambda: 1 / 0); t.start(); t.join()",
]
# When the garbage is collected, and so which test is charged, is chance. These come last.
GARBAGE = ["Cycle(open(__file__))", "Noisy()"]
STATE_BODIES = [
    "assert not STATE",
    "assert STATE",
    "assert not STATE or pytest.skip('dirty')",
    "STATE or pytest.skip('clean'); assert 0",
    "STATE or pytest.xfail('clean'); raise ValueError",
]
MARKS = [
    "skip",
    "skipif(True, reason='r')",
    "skipif('sys.maxsize < 0', reason='r')",
    "xfail",
    "xfail(strict=True)",
    "xfail(run=False)",
    "xfail(raises=KeyError)",
    "filterwarnings('error')",
    "timeout(100)",
    "slow",
    "flaky(reruns=1)",
]
PARAMETERS = [
    "[1, 2]",
    "['a b', 'x::y', '[0]', '\\xe9']",
    "[]",
    "[0, 0]",
    "{'f16', 'bf16', 'f32'}",
    "[('a', 1), ('b', 2)]",
    "list({('f16', 1), ('bf16', 1), ('i8', 2)})",
    "[Cycle(1), Cycle(2)]",
    "[1, pytest.param(2, marks=pytest.mark.xfail(strict=False)), pytest.param(3, id='three')]",
    "[1, pytest.param(2, marks=pytest.mark.skip)]",
]
HOOKS = [
    "def pytest_sessionfinish(session):\n    session.exitstatus = session.exitstatus or 1",
    "def pytest_sessionfinish(session):\n    print('done', session.testsfailed)",
    "def pytest_sessionfinish():\n    pytest.exit('a leak', returncode=3)",
    "def pytest_unconfigure():\n    raise RuntimeError('at the end')",
    "def pytest_terminal_summary(terminalreporter):\n"
    "    assert not terminalreporter.stats.get('xfailed')",
    "def pytest_collection_modifyitems(items):\n"
    "    items[:] = [i for i in items if '_1' not in i.name]",
    "def pytest_collection_modifyitems(items):\n"
    "    [i.add_marker(pytest.mark.skip) for i in items if i.get_closest_marker('slow')]",
    "def pytest_runtest_setup(item):\n    '_2' in item.name and pytest.skip('by a hook')",
    "def pytest_runtest_teardown(item):\n    item.session.testsfailed += '_2' in item.name",
    "def pytest_runtest_call(item):\n    item.session.shouldfail = '_3' in item.name and 'enough'",
    "@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport(item, call):\n"
    "    report = (yield).get_result()\n"
    "    if report.skipped and call.when == 'call' and not hasattr(report, 'wasxfail'):\n"
    "        report.outcome, report.longrepr = 'failed', 'skips are not allowed'",
    "@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport(item, call):\n"
    "    report = (yield).get_result()\n"
    "    if call.excinfo and call.excinfo.errisinstance(KeyError):\n"
    "        report.outcome, report.wasxfail = 'skipped', 'known'",
]
SETTINGS = [
    "filterwarnings = error",
    "xfail_strict = true",
    "empty_parameter_set_mark = xfail",
    "addopts = -p pytest_rerunfailures",
    "addopts = -p pytest_rerunfailures",
    "addopts = -m 'not slow'",
    "addopts = -k 'not _0'",
    "addopts = --runxfail",
    "addopts = --import-mode=importlib",
    "addopts = --doctest-modules",
]


def indented(text):
    return textwrap.indent(text, "    ")


class Suite:
    def __init__(self, seed):
        self._chance = random.Random(seed)
        self._risk = self._chance.choice([0, 0.05, 0.1, 0.2])
        self._count = 0
        self.files = {}
        shared, conftest = self._fixtures(["function", "module", "session"], 2)
        hooks = self._some(HOOKS, 0.45)
        if hooks and self._sometimes(0.3):
            self.files["helper_plugin.py"] = "import pytest\n" + hooks.pop() + "\n"
            hooks.append("pytest_plugins = ['helper_plugin']")
        self.files["conftest.py"] = "\n".join(
            ["import pytest\nSTATE = set()", conftest, *hooks, ""]
        )
        markers = "markers =\n    slow\n    timeout\n    flaky"
        self.files["pytest.ini"] = "\n".join(["[pytest]", markers, *self._some(SETTINGS, 0.6), ""])
        names = ["test_a.py", "test_b.py"][: self._chance.choice([1, 1, 2])]
        for name in names:
            self.files[name] = self._module(shared, is_last=name == names[-1])

    def _sometimes(self, rate):
        return self._chance.random() < rate

    def _some(self, choices, rate):
        return [self._chance.choice(choices)] if self._sometimes(rate) else []

    def _name(self, prefix):
        self._count += 1
        return f"{prefix}_{self._count}"

    def _fixtures(self, scopes, most):
        names, text = [], ""
        for _ in range(self._chance.randint(0, most)):
            names.append(self._name("fixture"))
            scope = self._chance.choice(scopes)
            options = [f"scope={scope!r}", *self._some(["autouse=True", "params=[1, 2]"], 0.4)]
            setup = self._some(["raise OSError('setup')", "pytest.skip('no device')"], self._risk)
            why = "teardown" if scope == "function" else SHARED_TEARDOWN
            checks = [f"raise OSError({why!r})"] + [f"assert not STATE, {why!r}"] * (
                why != "teardown"
            )
            body = [*setup, "yield", *self._some(checks, 2 * self._risk)]
            text += f"@pytest.fixture({', '.join(options)})\ndef {names[-1]}():\n"
            text += indented("\n".join(body)) + "\n"
        return names, text

    def _name_and_body(self):
        if self._sometimes(0.03 + self._risk):
            return self._name("test_" + READS_STATE), self._chance.choice(STATE_BODIES)
        bodies = BAD_BODIES if self._sometimes(self._risk) else GOOD_BODIES
        return self._name("test"), self._chance.choice(bodies)

    def _function(self, fixtures, first=()):
        name, body = self._name_and_body()
        arguments = [*first, *(name for name in fixtures if self._sometimes(0.4))]
        marks = self._some(MARKS, 0.3)
        if self._sometimes(0.2):
            marks.append(f"parametrize('x', {self._chance.choice(PARAMETERS)})")
            arguments.append("x")
            body += "; assert x not in (2, 'bf16', ('bf16', 1))" * self._sometimes(self._risk)
        elif self._sometimes(0.08):
            arguments.append("subtests")
            body = f"for n in 0, 1:\n    with subtests.test(n=n):\n        if n: {body}"
        elif "flaky(reruns=1)" in marks and READS_STATE not in name:
            arguments.append("request")
            body = "assert getattr(request.node, 'execution_count', 1) > 1"
        lines = [f"@pytest.mark.{mark}" for mark in marks]
        return "\n".join([*lines, f"def {name}({', '.join(arguments)}):", indented(body), ""])

    def _method(self):
        name, body = self._name_and_body()
        if self._sometimes(0.4):
            body = f"for n in 0, 1:\n    with self.subTest(n=n):\n        if n: {body}"
        marks = self._some(
            ["@unittest.skip('r')\n", "@unittest.expectedFailure\n"], 0.05 + self._risk
        )
        return "".join(marks) + f"def {name}(self):\n{indented(body)}\n"

    def _class(self, fixtures):
        count = self._chance.randint(1, 3)
        if self._sometimes(0.5):
            body = "".join(self._function(fixtures, ["self"]) for _ in range(count))
            return f"class {self._name('TestPlain')}:\n{indented(body)}"
        hooks = [
            "def setUp(self): raise OSError('setup')\n",
            "def tearDown(self): raise OSError('teardown')\n",
            "@classmethod\ndef setUpClass(cls): raise OSError('setup')\n",
            "@classmethod\ndef setUpClass(cls): raise unittest.SkipTest('no device')\n",
            f"@classmethod\ndef tearDownClass(cls): assert not STATE, {SHARED_TEARDOWN!r}\n",
        ]
        body = "".join(
            [*self._some(hooks, 2 * self._risk), *(self._method() for _ in range(count))]
        )
        return f"class {self._name('Case')}(unittest.TestCase):\n{indented(body)}"

    def _module(self, shared, is_last):
        whole = ["raise ImportError('broken')", "pytest.skip('no GPU', allow_module_level=True)"]
        own, fixtures = self._fixtures(["function", "class", "module"], 2)
        parts = [HEAD, *self._some(whole, 0.04), fixtures]
        if self._sometimes(0.2):
            parts.append(f"def {self._name('test')}(): STATE.add('left')\n")
            body = self._chance.choice(STATE_BODIES)
            parts.append(f"def {self._name('test_' + READS_STATE)}(): {body}\n")
        for _ in range(self._chance.randint(1, 5)):
            make = self._class if self._sometimes(0.3) else self._function
            parts.append(make(shared + own))
        if is_last:
            parts += [f"def test_garbage(): {body}\n" for body in self._some(GARBAGE, 0.1)]
        return "\n".join(parts)
