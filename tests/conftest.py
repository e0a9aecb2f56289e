import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

from support.compilers import Compiler  # noqa: E402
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
