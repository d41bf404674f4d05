"""Compares explanations with the true answers. Nothing here starts a process."""

from dataclasses import dataclass
from typing import Optional

from faults import Fault

LEAST_EXPLAINED = 0.9
MOST_TRIALS = 25

# To claim one of these for a fault that does not have it is a mistake.
CLAIMS = (
    "helps kernel culprits backend subsystem sample library_call failed_call hidden_by_serialising"
).split()


@dataclass
class Score:
    fault: Fault
    problems: list
    cost: Optional[int] = None
    blames_wrongly: bool = False  # it names an innocent kernel or test

    @property
    def is_too_costly(self):
        return self.fault.always_fails_alone and (self.cost or 0) > MOST_TRIALS


def is_right(field, found, true):
    if field in ("owner", "failed_call"):
        return true in found
    if isinstance(true, list):
        return sorted(found) == sorted(true)
    return found == true


def claims_in(cause):
    """A sample can be 0."""
    return {k: v for k, v in cause.items() if v is not False and v not in (None, [], {}, "")}


def score(planted, cause):
    """All but whether its command fails."""
    found, answer, problems = claims_in(cause), planted.answer, []
    for field, true in answer.items():
        if field not in found:
            problems.append(f"no {field}")
        elif not is_right(field, found[field], true):
            problems.append(f"{field} is {found[field]}, not {true}")
    problems += [f"claims {f} {found[f]}" for f in CLAIMS if f in found and f not in answer]
    if found.get("node") not in planted.nodes:
        problems.append(f"node is {found.get('node')}")
    if "cost" not in found:
        problems.append("no cost")
    if ("command" in found) != (planted.fault.rate > 0):
        problems.append("claims a command" if "command" in found else "no command")
    wrong_kernel = "kernel" in found and found["kernel"] != answer.get("kernel")
    wrong_culprits = set(found.get("culprits", [])) - set(answer.get("culprits", []))
    return Score(planted.fault, problems, found.get("cost"), wrong_kernel or bool(wrong_culprits))


def table(scores):
    lines = ["| Fault | Kind | Explained fully | Trials | Wrong or missing |", "|---" * 5 + "|"]
    for each in scores:
        notes = each.problems + [f"more than {MOST_TRIALS} trials"] * each.is_too_costly
        cells = each.fault.name, each.fault.kind, "no" if each.problems else "yes"
        cells += "" if each.cost is None else str(each.cost), "; ".join(notes).replace("|", r"\|")
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def totals(scores):
    """Each is a sentence, and whether it meets its target."""
    explained = sum(not each.problems for each in scores)
    wrong = sum(each.blames_wrongly for each in scores)
    costs = [each.cost or 0 for each in scores if each.fault.always_fails_alone]
    return [
        (
            f"Explained fully: {explained} of {len(scores)} (at least {LEAST_EXPLAINED:.0%})",
            explained / len(scores) >= LEAST_EXPLAINED,
        ),
        (f"With a wrong kernel or culprit: {wrong} (none)", wrong == 0),
        (
            f"Most trials for a fault that always fails alone: {max(costs, default=0)}"
            f" (at most {MOST_TRIALS})",
            not any(each.is_too_costly for each in scores),
        ),
        (f"Trials in all: {sum(each.cost or 0 for each in scores)}", True),
    ]
