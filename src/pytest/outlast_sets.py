"""Sorts parameters that come from a set of objects, so that every process has the same order.

pytest numbers objects by position (`case0`, `case1`), and a set orders them by address. Strings
need no sorting, because outlast sets PYTHONHASHSEED. A bundle's repro.sh has a copy of this file,
so this file imports no other agent module.
"""

import ast
import dataclasses
import enum
import functools
import os
import re
import types
import warnings
import zlib
from typing import Any, Generator

import pytest

SCALARS = (str, bytes, int, float, complex, type(None))
ADDRESS = re.compile(r"0x[0-9a-fA-F]{6,}")
MAX_LEVELS, MAX_PARTS, MAX_CHARACTERS = 4, 1000, 1000

# Functions whose result has the order of their arguments.
KEEP_ORDER = {"list", "tuple", "iter", "enumerate", "zip", "map", "filter", "product", "chain"}
MAKE_SETS = {"set", "frozenset", "union", "intersection", "difference"}


def _parts_of(value: Any) -> "list[Any] | None":
    """Returns the parts of an object that can be read without running its code."""
    if isinstance(value, (list, tuple)):
        return list(value[:MAX_PARTS])
    if isinstance(value, dict):
        return [part for pair in list(value.items())[:MAX_PARTS] for part in pair]
    if isinstance(value, types.FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        code = value.__code__
        return [value.__qualname__, code.co_firstlineno, code.co_code, value.__defaults__, *cells]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if hasattr(type(value), "shape"):  # printing an array is slow, and waits for its GPU
        is_small = hasattr(value, "tobytes") and value.nbytes < 1 << 16 and value.dtype != object
        return [str(value.shape), str(value.dtype), is_small and zlib.crc32(value.tobytes())]
    slots = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
    state = {name: getattr(value, name, None) for name in slots if not name.startswith("__")}
    return _parts_of({**state, **getattr(value, "__dict__", {})}) or None


def _describe(value: Any, levels: int, budget: int) -> str:
    """`budget` is the maximum number of parts to inspect."""
    if isinstance(value, SCALARS):
        return repr(value)[:MAX_CHARACTERS]
    if isinstance(value, (type, types.ModuleType, enum.Enum)):
        return repr(value)
    if levels == 0:
        return type(value).__name__
    if isinstance(value, (set, frozenset)):
        return repr(sorted(_describe(part, levels - 1, budget // len(value)) for part in value))
    parts = _parts_of(value)
    if parts is None:
        return ADDRESS.sub("", repr(value))[:MAX_CHARACTERS]
    share = budget // max(sum(not isinstance(part, SCALARS) for part in parts), 1)
    return type(value).__name__ + repr([_describe(p, levels - 1, share) for p in parts[:budget]])


def describe(value: Any) -> str:
    """Text that is the same for the same value in any process."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return _describe(value, MAX_LEVELS, MAX_PARTS)
        except Exception:
            return type(value).__name__


def _has_fixed_hash(value: Any) -> bool:
    hash_of: Any = type(value).__hash__
    if dataclasses.is_dataclass(value) and hash_of is not object.__hash__:
        value = tuple(getattr(value, field.name) for field in dataclasses.fields(value))
    if isinstance(value, (tuple, frozenset)):
        return all(map(_has_fixed_hash, value))
    if isinstance(value, (str, bytes, enum.Enum)):
        return os.environ.get("PYTHONHASHSEED", "").isdigit()
    return isinstance(value, (int, float))


def name_of_call(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


@functools.lru_cache(maxsize=None)
def syntax_of(module: types.ModuleType) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            with open(module.__file__ or "", "rb") as source:
                return ast.parse(source.read())
        except (OSError, SyntaxError, ValueError):
            return ast.parse("")


def _has_order_of_set(node: Any, module: types.ModuleType, seen: "tuple[str, ...]" = ()) -> bool:
    sources: "list[Any]" = []
    if isinstance(node, ast.Name) and node.id not in seen:
        if isinstance(vars(module).get(node.id), (set, frozenset)):
            return True
        seen = (*seen, node.id)
        for statement in syntax_of(module).body:
            targets = getattr(statement, "targets", [getattr(statement, "target", None)])
            if any(getattr(target, "id", None) == node.id for target in targets):
                sources = [getattr(statement, "value", None)]
    elif isinstance(node, ast.Call) and name_of_call(node) in KEEP_ORDER:
        sources = node.args
    elif isinstance(node, (ast.ListComp, ast.GeneratorExp)):
        sources = [generator.iter for generator in node.generators]
    elif isinstance(node, ast.BinOp):
        sources = [node.left, node.right]
    elif isinstance(node, (ast.List, ast.Tuple)):
        sources = [element.value for element in node.elts if isinstance(element, ast.Starred)]
    is_set = isinstance(node, ast.Call) and name_of_call(node) in MAKE_SETS
    is_set = is_set or isinstance(node, (ast.Set, ast.SetComp))
    return is_set or any(_has_order_of_set(source, module, seen) for source in sources)


@functools.lru_cache(maxsize=None)
def _parameters_from_sets(module: types.ModuleType) -> "dict[tuple[str, str], bool]":
    """The key is the name of a test function or class ("" for any) and of its first parameter. The
    value is whether its `ids` are literals, which cannot follow the set's order."""
    found = {}
    owners: "dict[ast.AST, str]" = {}
    for node in ast.walk(syntax_of(module)):
        owners.update(dict.fromkeys(getattr(node, "decorator_list", ()), getattr(node, "name", "")))
        if not isinstance(node, ast.Call):
            continue
        given = {keyword.arg: keyword.value for keyword in node.keywords}
        used = {name.id for name in ast.walk(given.get("ids", node)) if isinstance(name, ast.Name)}
        has_fixed_ids = used <= {"list", "tuple", "range", "map", "str"}
        if name_of_call(node) == "fixture" and _has_order_of_set(given.get("params"), module):
            found["", owners.get(node, "")] = has_fixed_ids
        elif name_of_call(node) == "parametrize":
            given.update(zip(("argnames", "argvalues"), node.args))
            if "argnames" in given and _has_order_of_set(given.get("argvalues"), module):
                found[
                    owners.get(node, ""), _first_name(ast.unparse(given["argnames"]))
                ] = has_fixed_ids
    return found


def _first_name(names: Any) -> str:
    return next(iter(re.findall(r"\w+", str(names))), "")


def modules_of(node: Any) -> "list[types.ModuleType]":
    """The test's own module, and the conftests."""
    plugins = node.config.pluginmanager.get_plugins()
    conftests = [p for p in plugins if str(getattr(p, "__file__", "")).endswith("conftest.py")]
    return [module for module in [getattr(node, "module", None), *conftests] if module]


class SetOrder:
    """A pytest plugin. `sorted` has the IDs, without parameters, of the functions whose parameters
    were sorted. `unsortable` has the functions whose parameters are too similar to sort."""

    def __init__(self) -> None:
        self.sorted: "set[str]" = set()
        self.unsortable: "set[str]" = set()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_generate_tests(self, metafunc: Any) -> Generator[None, Any, None]:
        original = metafunc.parametrize

        def parametrize(argnames: Any, argvalues: Any, *more: Any, **options: Any) -> Any:
            __tracebackhide__ = True
            ids = more[1] if len(more) > 1 else options.get("ids")
            if self._needs_sorting(metafunc, argnames, argvalues, ids):
                argvalues = self._sort(metafunc, argvalues, has_names=callable(ids))
            return original(argnames, argvalues, *more, **options)

        metafunc.parametrize = parametrize
        yield

    @staticmethod
    def _needs_sorting(metafunc: Any, names: Any, values: Any, ids: Any) -> bool:
        if isinstance(values, (set, frozenset, list, tuple)) and all(map(_has_fixed_hash, values)):
            return False
        owners = "", metafunc.definition.name, getattr(metafunc.cls, "__name__", "")
        seen = [
            _parameters_from_sets(module).get((owner, _first_name(names)))
            for module in modules_of(metafunc.definition)
            for owner in owners
        ]
        if ids is not None and not callable(ids):  # the IDs may be built in the set's order
            return True in seen
        return isinstance(values, (set, frozenset)) or any(each is not None for each in seen)

    def _sort(self, metafunc: Any, values: Any, has_names: bool) -> "list[Any]":
        variables = {id(value): name for name, value in vars(metafunc.module).items()}
        keyed = [((describe(value), variables.get(id(value), "")), value) for value in values]
        has_duplicates = len({key for key, _ in keyed}) < len(keyed)
        if not has_names:
            (self.unsortable if has_duplicates else self.sorted).add(metafunc.definition.nodeid)
        return [value for _, value in sorted(keyed, key=lambda pair: pair[0])]
