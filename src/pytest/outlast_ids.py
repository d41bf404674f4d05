"""Names a file's tests so that an ID means the same test in every process.

The first process that collects a file saves each parametrized test's ID, with a fingerprint of its
parameters. Later processes match their own tests to the saved entries, and use the saved names. If
a file's IDs may contain a varying number such as a pid, the file is collected twice, and the
numbers that differ become `*`.
"""

from __future__ import annotations

import ast
import contextlib
import hashlib
import json
import math
import os
import re
from collections import Counter
from pathlib import Path
from types import ModuleType
from typing import Any, Callable, Iterator, NamedTuple

import pytest
from outlast_sets import ADDRESS, SCALARS, SetOrder, describe, modules_of, syntax_of

NUMBER = re.compile(
    r"(0x[0-9a-f]+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{8,}\b|\btmp\w{8}\b"
    r"|(?:\d{4,}|(?<![A-Za-z\d])\d+)(?:[.:]\d+)*)"
)
VARYING_CALL = re.compile(
    r"(?i)pid|(?<![a-z])port|sockname|uuid|rand|token|temp|\btime(?!out)|\bnow\b|^id$"
)

# A shorter number may be a size or a count. It is treated as varying only if it differed between
# two collections.
LONG_NUMBER = 4

INDISTINGUISHABLE_MESSAGE = (
    "the test's parameters come from a set, and cannot be distinguished: use a list instead"
)
UNSTABLE_MESSAGE = (
    "the test's parameters come from a set, and differ between processes: use a list instead"
)


class Entry(NamedTuple):
    case: str  # the ID as pytest made it, without its path
    fingerprint: str  # empty if the parameters are scalars, which the ID shows
    name: str  # the name that outlast uses


def _case_of(item: pytest.Item) -> str:
    case = (item.nodeid.partition("::")[2] or item.name).replace("\0", "\\x00")
    return case.encode("utf-8", "backslashreplace").decode()


def _is_hashed_by_address(value: Any) -> bool:
    hash_of: Any = type(value).__hash__
    return hash_of is object.__hash__


def _non_numeric(case: str) -> list[str]:
    return NUMBER.split(case)[::2]


def _differing_numbers(first: str, second: str) -> list[str] | None:
    """The numbers in `first` that differ from `second`, or None if other text differs too."""
    pairs = zip(NUMBER.findall(first), NUMBER.findall(second))
    return [a for a, b in pairs if a != b] if _non_numeric(first) == _non_numeric(second) else None


def _with_stars(first: str, second: str) -> str:
    return "".join(a if a == b else "*" for a, b in zip(NUMBER.split(first), NUMBER.split(second)))


def _pair(own: list[Entry], saved: list[Entry], shortest: float) -> dict[int, Entry]:
    """Maps the position of each test of one function to its saved entry. Numbers that have at least
    `shortest` digits may differ."""
    pairs: dict[int, Entry] = {}
    left = dict(enumerate(saved))

    def pair_by(key: Callable[[Entry], Any], all_or_none: bool = False) -> None:
        waiting: dict[Any, list[int]] = {}
        for position in reversed(left):
            waiting.setdefault(key(left[position]), []).append(position)
        unpaired = [position for position in range(len(own)) if position not in pairs]
        if all_or_none and Counter(key(own[p]) for p in unpaired) != Counter(
            map(key, left.values())
        ):
            return
        for position in unpaired:
            if waiting.get(key(own[position])):
                pairs[position] = left.pop(waiting[key(own[position])].pop())

    pair_by(lambda entry: (entry.case, entry.fingerprint))
    if all(entry.fingerprint for entry in own):  # the same objects, in another order
        pair_by(lambda entry: (entry.fingerprint, re.sub(r"0x\w+|\d", "", entry.case)), True)
        if {entry.case for entry in own} == {entry.case for entry in saved}:
            pair_by(lambda entry: entry.fingerprint, True)
    pair_by(lambda entry: entry.case)
    for position, entry in left.items() if len(own) == len(saved) else ():
        numbers = _differing_numbers(entry.case, own[position].case)
        if numbers is not None and position not in pairs:
            if entry.name != entry.case or all(len(number) >= shortest for number in numbers):
                pairs[position] = entry
    return pairs


def _mark_varying(saved: list[Entry], own: list[Entry]) -> list[Entry]:
    """The first collection's entries, with `*` for each number that differs in the second."""
    names = {}
    for position, entry in _pair(own, saved, 1).items():
        if entry.name == entry.case and _non_numeric(own[position].case) == _non_numeric(
            entry.case
        ):
            names[entry.case] = _with_stars(entry.case, own[position].case)
    counts, seen = Counter(names.values()), Counter[str]()
    for entry in saved:
        name = names.get(entry.case, entry.name)
        if counts[name] > 1:
            seen[name] += 1
            names[entry.case] = f"{name[:-1]}#{seen[name]}]"
    return [entry._replace(name=names.get(entry.case, entry.name)) for entry in saved]


def _calls_on_import(module: ModuleType) -> Iterator[str]:
    body = syntax_of(module).body
    functions = {node.name: node for node in body if isinstance(node, ast.FunctionDef)}
    waiting: list[ast.AST] = [*body, *getattr(functions.get("pytest_generate_tests"), "body", [])]
    while waiting:
        node = waiting.pop()
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            waiting += node.decorator_list
            continue
        waiting += ast.iter_child_nodes(node)
        if isinstance(node, ast.Call):
            name = ast.unparse(node.func)
            waiting += getattr(functions.pop(name, None), "body", [])
            yield name


def _may_vary(item: pytest.Item, cases: list[str]) -> bool:
    if not any(NUMBER.search(case.partition("[")[2]) for case in cases):
        return False
    calls = (name for module in modules_of(item) for name in _calls_on_import(module))
    return any(map(ADDRESS.search, cases)) or any(map(VARYING_CALL.search, calls))


class StableNames(SetOrder):
    """A pytest plugin. `request` has the paths of the saved names: `own`, and `inherited` from the
    run being repeated. `strict` is set for an experiment's arm, whose IDs may differ on purpose."""

    def __init__(self, request: dict[str, Any]) -> None:
        super().__init__()
        self.needs_second_collection = False
        # Set in the second collection: the names that only one of the two collections found.
        self.only_first: list[str] = []
        self.only_second: set[str] = set()
        self.unidentified: dict[pytest.Item, str] = {}  # with the reason
        self.changed: set[pytest.Item] = set()  # their parameters may differ from the saved ones
        self._request = request
        self._functions: dict[str, list[pytest.Item]] = {}  # in the order of their parameters
        self._names: dict[pytest.Item, str] = {}
        self._descriptions: dict[int, str] = {}

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if hasattr(item, "callspec"):
            self._functions.setdefault(_case_of(item).partition("[")[0], []).append(item)

    def name_of(self, item: pytest.Item) -> str:
        return self._names.get(item) or _case_of(item)

    def assign_names(self, digest: str) -> None:
        """Called after collection. Saved names are used only if the file still has this digest."""
        if not self._functions:
            return
        own = self._load("own", digest)
        saved = own or self._load("inherited", digest) or {"functions": {}}
        may_save = not self._request["strict"] and not (own and own["checked"])
        shortest = LONG_NUMBER if own and not self._request["strict"] else math.inf
        functions = {}
        for function, items in self._functions.items():
            found = [
                Entry(_case_of(item), self._fingerprint(item), _case_of(item)) for item in items
            ]
            entries = [Entry(*entry) for entry in saved["functions"].get(function, [])]
            if own and may_save:
                entries = _mark_varying(entries, found)
            named = self._name(items, found, _pair(found, entries, shortest))
            functions[function] = entries if own else named
            if own and may_save:
                first, second = ({entry.name for entry in each} for each in (entries, named))
                self.only_first += [entry.name for entry in entries if entry.name not in second]
                self.only_second |= second - first
        if may_save:
            cases = [entry.case for entries in functions.values() for entry in entries]
            again = not own and _may_vary(next(iter(self._names)), cases)
            self._save({"digest": digest, "checked": not again, "functions": functions})

    def _name(
        self, items: list[pytest.Item], own: list[Entry], pairs: dict[int, Entry]
    ) -> list[Entry]:
        function = items[0].nodeid.partition("[")[0]
        same_fingerprint: dict[str, set[tuple[int, ...]]] = {}  # by fingerprint: objects' addresses
        for item, entry in zip(items, own):
            values = getattr(item, "callspec").params.values()
            addresses = tuple(id(value) for value in values if _is_hashed_by_address(value))
            same_fingerprint.setdefault(entry.fingerprint, set()).add(addresses)
        for position, item in enumerate(items):
            case, fingerprint, _ = own[position]
            saved = pairs.get(position, own[position])
            self._names[item] = saved.name
            if function in self.unsortable:
                self.unidentified[item] = INDISTINGUISHABLE_MESSAGE
            elif function in self.sorted and saved.fingerprint != fingerprint:
                self.unidentified[item] = UNSTABLE_MESSAGE
            is_same = saved.fingerprint == fingerprint if fingerprint else saved.name == case
            if not is_same or fingerprint and len(same_fingerprint[fingerprint]) > 1:
                self.changed.add(item)
        return [entry._replace(name=self._names[item]) for item, entry in zip(items, own)]

    def _fingerprint(self, item: Any) -> str:
        values = item.callspec.params.values()
        if all(isinstance(value, SCALARS) for value in values):
            return ""
        for value in values:
            if id(value) not in self._descriptions:
                self._descriptions[id(value)] = describe(value)
        text = repr([self._descriptions[id(value)] for value in values])
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    def _load(self, which: str, digest: str) -> dict[str, Any] | None:
        with contextlib.suppress(OSError, ValueError, KeyError):
            saved: dict[str, Any] = json.loads(Path(self._request[which]).read_bytes())
            return saved if saved["digest"] == digest else None
        return None

    def _save(self, saved: dict[str, Any]) -> None:
        draft = Path(f"{self._request['own']}.{os.getpid()}")
        with contextlib.suppress(OSError):  # the supervisor reports a full disk
            draft.parent.mkdir(exist_ok=True)
            draft.write_bytes(json.dumps(saved).encode())
            draft.replace(self._request["own"])
            self.needs_second_collection = not saved["checked"]
