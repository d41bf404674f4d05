"""Nights of a made-up suite, with changes planted in known tests at known nights."""

import collections
import json
import math
import random

DAY, FIRST_NIGHT = 86400, 1.79e9
MESSAGES = [
    "AssertionError: Tensor-likes are not close!",
    "RuntimeError: HIP error: invalid device function",
    "RuntimeError: HIP out of memory",
]

# What a test does before and after its night: its rate of failure, and its factor of time. A rate
# of None is the test's own small rate of chance failures.
PLANTED = {
    "broken": ((0, 1), (1, 1), "broken"),
    "fixed": ((1, 1), (0, 1), "fixed"),
    "slower": ((0, 1), (0, None), "slower"),
    "broken, and was a little flaky": ((None, 1), (1, 1), "broken"),
}
STEADY = "passes", "flaky", "fails"
# No method can find the night of these, since a run at the new rate may look like the old.
RANDOM = {"begins to fail half the time": ((0, 1), (0.5, 1), "flaky")}


class Test:
    def __init__(self, number, kind, nights, chance):
        self.node = f"test/test_{number % 40}.py::Test{number % 7}::test_{number}"
        self.kind, self.night = kind, chance.randrange(1, nights)
        self.seconds = math.exp(chance.uniform(math.log(0.002), math.log(30)))
        self.noise = chance.choice([0.03, 0.1, 0.1, 0.25])
        self.spikes = chance.choice([0.005] * 9 + [0.2])  # as when it fills a cache
        self.message = chance.choice(MESSAGES)
        rate = math.exp(chance.uniform(math.log(0.01), math.log(0.6)))
        steady = {"passes": 0, "flaky": rate, "fails": 1}
        before, after, self.status = {**PLANTED, **RANDOM}.get(kind) or [(steady[kind], 1)] * 3
        self.before = (0.03 if before[0] is None else before[0], 1)
        self.after = (after[0], after[1] or chance.uniform(2, 5))
        if kind == "slower":
            self.seconds = chance.uniform(0.3, 30)

    def result(self, night, pace, chance):
        rate, factor = self.after if night >= self.night else self.before
        spike = chance.uniform(3, 20) if chance.random() < self.spikes else 1
        seconds = self.seconds * factor * pace * spike * chance.lognormvariate(0, self.noise)
        result = dict(event="result", node=self.node, state="passed", duration=round(seconds, 4))
        if chance.random() < rate:
            result.update(state="failed", message=self.message)
        return dict(result, time=FIRST_NIGHT + night * DAY + 1000 + chance.random() * 9000)


def write(folder, seed, nights=40, tests=3000, each=50):
    """One night in six is slow on the whole host. A tenth of the steady tests are flaky."""
    chance = random.Random(seed)
    kinds = [kind for kind in [*PLANTED, *RANDOM] for _ in range(each)]
    kinds += chance.choices(STEADY, [85, 10, 5], k=tests - len(kinds))
    suite = [Test(number, kind, nights, chance) for number, kind in enumerate(kinds)]
    for night in range(nights):
        pace = chance.uniform(1.5, 4) if chance.random() < 1 / 6 else chance.uniform(0.9, 1.1)
        lines = (json.dumps(test.result(night, pace, chance)) + "\n" for test in suite)
        (folder / name(night)).write_text("".join(lines))
    return suite


def name(night):
    return f"night-{night:02}.jsonl"


def score(suite, history):
    """By kind: its `tests`, and how many are `reported` as changed, `found` with the right status,
    and found at the `right` night."""
    reported = {test["node"]: test for test in history["tests"] if "since" in test}
    scores = collections.defaultdict(collections.Counter)
    for test in suite:
        said = reported.get(test.node, {})
        is_found = said.get("status") == test.status
        is_right = is_found and said["since"].endswith(name(test.night))
        scores[test.kind].update(tests=1, reported=bool(said), found=is_found, right=is_right)
    return scores


def total(scores, kinds):
    return sum((scores[kind] for kind in kinds), collections.Counter())
