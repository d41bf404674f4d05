"""The stop rules' semantics, through `policy replay` on journals written here."""

import json

import pytest

ATTEMPTS = {
    "p": [{"state": "passed"}],
    "s": [{"state": "skipped"}],
    "f": [{"state": "failed", "message": "KeyError: 7"}],
    "t": [{"state": "timedout"}],
    "a": [{"state": "failed", "signal": "SIGABRT"}] * 3,
    "r": [{"state": "failed", "signal": "SIGABRT"}, {"state": "passed"}],  # recovers
    "m": [],  # missed
}


def replay(project, history, rules="{}", as_json=True):
    """`history` has a letter for each test, a space between files, and "|" at a stop."""
    project.run_folder.mkdir(exist_ok=True)
    run = {"directory": "/", "targets": [], "pytest_args": [], "select": []}
    launch = {"event": "launch", "number": 1, "time": 1000, "host": {}, "policies": []}
    launch["python"] = {"asked": "python", "path": "/bin/python"}
    records = [{"event": "run", "format": 1, "time": 1000, **run}, launch]
    for index, letter in enumerate(history):
        if letter == "|":
            records += [
                {"event": "stop", "rule": "x", "reason": "x"},
                {**launch, "time": 1000 + index},
            ]
        elif letter != " ":
            test = {"node": f"f{history.count(' ', 0, index)}.py::t{index}", "time": 1001 + index}
            attempts = ATTEMPTS[letter]
            for number, attempt in enumerate(attempts, 1):
                records.append({"event": "attempt", "number": number, **test, **attempt})
            state = attempts[-1]["state"] if attempts else "missed"
            records.append({"event": "result", "state": state, "attempts": len(attempts), **test})
    project.rewrite_journal(records)
    flags = [*project.policy(f"{{ stop = {rules} }}"), *["--json"] * as_json]
    output = project.outlast("policy", "replay", "run", *flags).stdout
    return json.loads(output) if as_json else output


def stopped_at(replayed):
    return int(replayed["stop"]["node"].split("::t")[1]) if "stop" in replayed else None


@pytest.mark.parametrize(
    "history, stop, longest",
    [
        ("aaaapaaaapaaaa", None, 4),  # in total is not adjacent, and retries do not add up
        ("paaaaaaap", 5, 7),
        ("aa aa a", 6, 5),  # across files
        ("arara", 4, 5),  # even when a retry passed
        ("aaaasaaaa", None, 4),  # a skip resets
        ("aaaafaaaa", None, 4),
        ("aamamaa", 6, 5),  # a missed test does neither
        ("aaa|aaa", 5, 6),  # the run's own stop was not this policy's
    ],
)
def test_adjacent(project, history, stop, longest):
    replayed = replay(project, history)
    assert stopped_at(replayed) == stop
    assert {r["name"]: r["longest"]["length"] for r in replayed["rules"]} == {
        "aborts": longest,
        "timeouts": 0,
    }


@pytest.mark.parametrize(
    "rule, history, stop",
    [
        ("stop.count(3, { signal = 'SIGABRT' })", "aprpfpap", 6),
        ("stop.count(2)", "psfpt", 4),
        ("stop.on { state = { 'timedout', 'error' } }", "pfatp", 3),
        ("stop.on { state = 'failed', suite = 'f1.py' }", "f tf", 3),
        ("stop.on { message = [[Error: \\d]] }", "atf", 2),
        ("stop.on(function(attempt) return attempt.number == 3 end)", "rra", 2),
        ("stop.time_budget(3)", "ppppp", 2),
        ("stop.free_disk '900T'", "ppp", None),
    ],
)
def test_other_rules(project, rule, history, stop):
    assert stopped_at(replay(project, history, f"{{ mine = {rule} }}")) == stop


def test_deferrals_are_listed_once_for_each_file(project):
    rules = "{ aborts = stop.adjacent(2, { signal = 'SIGABRT' }, { action = 'defer' }) }"
    replayed = replay(project, "aaaa pa paa", rules)
    assert [firing["node"] for firing in replayed["deferred"]] == ["f0.py::t1", "f2.py::t10"]
    assert stopped_at(replayed) is None


def test_the_answer_in_words(project):
    text = replay(project, "pttttpaa", as_json=False)
    assert "Would have stopped by timeouts (3 adjacent tests with state timedout) at test 4" in text
    assert "never fires\n  longest streak: 2, from f0.py::t6 to f0.py::t7" in text


def test_a_new_signature_is_matched_against_the_saved_output(project):
    project.write_cases("test_a.py", "assert 'RNG drift' == 0", "print('RNG', 'drifted'); 1 / 0")
    project.run_once("test_a.py", expect=1)
    policy = (
        "{ signatures = { rng = 'RNG drifted' }, stop = { r = stop.on { signature = 'rng' } } }"
    )
    done = project.outlast("policy", "replay", "run", *project.policy(policy), "--json")
    assert json.loads(done.stdout)["stop"]["node"] == "test_a.py::test_1"
