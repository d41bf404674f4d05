"""`outlast policy learn`."""

import json
import random

import campaign
import pytest

KEY, VALUE = "KeyError: 'old'", "ValueError: other"


def night(project, number, tests, **shared):
    """Each test is a state, a message that it failed with, or a dict of fields."""
    results = []
    for node, given in tests.items():
        fields = dict(given) if isinstance(given, dict) else {}
        is_state = given in ("passed", "skipped", "missed")
        fields.update({} if fields or is_state else {"message": given}, **shared)
        state = given if is_state else fields.pop("state", "failed")
        results.append((node, state, 1.79e9 + number * 86400, fields))
    return project.write_results(f"{number}.jsonl", *results)


def learned(project, *arguments):
    """The policy that is printed, as data. Mixed tables get strings as keys."""
    project.write("learned.lua", project.outlast("policy", "learn", *arguments).stdout)
    script = """
        local function plain(value)
          if type(value) ~= "table" then return value end
          local copy = require("outlast.core.json").object {}
          for key, each in pairs(value) do copy[tostring(key)] = plain(each) end
          return copy
        end
        print(require("outlast.core.json").encode(plain(dofile "learned.lua")))"""
    return json.loads(project.script(script).stdout)


def listed(project, source, which, *policies):
    flags = [word for name in policies or ["learned.lua"] for word in ("--policy", name)]
    return set(project.outlast("list", source, "--only", which, *flags).stdout.splitlines())


def targets(entry):
    named = set()
    for key, value in entry["tests"].items():
        named |= {value} if key.isdigit() else {f"{key}::{name}" for name in value.values()}
    return named


def test_it_takes_the_widest_target_that_has_no_other_test(project):
    tests = {f"a.py::Whole::test_{n}": KEY for n in range(3)}
    tests |= {"a.py::Whole::test_skips": "skipped", "a.py::Fine::test_0": "passed"}
    tests |= {f"b.py::{name}::test_0": VALUE for name in ("A", "B")}
    for name in "add", "mul", "sub", "div":
        tests |= {
            f"c.py::Ops::test_{name}_bf16": "OSError",
            f"c.py::Ops::test_{name}_f32": "passed",
        }
    tests |= {"d.py::T::test_p[1]": "OSError", "d.py::T::test_p[2]": "OSError"}
    tests |= {"d.py::T::test_q": "OSError", "d.py::T::test_may_pass": "missed"}
    source = night(project, 1, tests, architecture="gfx1250", hip="7.15")
    known = learned(project, source)["known"]
    assert known.pop("a.py::Whole") == {
        "reason": KEY,
        "cause": project.results(source)["a.py::Whole::test_0"]["cause_id"],
        "seen": "3 tests, in 3 of 3 results; last on 2026-09-22, gfx1250, HIP 7.15",
    }
    assert known.pop("b.py")["reason"] == VALUE
    [scattered] = known.values()
    assert targets(scattered) == {"c.py::Ops::*_bf16", "d.py::T::test_p", "d.py::T::test_q"}
    assert "1 test has no verdict" in project.outlast("policy", "learn", source).stderr


@pytest.mark.parametrize("seed", range(4))
def test_it_allows_every_failure_and_no_test_with_another_cause(project, seed):
    chance, tests = random.Random(seed), {}
    parts = ["a", "b", "bf16", "f32", "x*", "1", ""]
    for _ in range(600):
        name = "".join(chance.choice(parts) + chance.choice("__-. ") for _ in range(3))
        name = chance.choice([f"test_{name}", f"test_p[{name}]", f"t[{name}::][gloo]"])
        node = f"{chance.choice('ab')}.py::{chance.choice(['', 'C::', 'C::D::', 'E::'])}{name}"
        by_name = KEY if "bf16" in name or "::E::" in node else "passed"
        tests[node] = by_name if chance.random() < 0.97 else chance.choice(["passed", VALUE])
    assert "*" in str(learned(project, night(project, 1, tests)))
    for message in KEY, VALUE:
        source = night(project, 2, dict.fromkeys(tests, message))
        assert listed(project, source, "known") == {n for n in tests if tests[n] == message}


def test_the_campaigns_policy_is_short_true_and_the_same_in_any_order(project):
    runs = campaign.write_runs(project.path)
    project.outlast("merge", *runs, "--out", "all")
    assert len(learned(project, *runs)["known"]) < 150
    results = project.results("all")
    assert sum(r["state"] in ("failed", "error") for r in results.values()) == 1810
    assert listed(project, "all", "not-known") == listed(project, "all", "missed")
    backwards = project.outlast("policy", "learn", *reversed(runs)).stdout
    assert backwards == (project.path / "learned.lua").read_text()
    assert learned(project, *runs, *project.policy(backwards.partition("return")[2])) == {}


def test_a_source_with_a_part_of_a_file_names_only_its_tests(project):
    project.write_cases("test_a.py", "assert 0, 'x'", "assert 0, 'x'", "pass")
    exact = {"test_a.py::test_0", "test_a.py::test_1"}
    project.write("pytest.ini", "[pytest]\naddopts = -k 'not test_2'")
    project.run_once("test_a.py", expect=1)
    project.outlast("merge", "run", "--out", "merged")
    only_bad = night(project, 1, dict.fromkeys(exact, KEY))
    for source in "run", "merged", only_bad:
        assert [targets(e) for e in learned(project, source)["known"].values()] == [exact]


def test_a_flaky_family_is_one_entry_and_a_fixed_test_has_none(project):
    family = [f"a.py::Rng::test_{n}" for n in range(8)]
    sources = []
    for number in range(8):
        tests = dict.fromkeys([*family, "a.py::Other::test_0"], "passed")
        message = VALUE if number == 3 else KEY
        tests[family[number]] = dict(state="passed", flaky=True, attempts=2, message=message)
        tests["a.py::Other::test_fixed"] = "OSError" if number < 5 else "passed"
        tests["a.py::Other::test_random"] = "TypeError" if number in (1, 4, 6) else "passed"
        tests |= {"a.py::Other::test_gone": "OSError"} if number < 7 else {}
        sources.append(night(project, number, tests))
    known = learned(project, *sources)["known"]
    assert {name: entry["flaky"] for name, entry in known.items()} == {
        "a.py::Rng": True,
        "a.py::Other::test_random": True,
    }
    assert len(known["a.py::Rng"]["cause"]) == 2 and "in 8 of 64" in known["a.py::Rng"]["seen"]


def test_wedges_are_excluded_and_slow_tests_get_time(project):
    tests = {
        "a.py::T::test_wedges": dict(state="timedout", signature="wedge", quarantined=True),
        "a.py::T::test_loses": dict(quarantined=True, message=KEY),
        "a.py::T::test_host": dict(state="missed", reason="host-lost"),
        "a.py::T::test_skips": "skipped",
        "a.py::Slow::test_0": dict(state="passed", duration=200),
        "a.py::Slow::test_1": dict(state="passed", duration=290),
        "a.py::test_quick": dict(state="passed", duration=140),
    }
    policy = learned(project, night(project, 1, tests))
    reasons = {name[14:]: reason.partition(",")[0] for name, reason in policy["exclude"].items()}
    assert reasons == {"wedges": "wedged", "loses": "lost its GPU", "host": "crashed the host"}
    assert {name: each["at_least"] for name, each in policy["deadlines"].items()} == {
        "a.py::Slow": 900
    }
    assert "known" not in policy

    present = project.write("present.lua", (project.path / "learned.lua").read_text())
    assert learned(project, "1.jsonl", "--policy", present) == {}
    tests = dict.fromkeys(tests, dict(state="passed", duration=1))
    tests["a.py::T::test_host"] = dict(state="missed", reason="excluded")
    assert learned(project, night(project, 2, tests), "--policy", present) == {
        "exclude": {"a.py::T::test_wedges": False, "a.py::T::test_loses": False},
        "deadlines": {"a.py::Slow": False},
    }


def test_given_a_policy_it_prints_only_the_changes(project):
    tests = {f"a.py::Partly::test_{n}": KEY for n in range(3)}
    tests |= {"a.py::test_fixed": KEY, "a.py::test_same": KEY, "a.py::test_changes": KEY}
    tests |= {"a.py::test_new": "passed", "a.py::Wide::test_0": KEY, "a.py::Wide::test_1": "passed"}
    cause = project.results(night(project, 1, tests))["a.py::test_same"]["cause_id"]
    present = project.policy(
        f"""(function(old) return {{ known = {{
            ["a.py::Partly"] = {{ reason = "mine", link = "http://x/1", cause = "{cause}" }},
            ["a.py::test_fixed"] = old, ["a.py::test_same"] = old, ["a.py::test_changes"] = old,
            ["a.py::test_gone"] = old, ["elsewhere.py::test_0"] = old, ["a.py::Wide"] = "anything",
        }} }} end) {{ reason = "old", cause = "{cause}" }}"""
    )
    tests |= {"a.py::Partly::test_0": "passed", "a.py::test_fixed": "passed"}
    tests |= {"a.py::test_changes": VALUE, "a.py::test_new": "OSError"}
    source = night(project, 2, tests)
    known = learned(project, source, *present)["known"]
    partly = known.pop("a.py::Partly")
    assert (partly["reason"], partly["link"]) == ("mine", "http://x/1")
    assert targets(partly) == {"a.py::Partly::test_1", "a.py::Partly::test_2"}
    assert {name: entry and entry["reason"] for name, entry in known.items()} == {
        "a.py::test_fixed": False,
        "a.py::test_gone": False,
        "a.py::test_changes": VALUE,
        "a.py::test_new": "OSError",
    }
    assert listed(project, source, "not-known", "policy.lua", "learned.lua") == set()


def test_ids_and_messages_stay_strings(project):
    nasty = '"]] \\ \' --[[ \u202e \u00e9 ", os.exit(3), "'
    tests = {f"a.py::test[{nasty}\n{n}]": f"OSError: {nasty}" for n in (1, 2)}
    source = night(project, 1, tests | {"a.py::test[0]": "passed"}, architecture="x\nerror()")
    [entry] = learned(project, source)["known"].values()
    assert targets(entry) == set(tests) and (project.path / "learned.lua").read_text().isascii()
    assert listed(project, source, "not-known") == set()


def test_runs_of_two_architectures_are_refused(project):
    tests = {"a.py::test_0": KEY}
    sources = [night(project, n, tests, architecture=f"gfx{n}") for n in (942, 950)]
    assert "gfx942, gfx950" in project.outlast("policy", "learn", *sources, expect=2).stderr
    assert learned(project, *sources, "--across-architectures")["known"]


@pytest.mark.parametrize("command", [["history"], ["compare", "a=1.jsonl", "b=1.jsonl"]])
def test_history_and_compare_warn_of_an_entry_with_no_test(project, command):
    source = night(project, 1, {"a.py::test_0": "passed"})
    policy = project.policy("{ known = { ['a.py::test_0'] = 'x', ['a.py::test_1'] = 'y' } }")
    said = project.outlast(*command, *[source][len(command) - 1 :], *policy).stderr
    assert "1 `known` entry matches no test (nothing matches by prefix): a.py::test_1" in said
