"""These tests need a GPU with open counters, nvcc, ncu, mpirun, PyTorch with Triton, and NVBIT_PATH."""

import signal

import pytest

from tests.gpu import support


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    return support.build_programs(tmp_path_factory.mktemp("programs"))


@pytest.fixture(scope="session", autouse=True)
def private_triton_cache(tmp_path_factory):
    """A cached kernel keeps the path that it was first compiled from."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.mktemp("triton")))
        yield


@pytest.fixture
def record(tmp_path):
    return lambda *arguments, **options: support.record(tmp_path / "run.ikp", *arguments, **options)


@pytest.fixture(params=["cupti", "nvbit"])
def counts(request):
    return request.param


@pytest.fixture(scope="session", autouse=True)
def programs_hear_signals():
    """A script's `&` has the tests ignore SIGINT, and `nohup` SIGHUP. Programs inherit that, but not a handler."""
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
