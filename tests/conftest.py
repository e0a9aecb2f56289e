import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

from support.compilers import Compiler  # noqa: E402
from support.machines import build_archive, build_selector  # noqa: E402
from support.packages import Root  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def cc(tmp_path_factory):
    return Compiler(tmp_path_factory.mktemp("compiled"))


@pytest.fixture
def root(tmp_path):
    return Root(tmp_path / "root")


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    """Tests that use it are in the xdist_group "archive"."""
    return build_archive(tmp_path_factory.mktemp("archive"))


@pytest.fixture(scope="session")
def selector(tmp_path_factory):
    return build_selector(tmp_path_factory.mktemp("selector"))


@pytest.fixture
def machine(root):
    return root.with_libc()
