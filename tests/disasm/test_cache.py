import os
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from ikp_wb.disasm.toolchain.cache import Cache


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_value_is_found_by_its_whole_key_and_the_version(tmp_path):
    Cache(tmp_path, "1").put(b"value", "ab", "c")
    assert Cache(tmp_path, "1").get("ab", "c") == b"value"
    assert Cache(tmp_path, "1").get("a", "bc") is None
    assert Cache(tmp_path, "2").get("ab", "c") is None


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:40] + b"\xff" + data[41:]]
)
def test_a_damaged_entry_is_made_again(tmp_path, damage):
    cache = Cache(tmp_path)
    cache.put(b"an old value, long enough to damage", "key")
    (path,) = files(tmp_path)
    path.write_bytes(damage(path.read_bytes()))
    assert cache.fetch(lambda: b"new", "key") == b"new"
    assert cache.get("key") == b"new"


def test_one_entrys_file_does_not_pass_for_anothers(tmp_path):
    cache = Cache(tmp_path)
    cache.put(b"one", "1")
    cache.put(b"two", "2")
    first, second = files(tmp_path)
    second.write_bytes(first.read_bytes())
    assert (cache.get("1"), cache.get("2")) in [(b"one", None), (None, b"two")]


def test_a_folder_that_cannot_be_written_is_harmless(tmp_path):
    (tmp_path / "file").touch()
    cache = Cache(tmp_path / "file/cache")
    assert cache.fetch(lambda: b"made", "key") == b"made"
    assert cache.get("key") is None


def test_it_stays_within_its_capacity_and_keeps_what_is_used(tmp_path, monkeypatch):
    monkeypatch.setattr("ikp_wb.disasm.toolchain.cache._SHARDS", 16)
    cache, random = Cache(tmp_path, capacity=160_000), Random(0)
    cache.put(b"often used", "kept")
    for number in range(400):
        for path in files(tmp_path) if number % 10 == 0 else ():
            os.utime(path, (0, path.stat().st_mtime - 100))
        assert cache.get("kept") == b"often used"
        cache.put(random.randbytes(1000), str(number))
    assert 80_000 < sum(path.stat().st_size for path in files(tmp_path)) <= 160_000


def test_trimming_removes_only_its_own_files(tmp_path):
    cache = Cache(tmp_path, capacity=256_000)
    cache.put(b"value", "key")
    notes = files(tmp_path)[0].with_name("notes.txt")
    notes.write_bytes(bytes(10_000))
    cache.put(b"value", "key")
    assert notes.exists()


def test_a_reader_sees_a_whole_value_among_writers(tmp_path):
    values = [Random(seed).randbytes(100_000) for seed in range(4)]
    Cache(tmp_path).put(values[0], "key")

    def write_and_read(number):
        Cache(tmp_path).put(values[number % 4], "key")
        return Cache(tmp_path).get("key")

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(write_and_read, range(100))) <= set(values)
    assert len(files(tmp_path)) == 1
