"""The end of outlast's sitecustomize. Runs the next sitecustomize on the path, if there is one."""


def _run_next_sitecustomize() -> None:
    import os
    import sys
    from importlib.machinery import PathFinder

    folders = [os.path.abspath(entry) for entry in sys.path]
    later = folders[folders.index(os.path.dirname(os.path.abspath(__file__))) + 1 :]
    spec = PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


_run_next_sitecustomize()
