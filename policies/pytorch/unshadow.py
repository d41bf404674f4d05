"""Keeps a checkout that has not been built from hiding the installed torch.

Tests run in the checkout's top folder, which `python -c` and `python -m` put first on the path.
PYTHONSAFEPATH would remove too much: scripts would no longer find the modules beside them.
"""


class _InstalledTorch:
    @classmethod
    def install(cls) -> None:
        import sys

        sys.meta_path.insert(0, cls())  # type: ignore[arg-type]

    @staticmethod
    def _is_unbuilt(folder: str) -> bool:
        from os.path import exists, join

        package = join(folder, "torch")
        return exists(join(package, "__init__.py")) and not exists(join(package, "version.py"))

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name not in ("torch", "torchgen", "functorch"):
            return None
        import sys
        from importlib.machinery import PathFinder

        folders = [folder for folder in sys.path if not self._is_unbuilt(str(folder))]
        if len(folders) == len(sys.path):
            return None
        # An editable install has its own finder, which comes after PathFinder.
        for finder in sys.meta_path:
            if type(finder).__name__ != type(self).__name__ and hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, folders if finder is PathFinder else None)
                if spec:
                    return spec
        return None


_InstalledTorch.install()
