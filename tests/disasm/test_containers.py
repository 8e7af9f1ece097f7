import struct
import subprocess
from collections import Counter

import pytest

from benchmarks.libraries import nvidia_tool
from ikp_wb.disasm import limits
from ikp_wb.disasm.containers.extent import Extent
from ikp_wb.disasm.containers.image import Codec, Kind
from ikp_wb.disasm.containers.scan import scan_file, scan_folder
from ikp_wb.disasm.containers.scratch import Scratch
from ikp_wb.disasm.containers.staging import Staged
from ikp_wb.disasm.errors import BadInputError
from tests.containers import LZ4, PTX, SPILL_80, ZOO, ZSTD, archive, entry, fatbin, wheel, written
from tests.support import CUBINS, gencode, nvcc

SCRATCH = Scratch()


def scan(path):
    return scan_file(Extent.of_file(path, path.name), SCRATCH)


def images(path, kind=Kind.CUBIN):
    return [image for unit in scan(path).units for image in unit if image.kind is kind]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """One kernel for two architectures, in every container that the toolchain makes."""
    folder = tmp_path_factory.mktemp("built")
    written(folder / "k.cu", "__global__ void twice(float* x) { x[threadIdx.x] *= 2; }\nint main() {}\n")
    both = [gencode("sm_80"), gencode("sm_90a"), "k.cu"]
    nvcc("-c", "-Xcompiler=-fPIC", *both, "-o", "plain.o", cwd=folder)
    nvcc("-dc", *both, "-o", "an_object_with_a_long_name.o", cwd=folder)
    nvcc("-fatbin", "-Xfatbin=-compress-all", *both, "-o", "zstd.fatbin", cwd=folder)
    nvcc("-fatbin", "-Xfatbin=-compress-all", "--compress-mode=speed", *both, "-o", "lz4.fatbin", cwd=folder)
    for command in (
        "gcc -shared plain.o -o lib.so",
        "gcc plain.o -Wl,--unresolved-symbols=ignore-all -o app",
        "ar rcs lib.a plain.o an_object_with_a_long_name.o",
    ):
        subprocess.run(command.split(), cwd=folder, check=True)
    return folder


@pytest.mark.parametrize(
    "name", ["plain.o", "an_object_with_a_long_name.o", "zstd.fatbin", "lz4.fatbin", "lib.so", "app", "lib.a"]
)
def test_cubins_equal_those_that_cuobjdump_extracts(built, name, tmp_path):
    subprocess.run([nvidia_tool("cuobjdump"), "-xelf", "all", built / name], cwd=tmp_path, check=True)
    theirs = Counter(path.read_bytes() for path in tmp_path.iterdir())
    assert theirs.total() >= 2
    assert Counter(image.read() for image in images(built / name)) == theirs


@pytest.mark.parametrize(
    ("name", "codec"), [("plain.o", Codec.PLAIN), ("zstd.fatbin", Codec.ZSTD), ("lz4.fatbin", Codec.LZ4)]
)
def test_an_entry_states_its_codec_and_architecture(built, name, codec):
    assert [(image.codec, str(image.arch)) for image in images(built / name)] == [(codec, "sm_80"), (codec, "sm_90a")]


def test_an_archive_member_is_named_in_full(built):
    assert images(built / "lib.a")[-1].origin == "lib.a(an_object_with_a_long_name.o)#2"


def test_a_wheel_gives_the_cubins_of_its_libraries(built, tmp_path):
    members = [("pkg/__init__.py", b"pass"), ("pkg/lib.so", (built / "lib.so").read_bytes())]
    found = images(written(tmp_path / "pkg.whl", wheel(members)))
    assert [image.read() for image in found] == [image.read() for image in images(built / "lib.so")]
    assert found[0].origin == "pkg.whl(pkg/lib.so)#1"


@pytest.mark.parametrize("tail", [b"", b"a section that lies after the tables"])
def test_a_cubin_kept_as_plain_data_is_found(tmp_path, tail):
    cubin = bytearray(ZOO.read_bytes())
    if tail:
        last = int.from_bytes(cubin[40:48], "little") + 64 * (int.from_bytes(cubin[60:62], "little") - 1)
        struct.pack_into("<QQ", cubin, last + 24, len(cubin), len(tail))
    data = written(tmp_path / "data", fatbin(b"only the magic") + cubin + tail + b"other data")
    subprocess.run(["ld", "-r", "-b", "binary", data, "-o", tmp_path / "data.o"], check=True)
    assert [image.read() for image in images(tmp_path / "data.o")] == [cubin + tail]


def test_bsd_names_and_odd_sizes(tmp_path):
    path = written(tmp_path / "lib.a", archive([("odd/", b"x"), ("#1/12", b"zoo.cubin\0\0\0" + ZOO.read_bytes())]))
    assert [(image.origin, image.read()) for image in images(path)] == [("lib.a(zoo.cubin)", ZOO.read_bytes())]


def test_containers_may_be_padded_and_empty(tmp_path):
    one = fatbin(entry(ZOO.read_bytes(), 90), entry(b".version 8.0\0", 90, kind=PTX, flags=ZSTD))
    path = written(tmp_path / "f", one + bytes(5000) + fatbin() + one)
    assert [len(unit) for unit in scan(path).units] == [2, 2]
    assert images(path, Kind.PTX)[0].read() == b".version 8.0"


@pytest.mark.parametrize("name", ["../escaped", "{folder}/escaped"])
def test_a_members_name_never_becomes_a_path(tmp_path, monkeypatch, name):
    path = written(tmp_path / "in/w.whl", wheel([(name.format(folder=tmp_path), ZOO.read_bytes())]))
    monkeypatch.chdir(path.parent)
    (image,) = images(path)
    assert image.stored.path.name.isdigit()
    assert not (tmp_path / "escaped").exists()


def test_unpacked_files_go_with_their_scratch_folder():
    scratch = Scratch()
    path = scratch.write(b"x")
    del scratch
    assert not path.parent.exists()


@pytest.mark.parametrize("keep", [10, 40, 100, -1])
def test_a_cut_off_fatbin_is_refused(tmp_path, keep):
    with pytest.raises(BadInputError, match="cut short"):
        scan(written(tmp_path / "f", fatbin(entry(ZOO.read_bytes(), 90))[:keep]))


@pytest.mark.parametrize("codec", [ZSTD, LZ4])
@pytest.mark.parametrize(
    ("declared", "complaint"),
    [(100, "does not decompress"), (1 << 29, "does not decompress"), (1 << 40, "past the limit")],
)
def test_a_false_decompressed_size_is_refused(tmp_path, codec, declared, complaint):
    (image,) = images(written(tmp_path / "f", fatbin(entry(bytes(1 << 20), 90, flags=codec, declared_size=declared))))
    with pytest.raises(BadInputError, match=complaint):
        image.read()


def test_nesting_has_a_limit(tmp_path):
    data = ZOO.read_bytes()
    for depth in range(limits.MAX_NESTING):
        data = (archive, wheel)[depth % 2]([("inner", data)])
    assert len(images(written(tmp_path / "deep", data))) == 1
    with pytest.raises(limits.LimitError, match="containers around it"):
        scan(written(tmp_path / "deeper", archive([("inner", data)])))


@pytest.mark.parametrize(
    ("limit", "value", "container"),
    [
        ("MAX_IMAGES", 2, lambda cubin: fatbin(*[entry(cubin, 90)] * 3)),
        ("MAX_IMAGES", 2, lambda cubin: archive([("a", cubin)] * 3)),
        ("MAX_FILES", 2, lambda cubin: archive([("a", b"")] * 3)),
        ("MAX_FILES", 2, lambda cubin: wheel([(name, b"") for name in "abc"])),
        ("MAX_MEMBER_BYTES", 1000, lambda cubin: wheel([("a", cubin)])),
        ("MAX_UNPACKED_BYTES", ZOO.stat().st_size, lambda cubin: wheel([("a", cubin), ("b", cubin)])),
    ],
)
def test_counts_and_sizes_have_limits(tmp_path, monkeypatch, limit, value, container):
    path = written(tmp_path / "f", container(ZOO.read_bytes()))
    scan(path)
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(limits.LimitError, match=f"past the limit of {value:,}"):
        scan(path)


def test_a_damaged_member_costs_only_itself(tmp_path):
    path = written(tmp_path / "lib.a", archive([("bad/", fatbin(b"short")), ("good/", ZOO.read_bytes())]))
    contents = scan(path)
    assert [unit[0].origin for unit in contents.units] == ["lib.a(good)"]
    assert "lib.a(bad)" in contents.unread[0]


def test_a_folder_is_read_once_and_not_left(tmp_path):
    written(tmp_path / "outside/spill.cubin", SPILL_80.read_bytes())
    real = written(tmp_path / "in/lib.so.1", ZOO.read_bytes())
    for link, target in (("lib.so", real), ("loop", real.parent), ("out", tmp_path / "outside"), ("dead", "nothing")):
        (real.parent / link).symlink_to(target)
    assert [unit[0].origin for unit in scan_folder(Staged(real.parent, "in"), SCRATCH).units] == ["lib.so.1"]


def test_a_file_that_is_rebuilt_while_open_is_not_misread(tmp_path):
    (image,) = images(written(tmp_path / "k.cubin", ZOO.read_bytes()))
    written(tmp_path / "k.cubin", ZOO.read_bytes() + bytes(8))
    with pytest.raises(BadInputError, match="changed while it was open"):
        image.read()


def test_a_concatenated_entry_gives_each_image_as_cuobjdump_extracts_it(tmp_path):
    """The file is from `fatbinary --concat` of CUDA 13.5, with one kernel as cubin and as PTX for two architectures."""
    path = CUBINS / "concat.fatbin"
    subprocess.run([nvidia_tool("cuobjdump"), "-xelf", "all", path], cwd=tmp_path, check=True)
    assert Counter(image.read() for image in images(path)) == Counter(each.read_bytes() for each in tmp_path.iterdir())
    assert [str(image.arch) for image in images(path)] == ["sm_80", "sm_90a"]
    targets = [image.read().partition(b".target ")[2].split()[0] for image in images(path, Kind.PTX)]
    assert targets == [b"sm_80", b"sm_90a"]
