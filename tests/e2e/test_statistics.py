"""The statistics of experiments, against SciPy and by seeded simulation."""

import json

import numpy
import pytest
from scipy import stats

JUDGE = """
local json, judge = require "outlast.core.json", require "outlast.engine.trials.statistics"
local answers = {}
for index, case in ipairs(json.decode(io.read "a")) do answers[index] = %s end
print(json.encode(answers))
"""


@pytest.fixture
def ask(project):
    def ask(expression, cases):
        done = project.script(JUDGE % expression, input=json.dumps(cases))
        return json.loads(done.stdout)

    return ask


def sample(failures, trials):
    return {"failures": int(failures), "trials": int(trials)}


def stratum(baseline, arm):
    return {"baseline": sample(*baseline), "arm": sample(*arm)}


def simulate(seed, rates, trials, times):
    """Experiments in which rates[arm][test] are the true rates, each as its comparisons."""
    counts = numpy.random.default_rng(seed).binomial(trials, rates, (times, *numpy.shape(rates)))
    return [
        [[stratum((a, trials), (b, trials)) for a, b in zip(arms[0], arm)] for arm in arms[1:]]
        for arms in counts
    ]


def share_with(verdicts, judged):
    return numpy.mean([any(arm["verdict"] in verdicts for arm in arms) for arms in judged])


def test_intervals_are_clopper_and_pearsons(ask):
    counts = [(k, n) for n in (1, 2, 3, 20, 57) for k in range(n + 1)]
    counts += [(0, 200_000), (1, 200_000), (70_000, 200_000), (199_999, 200_000)]
    for (k, n), found in zip(counts, ask("judge.rate(case)", [sample(*c) for c in counts])):
        expected = stats.binomtest(k, n).proportion_ci(method="exact")
        assert [found["low"], found["high"]] == pytest.approx([100 * x for x in expected], abs=3e-6)


def test_one_test_is_judged_as_by_fisher(ask):
    tables = [
        (a, n, b, m) for n, m in [(3, 3), (9, 14)] for a in range(n + 1) for b in range(m + 1)
    ]
    tables += [(5, 50, 25, 50), (40_000, 100_000, 40_500, 100_000), (0, 5000, 7, 5000)]
    judged = ask("judge.compare(case)[1]", [[[stratum(t[:2], t[2:])]] for t in tables])
    for (a, n, b, m), found in zip(tables, judged):
        table = [[b, m - b], [a, n - a]]
        fewer, more = (stats.fisher_exact(table, side)[1] for side in ("less", "greater"))
        p = min(1, 2 * min(fewer, more))
        assert found["p_value"] == pytest.approx(p, abs=3e-6)
        assert found["p_value"] > 0
        assert found["verdict"] == (
            "inconclusive" if p > 0.05 else "better" if fewer < more else "worse"
        )


def test_several_tests_are_judged_by_the_sum_of_their_hypergeometrics(ask):
    random = numpy.random.default_rng(1)
    cases, expected = [], []
    for tests in 2, 5, 30, 400:
        strata, chances, seen = [], [1.0], 0
        for rate in random.random(tests):
            n, m = random.integers(1, 25, 2)
            a, b = random.binomial(n, rate), random.binomial(m, 0.93 * rate)
            strata.append(stratum((a, n), (b, m)))
            chances = numpy.convolve(chances, stats.hypergeom(n + m, a + b, m).pmf(range(m + 1)))
            seen += b
        cases.append([strata])
        expected.append(min(1, 2 * min(chances[: seen + 1].sum(), chances[seen:].sum())))
    assert ask("judge.compare(case)[1].p_value", cases) == pytest.approx(expected, abs=3e-6)


def test_several_arms_are_corrected_by_holms_method(ask):
    arms = [[stratum((10, 20), (failures, 20))] for failures in (3, 1, 19, 9)]
    alone = ask("judge.compare({ case })[1].p_value", arms)
    (together,) = ask("judge.compare(case)", [arms])
    expected = [2 * alone[0], 4 * alone[1], 4 * alone[1], alone[3]]
    assert [arm["p_value"] for arm in together] == pytest.approx(expected, abs=3e-6)
    assert alone[0] < 0.05  # and yet:
    assert [arm["verdict"] for arm in together] == "inconclusive better worse inconclusive".split()


@pytest.mark.parametrize(
    "arms, rates, trials",
    [(2, [0.5], 50), (2, [0.1], 20), (2, [0.3], 1000), (6, [0.5], 200), (4, [0, 0.1, 0.6, 1], 30)],
)
def test_identical_arms_are_called_different_at_most_5_percent_of_the_time(
    ask, arms, rates, trials
):
    judged = ask("judge.compare(case)", simulate(2, [rates] * arms, trials, 3000))
    assert 0 < share_with({"better", "worse"}, judged) <= 0.05


@pytest.mark.parametrize("tests, trials", [(1, 50), (5, 10), (50, 1)])
def test_10_against_50_percent_is_found_9_times_in_10_with_50_trials(ask, tests, trials):
    judged = ask("judge.compare(case)", simulate(3, [[0.1] * tests, [0.5] * tests], trials, 1000))
    assert share_with({"worse"}, judged) >= 0.9 and share_with({"better"}, judged) == 0


def test_3_of_3_against_3_of_3_is_inconclusive_and_says_how_little_it_shows(ask):
    strata = [stratum((3, 3), (3, 3))]
    ((judged, outlook),) = ask("{ judge.compare({ case })[1], judge.outlook(case, 1) }", [strata])
    assert judged == {"verdict": "inconclusive", "p_value": pytest.approx(1)}
    reach = 100 * (1 - stats.binomtest(3, 3).proportion_ci().low)
    assert [outlook["low"], outlook["high"]] == pytest.approx([-reach, reach])
    assert outlook["effect"] == pytest.approx(-reach / 2) and 20 <= outlook["trials"] <= 30


def test_tests_are_not_compared_with_each_other(ask):
    """Pooled, this would be 38 of 42 against 4 of 42."""
    strata = [stratum((38, 40), (2, 2)), stratum((0, 2), (2, 40))]
    assert ask("judge.compare({ case })[1].verdict", [strata]) == ["inconclusive"]


@pytest.mark.parametrize(
    "baseline, arm",
    [((3, 3), (3, 3)), ((0, 20), (0, 20)), ((8, 20), (4, 20)), ((2, 100), (0, 100))],
)
def test_the_trials_that_are_advised_find_the_difference_that_they_are_for(ask, baseline, arm):
    (outlook,) = ask("judge.outlook(case, 1)", [[stratum(baseline, arm)]])
    rate = baseline[0] / baseline[1]
    rates = [[rate], [min(max(rate + outlook["effect"] / 100, 0), 1)]]
    judged = ask("judge.compare(case)", simulate(4, rates, outlook["trials"], 1000))
    assert 0.87 <= share_with({"better", "worse"}, judged) <= 0.995


def test_the_range_that_is_left_open_holds_the_true_difference(ask):
    cases = [arms[0] for arms in simulate(5, [[0.2, 0.7], [0.3, 0.8]], 15, 1000)]
    outlooks = ask("judge.outlook(case, 1)", cases)
    assert numpy.mean([each["low"] <= 10 <= each["high"] for each in outlooks]) >= 0.95
