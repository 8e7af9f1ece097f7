"""Whatever a release offered, every later one offers."""

from tests.released import DATA, surface


def test_nothing_that_was_released_is_lost():
    releases = {path.stem: set(path.read_text().splitlines()) for path in (DATA / "released").glob("*.txt")}
    assert "beb8b17" in releases
    today = surface()
    assert {name: sorted(offered - today) for name, offered in releases.items() if offered - today} == {}
