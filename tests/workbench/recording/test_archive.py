"""The zip: it holds everything, appears whole or not at all, and damage to it is refused."""

import json
import subprocess
import sys
import zipfile
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ikp_wb.workbench.errors import ProfileError
from ikp_wb.workbench.recording import is_recording
from ikp_wb.workbench.recording.archive import MANIFEST, read_archive, write_archive
from ikp_wb.workbench.recording.files import open_recording
from ikp_wb.workbench.recording.model import Attachment
from tests.support import ikp_wb
from tests.workbench.recording.support import COLLECTED

ZOO = COLLECTED / "format1.ikp"
RECORDING = read_archive(ZOO)


def rezipped(path, edit):
    with zipfile.ZipFile(ZOO) as archive:
        members = {name: archive.read(name) for name in sorted(archive.namelist())}
    edit(members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def changed(member, old, new):
    def edit(members):
        (name,) = (name for name in members if name.startswith(member))
        assert old in members[name]
        members[name] = members[name].replace(old, new, 1)

    return edit


@pytest.mark.parametrize("name", ["killed", "ranks", "unloads.spool", "phases_nvbit.ikp"])
def test_packing_loses_nothing(tmp_path, name):
    recording = open_recording(COLLECTED / name)
    write_archive(recording, tmp_path / "run.ikp", overwrite=False)
    assert read_archive(tmp_path / "run.ikp") == recording
    assert [path.name for path in tmp_path.iterdir()] == ["run.ikp"]


def test_attachments_and_odd_paths_survive(tmp_path):
    (process,) = RECORDING.processes
    attachment = Attachment(
        "later", {"list": [1]}, b"\0\xff", "chase", process.functions[0].cubin, process.devices[0], 3
    )
    recording = replace(
        RECORDING,
        processes=(replace(process, attachments=(attachment,)),),
        sources={"/src/caf\udce9.cu": b"same", "../../b.cu": b"same"},
    )
    write_archive(recording, tmp_path / "run.ikp", overwrite=False)
    assert read_archive(tmp_path / "run.ikp") == recording


def test_a_file_is_replaced_only_when_asked_and_only_by_a_whole_one(tmp_path):
    path = tmp_path / "run.ikp"
    path.write_bytes(b"before")
    with pytest.raises(FileExistsError):
        write_archive(RECORDING, path, overwrite=False)
    with pytest.raises(TypeError):
        write_archive(replace(RECORDING, cubins={"fails late": 1}), path, overwrite=True)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"before"]
    write_archive(RECORDING, path, overwrite=True)
    assert read_archive(path) == RECORDING


def test_a_recording_zipped_again_with_a_later_versions_key_opens(tmp_path):
    path = rezipped(tmp_path / "again.zip", changed(MANIFEST, b'"pid"', b'"later": [1], "pid"'))
    assert is_recording(path)
    assert read_archive(path) == RECORDING


def read_whole(path):
    recording = read_archive(path)
    return replace(recording, cubins=dict(recording.cubins), sources=dict(recording.sources))


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (changed(MANIFEST, b'"format": 1', b'"format": 3'), "has format 3"),
        (changed(MANIFEST, b'"complete": true,', b""), "missing required field `complete`"),
        (changed("cubins/", b"four_way", b"five_way"), "is not what was recorded"),
        (changed("processes/", b'"0":8448', b'"0":"many"'), "Expected `int`, got `str`"),
        (changed("processes/", b'"0":8448', b'"0":-8448'), ">= 0"),
        (changed("processes/", b'"counted_launches":1', b'"counted_launches":0'), "counts of no launch"),
        (changed("processes/", b'"grid":[1056,1,1]', b'"grid":[1056]'), "of length 3"),
        (changed("processes/", b'"cubin":"0', b'"cubin":"f'), "the cubin of four_way is missing"),
        (lambda members: members.pop("processes/0.json"), "no item named 'processes/0.json"),
    ],
)
def test_damage_is_named(tmp_path, edit, said):
    with pytest.raises(ProfileError, match=said):
        read_whole(rezipped(tmp_path / "run.ikp", edit))


@given(st.integers(0, ZOO.stat().st_size - 1), st.integers(0, 7))
def test_a_flipped_bit_is_refused_or_harmless(tmp_path_factory, position, bit):
    data = bytearray(ZOO.read_bytes())
    data[position] ^= 1 << bit
    path = tmp_path_factory.getbasetemp() / "flipped.ikp"
    path.write_bytes(data)
    try:
        outcome = read_whole(path)
    except ProfileError:
        outcome = None
    assert outcome in (None, RECORDING)


def test_analyze_says_that_a_half_copied_recording_is_cut_off(tmp_path):
    (tmp_path / "run.ikp").write_bytes(ZOO.read_bytes()[:9000])
    done = ikp_wb("analyze", tmp_path / "run.ikp")
    assert (done.returncode, done.stdout) == (2, "")
    assert "is a damaged recording: it is cut off" in done.stderr


def test_the_format_page_names_every_key(tmp_path):
    def keys(value):
        if isinstance(value, dict):
            return {*value, *(key for name, each in value.items() if name not in data for key in keys(each))}
        return {key for each in value for key in keys(each)} if isinstance(value, list) else set()

    data = {"counts", "stalls", "region_hits", "sources"}
    write_archive(
        replace(RECORDING, processes=open_recording(COLLECTED / "ranks").processes), tmp_path / "a", overwrite=False
    )
    with zipfile.ZipFile(tmp_path / "a") as archive:
        written = keys([json.loads(archive.read(name)) for name in (MANIFEST, "processes/0.json")])
    page = (COLLECTED.parents[2] / "docs/reference/recording-format.md").read_text()
    assert {key for key in written if f"`{key}`" not in page} == set()


def test_a_thread_that_outlives_the_main_one_can_still_pack(tmp_path):
    script = """
import pathlib, sys, threading
from ikp_wb.workbench.recording.archive import read_archive, write_archive

def pack(source, copy):
    threading.main_thread().join()
    write_archive(read_archive(source), copy, overwrite=False)

threading.Thread(target=pack, args=list(map(pathlib.Path, sys.argv[1:]))).start()
"""
    subprocess.run([sys.executable, "-c", script, ZOO, tmp_path / "run.ikp"], check=True)
    assert read_archive(tmp_path / "run.ikp").processes == RECORDING.processes
