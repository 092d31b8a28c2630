import shutil

import pytest

import evisynth


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    return evisynth.demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture
def demo_store(demo):
    """A copy of the demo's store, as evidence.db in the test's folder."""
    shutil.copy(demo.store, "evidence.db")
