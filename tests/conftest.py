import pytest
from hypothesis import HealthCheck, settings
from sklearn.base import clone

from bench.workloads import data_folder

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def real_data():
    if data_folder() is None:
        pytest.skip("FASTSVM_DATA is not set")


@pytest.fixture
def model(request):
    """A clone of one in the table of estimators; see `each` there."""
    return clone(request.param)
