"""Replaces decorators that skip tests, such as skipIfRocm, as their module is imported.

A test that the decorator would skip on this machine gets a pytest mark instead, and runs. This is
part of a sitecustomize, so it imports nothing until it must.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    Function = Callable[..., Any]


class _LiftedSkips:
    def __init__(self, modules: "dict[str, str]", mark: str) -> None:
        self._modules, self._mark = modules, mark

    @classmethod
    def install(cls, modules: "dict[str, str]", mark: str) -> None:
        """`modules` has the module of each decorator. `mark` is put before its name."""
        import sys

        sys.meta_path.insert(0, cls(modules, mark))  # type: ignore[arg-type]

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name not in self._modules.values():
            return None
        import sys

        for finder in sys.meta_path:
            # A process that a test starts may have this finder twice.
            if type(finder).__name__ != type(self).__name__ and hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path)  # type: ignore[arg-type]
                if spec and spec.loader:
                    self._lift_after_loading(spec.loader, name)
                    return spec
        return None

    def _lift_after_loading(self, loader: object, module_name: str) -> None:
        execute = getattr(loader, "exec_module")

        def exec_module(module: object) -> None:
            execute(module)
            for name, home in self._modules.items():
                if home == module_name == getattr(module, "__name__") and hasattr(module, name):
                    setattr(module, name, self._replace(getattr(module, name), name))

        setattr(loader, "exec_module", exec_module)

    def _replace(self, original: "Function", name: str) -> "Function":
        """The decorator may be used with arguments, or without."""

        def replacement(*arguments: object, **options: object) -> object:
            if arguments and callable(arguments[0]):
                return self._lift(
                    lambda f: original(f, *arguments[1:], **options), name, arguments[0]
                )
            return lambda test: self._lift(original(*arguments, **options), name, test)

        return replacement

    @staticmethod
    def _would_skip(decorate: "Function") -> bool:
        """Also true if the decorator cannot tell, as when it asks for a GPU and there is none."""
        try:
            decorate(lambda *arguments, **options: None)(None)
        except Exception:
            return True
        return False

    def _lift(self, decorate: "Function", name: str, test: "Function") -> object:
        if not self._would_skip(decorate):
            return test
        import functools

        import pytest

        # One function can be behind many tests, of which only some have the decorator.
        @functools.wraps(test)
        def copy(*arguments: object, **options: object) -> object:
            return test(*arguments, **options)

        marked = test if isinstance(test, type) else copy
        # pytest.mark would refuse a name that is not registered.
        mark = pytest.Mark(self._mark + name, (), {}, _ispytest=True)
        earlier = getattr(test, "pytestmark", [])
        setattr(
            marked, "pytestmark", [*(earlier if isinstance(earlier, list) else [earlier]), mark]
        )
        return marked
