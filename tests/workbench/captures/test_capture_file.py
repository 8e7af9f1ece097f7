"""Format 1, on captures from a real GPU. Those files are never rewritten."""

import json
import random
import struct
import zipfile

import pytest
import zstandard

import ikp_wb
from ikp_wb.workbench.captures.archive import read_capture, write_capture
from ikp_wb.workbench.captures.files import MANIFEST
from ikp_wb.workbench.captures.model import CaptureError
from tests.support import CAPTURES
from tests.support import ikp_wb as command

SCALE = CAPTURES / "scale.ikpc"


def whole(path):
    capture = read_capture(path)
    return capture.manifest, capture.cubin, capture.ptx, [*capture.memory("before")], [*capture.memory("after")]


def rezipped(folder, edit=lambda manifest: None, **members):
    """As a zip tool would save it again: deflated, and in another order."""
    with zipfile.ZipFile(SCALE) as source, zipfile.ZipFile(folder / "edited.ikpc", "w", zipfile.ZIP_DEFLATED) as copy:
        manifest = json.loads(source.read(MANIFEST))
        edit(manifest)
        contents = {name: source.read(name) for name in source.namelist()} | {MANIFEST: json.dumps(manifest)} | members
        for name, data in sorted(contents.items()):
            if data is not None:
                copy.writestr(name, data)
    return folder / "edited.ikpc"


def test_a_capture_holds_the_programs_launch_and_data():
    capture = read_capture(SCALE)
    launch = capture.manifest.launch
    out, source, count = struct.unpack("<QQi", launch.parameters)
    memory = {block.address: data for block, data in capture.memory("before")}
    assert (capture.manifest.kernel, launch.grid, launch.block, count) == ("scale", (4, 1, 1), (256, 1, 1), 1000)
    assert struct.unpack_from("<3i", memory[source]) == (1, 8, 15)
    assert struct.unpack_from("<3i", memory[out]) == (3, 17, 31)


def test_a_capture_holds_the_attributes_of_its_launch():
    launch = read_capture(CAPTURES / "clustered.ikpc").manifest.launch
    assert (launch.cluster, launch.shared_bytes, launch.cooperative) == ((2, 1, 1), 100 << 10, False)


@pytest.mark.parametrize("path", sorted(CAPTURES.glob("*.ikpc")), ids=lambda path: path.stem)
def test_a_capture_is_the_same_after_it_is_written_again(path, tmp_path):
    write_capture(read_capture(path), tmp_path / "copy.ikpc", overwrite=False)
    assert whole(tmp_path / "copy.ikpc") == whole(path)


def test_analyze_opens_the_code_with_its_launch_shape(tmp_path):
    for path in (SCALE, rezipped(tmp_path, lambda manifest: manifest.update(later="ignored"))):
        (kernel,) = ikp_wb.open(path)
        assert (kernel.name, kernel.analysis.occupancy.threads) == ("scale", 256)


def test_a_write_that_fails_leaves_nothing(tmp_path):
    damaged = read_capture(rezipped(tmp_path, **{"before/0.zst": b"not a frame"}))
    with pytest.raises(CaptureError):
        write_capture(damaged, tmp_path / "copy.ikpc", overwrite=False)
    assert [path.name for path in tmp_path.iterdir()] == ["edited.ikpc"]


@pytest.mark.parametrize(
    ("edit", "members", "message"),
    [
        (lambda m: m.update(format=2, regions="changed"), {}, "format 2"),
        (lambda m: m.pop("launch"), {}, "launch"),
        (lambda m: m["launch"].update(grid=[0, 1, 1]), {}, "shape is out of range"),
        (lambda m: m["launch"].update(attributes={"4": "AAAA"}), {}, "attribute"),
        (lambda m: m["regions"].reverse(), {}, "out of order"),
        (lambda m: m["regions"][-1].update(size=1 << 60), {}, "out of range"),
        (lambda m: m["before"][0].update(address=8), {}, "not inside a region"),
        (lambda m: None, {"before/0.zst": None}, "before/0.zst"),
        (lambda m: None, {"before/0.zst": zstandard.compress(b"x")}, "shorter"),
        (lambda m: None, {"before/0.zst": zstandard.compress(bytes(1 << 24))}, "larger than it can be"),
    ],
)
def test_a_capture_that_is_not_as_the_format_says_is_refused(edit, members, message, tmp_path):
    with pytest.raises(CaptureError, match=message):
        whole(rezipped(tmp_path, edit, **members))


def test_damage_anywhere_is_refused_or_changes_nothing(tmp_path):
    data, original, generator = SCALE.read_bytes(), whole(SCALE), random.Random(0)
    refused = 0
    for at in [*generator.sample(range(len(data)), 100), *range(len(data) - 400, len(data), 3)]:
        (tmp_path / "damaged.ikpc").write_bytes(data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :])
        try:
            # With its name damaged, the PTX is a member that the reader does not know.
            assert whole(tmp_path / "damaged.ikpc") in (original, (*original[:2], None, *original[3:]))
        except CaptureError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize("verb", ["analyze", "replay", "try"])
def test_a_capture_that_is_cut_off_gets_one_clear_line(verb, tmp_path):
    (tmp_path / "cut.ikpc").write_bytes(SCALE.read_bytes()[:5000])
    done = command(verb, "cut.ikpc", cwd=tmp_path)
    assert done.returncode == 2
    assert (
        done.stderr == "ikp-wb: error: cut.ikpc is a damaged capture: it is cut off. Copy it again, or capture again\n"
    )
