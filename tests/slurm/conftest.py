"""These tests need root, and what `make slurm-deps test-slurm` installs and builds."""

import pytest
from cluster import Cluster


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    made = Cluster(tmp_path_factory.mktemp("slurm"))
    try:
        made.start()
        yield made
    finally:
        made.stop()


@pytest.fixture
def slurm(cluster, project):
    """The cluster, for one test's project."""
    project.env.update(cluster.variables)
    project.env["XDG_CACHE_HOME"] = str(cluster.home / "cache")  # the probe's kernels compile once
    yield cluster
    cluster.clear()
