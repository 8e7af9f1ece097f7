import pytest

from tests.fake_gpu import build_driver


@pytest.fixture(scope="session")
def fake_driver_folder(tmp_path_factory):
    return build_driver(tmp_path_factory.mktemp("driver"))


@pytest.fixture
def fake_gpu(fake_driver_folder, monkeypatch):
    """The processes that a test starts find the fake driver."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(fake_driver_folder))
