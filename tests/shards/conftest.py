import pytest


@pytest.fixture(scope="package")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as running:
        yield running.scheduler_address


@pytest.fixture(params=["processes", "dask"])
def two(request):
    if request.param == "dask":
        return {"cluster": request.getfixturevalue("cluster")}
    return {"workers": 2}
