"""Whatever opens from a path opens the same from a pipe or an archive."""

import gzip
import io
import lzma
import os
import tarfile
import tracemalloc
import zipfile
from dataclasses import replace
from threading import Thread

import pytest
import zstandard

from ikp_wb.disasm import limits
from ikp_wb.disasm.errors import BadInputError
from ikp_wb.workbench.errors import ProfileError
from ikp_wb.workbench.importers.load import load_profile
from ikp_wb.workbench.recording.archive import read_archive, write_archive
from ikp_wb.workbench.recording.model import Attachment
from ikp_wb.workbench.targets.options import Options
from ikp_wb.workbench.targets.target import read_target
from tests.containers import SPILL_80, ZOO, ZOO_KERNELS, wheel, written
from tests.support import RECORDINGS

RECORDING = RECORDINGS / "twins/twins.ikp"
PHASES = RECORDINGS / "phases"


def members_of(path):
    if path.is_file():
        return [(path.name, path.read_bytes())]
    return [(f"{path.name}/{file.name}", file.read_bytes()) for file in path.iterdir()]


def tarred(members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as file:
        for name, data in members:
            info = tarfile.TarInfo(name)
            info.size = len(data)
            file.addfile(info, io.BytesIO(data))
    return stream.getvalue()


def piped(data, folder):
    os.mkfifo(folder / "pipe")
    Thread(target=written, args=(folder / "pipe", data), daemon=True).start()
    return folder / "pipe"


def unzipped(path, folder):
    with zipfile.ZipFile(path) as file:
        file.extractall(folder / "out/run")
    return folder / "out/run"


def zipped_again(path, folder):
    root = unzipped(path, folder).parent
    files = [(str(file.relative_to(root)), file.read_bytes()) for file in root.rglob("*") if file.is_file()]
    return written(folder / "again.zip", wheel(files))


ARCHIVED = {
    "zip": lambda path, to: written(to / "a.zip", wheel([*members_of(path), ("__MACOSX/._x", b"\0\5")])),
    "tar.gz": lambda path, to: written(to / "a.tgz", gzip.compress(tarred(members_of(path)))),
    "piped tar.xz": lambda path, to: piped(lzma.compress(tarred(members_of(path)), preset=0), to),
    "zip in a zip": lambda path, to: written(to / "a.zip", wheel([("b.zip", wheel(members_of(path)))])),
}
WRAPPED = {
    **ARCHIVED,
    "pipe": lambda path, to: piped(path.read_bytes(), to),
    "zstd": lambda path, to: written(to / "a.zst", zstandard.compress(path.read_bytes())),
}


def figures(profile):
    return [(function.name, function.measurements) for function in profile.functions]


@pytest.mark.parametrize("wrap", [*WRAPPED.values(), unzipped, zipped_again], ids=[*WRAPPED, "unzipped", "again"])
def test_a_recording_keeps_its_measurements(tmp_path, wrap):
    plain, wrapped = read_target(RECORDING, Options()), read_target(wrap(RECORDING, tmp_path), Options())
    assert figures(wrapped.profile) == figures(plain.profile) != []
    assert [entry.info for entry in wrapped.entries] == [entry.info for entry in plain.entries]


def test_a_zipped_recording_in_a_folder_keeps_its_measurements(tmp_path):
    ARCHIVED["zip"](RECORDING, tmp_path)
    assert figures(read_target(tmp_path, Options()).profile) == figures(load_profile(RECORDING))


@pytest.mark.parametrize("how", WRAPPED)
@pytest.mark.parametrize("name", ["phases_ncu_source.csv", "ikp_cupti/pcsampling.json"])
def test_a_profile_is_the_same(tmp_path, name, how):
    assert figures(load_profile(WRAPPED[how](PHASES / name, tmp_path))) == figures(load_profile(PHASES / name))


@pytest.mark.parametrize("how", ARCHIVED)
def test_a_folder_of_profiles_is_the_same(tmp_path, how):
    assert figures(load_profile(ARCHIVED[how](PHASES / "ikp", tmp_path))) == figures(load_profile(PHASES / "ikp"))


def test_messages_name_the_archive_and_no_temporary_file(tmp_path):
    path = written(tmp_path / "a.zip", wheel([("p.json", b'{"tool": "ikp_cupti_pcsamp", "pc_rec')]))
    with pytest.raises(ProfileError, match=rf"^{path}\(p\.json\) is cut short"):
        load_profile(path)


def test_tritons_settings_come_out_of_an_archive(tmp_path):
    cubin = (RECORDINGS / "triton_matmul/mm.cubin").read_bytes()
    path = written(tmp_path / "c.tar", tarred([("AB/mm.cubin", cubin), ("AB/mm.json", b'{"num_warps": 8}')]))
    (entry,) = read_target(path, Options()).entries
    assert (entry.metadata, entry.origin) == ({"num_warps": 8}, f"{path}(AB/mm.cubin)")


def test_tritons_settings_that_are_cut_short_get_a_warning(tmp_path):
    cubin = (RECORDINGS / "triton_matmul/mm.cubin").read_bytes()
    path = written(tmp_path / "c.tar", tarred([("mm.cubin", cubin), ("mm.ttir", b"module"), ("mm.json", b'{"num_w')]))
    (warning,) = read_target(path, Options()).warnings
    assert f"the JSON beside {path}(mm.cubin) is damaged" in warning


@pytest.mark.parametrize("pack", [wheel, tarred])
def test_a_member_stays_inside_the_temporary_folder_and_replaces_no_other(tmp_path, pack):
    members = [(f"../../../../../..{tmp_path}/k", ZOO.read_bytes()), (f"{tmp_path}/k", SPILL_80.read_bytes())]
    target = read_target(written(tmp_path / "a", pack(members)), Options())
    assert {entry.arch for entry in target.entries} == {"sm_80", "sm_90"}
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


@pytest.mark.parametrize("other", ["README", "p-1.dist-info/WHEEL"], ids=["zip", "wheel"])
def test_a_damaged_member_costs_only_itself(tmp_path, other):
    data = bytearray(wheel([("bad.so", SPILL_80.read_bytes()), ("good.so", ZOO.read_bytes()), (other, b"text")]))
    data[200:240] = bytes(40)
    target = read_target(written(tmp_path / "p.whl", bytes(data)), Options())
    assert {entry.name for entry in target.entries} == ZOO_KERNELS
    assert "p.whl(bad.so) cannot be unpacked" in target.unread[0] in target.warnings[0]


def test_a_tar_file_that_is_cut_short_is_refused(tmp_path):
    data = gzip.compress(tarred([("a", ZOO.read_bytes()), ("b", SPILL_80.read_bytes())]))
    with pytest.raises(BadInputError, match="cannot be unpacked"):
        read_target(written(tmp_path / "a.tgz", data[:-500]), Options())


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_a_compressed_file_is_read_to_its_last_frame_and_refused_if_cut_short(tmp_path, compress):
    data = compress(ZOO.read_bytes()[:999]) + compress(ZOO.read_bytes()[999:])
    assert {entry.name for entry in read_target(written(tmp_path / "a", data), Options()).entries} == ZOO_KERNELS
    with pytest.raises(BadInputError, match="cannot be unpacked"):
        read_target(written(tmp_path / "a", data[:-500]), Options())


def test_a_compressed_file_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MEMBER_BYTES", 100_000)
    with pytest.raises(limits.LimitError):
        read_target(written(tmp_path / "a.gz", gzip.compress(bytes(1 << 20))), Options())


def test_attachments_of_an_unknown_kind_stay_in_the_file(tmp_path):
    recording = read_archive(RECORDING)
    process = replace(recording.processes[0], attachments=(Attachment("from the future", {}, bytes(32 << 20)),))
    write_archive(replace(recording, processes=(process,)), tmp_path / "big.ikp", overwrite=False)
    tracemalloc.start()
    try:
        assert figures(load_profile(tmp_path / "big.ikp")) == figures(load_profile(RECORDING))
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()
