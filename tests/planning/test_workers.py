"""One seed gives one answer, wherever the batches run."""

import pytest

import evisynth
from support import refused


@pytest.fixture
def run(sd):
    def designs(**options):
        size = {"subjects": 13, "items": 8, "missing": 0.1, "simulations": 70}
        return evisynth.power(effect=0.1, sd=sd, **size, **options).to_dict()["designs"]

    return designs


def test_the_number_of_workers_changes_nothing(run):
    assert run(jobs=2) == run(jobs=1) == (usual := run())
    assert run(seed=2)[0]["power"] != usual[0]["power"]


def test_a_dask_cluster_gives_the_same_answer(run):
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, worker_dashboard_address="127.0.0.1:0", **loopback
    ) as cluster:
        assert run(scheduler=cluster.scheduler_address) == run(jobs=1)
        assert cluster.scheduler.n_tasks > 0


def test_an_unreadable_address_is_refused(run):
    pytest.importorskip("distributed", reason="needs the dask extra")
    with refused("no Dask cluster"):
        run(scheduler="nonsense://127.0.0.1:0")
