import pytest

from ikp_wb.workbench.reports.html import render_html
from tests import browser
from tests.profiled import ZOO, ZOO_CUBIN, analyses


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    with browser.chromium(tmp_path_factory.mktemp("chromium")) as opened:
        yield opened


@pytest.fixture(scope="session")
def firefox(tmp_path_factory):
    with browser.firefox(tmp_path_factory.mktemp("firefox")) as opened:
        yield opened


@pytest.fixture
def page(request):
    """Chromium, unless a test asks for another. Whatever the test does, nothing may be fetched and nothing may fail."""
    opened = request.getfixturevalue(getattr(request, "param", "chromium"))
    yield opened
    assert opened.requests == []
    assert opened.errors == []


@pytest.fixture(scope="session")
def zoo_kernels():
    return analyses(ZOO_CUBIN, ZOO / "zoo.ncu-rep")


@pytest.fixture(scope="session")
def zoo(tmp_path_factory, zoo_kernels):
    path = tmp_path_factory.mktemp("zoo") / "zoo.html"
    path.write_text(render_html(list(zoo_kernels.values())), encoding="utf-8")
    return path
