import struct

from ikp_wb.workbench.captures.model import Block, Launch, Manifest, Region
from ikp_wb.workbench.experiments.layout import GRANULE, plan_layout
from ikp_wb.workbench.experiments.worker.addresses import Move, with_pointers_moved

BASE = 0x7F00_0000_0000
GIB = 1 << 30


def layout_of(regions, pointers, before=(), offsets=None):
    launch = Launch((1, 1, 1), (1, 1, 1), 0, struct.pack(f"<{len(pointers)}Q", *pointers))
    manifest = Manifest(1, "k", 90, launch, tuple(regions), tuple(before), ())
    manifest.validate()
    return plan_layout(manifest, offsets or range(0, 8 * len(pointers), 8))


def test_neighbours_share_one_mapping_and_host_memory_stays_on_the_host():
    regions = [Region(BASE + at, 512, "device", "parameter") for at in (0, 1024)]
    layout = layout_of([*regions, Region(BASE + GRANULE + 64, 512, "host", "parameter")], [BASE])
    assert [(area.kind, area.address - BASE, area.size) for area in layout.areas] == [
        ("device", 0, GRANULE),
        ("host", GRANULE, GRANULE),
    ]


def test_of_a_pool_only_what_is_in_use_or_pointed_to_is_mapped():
    pool = Region(BASE, 112 * GIB, "device", "parameter")
    layout = layout_of([pool], [BASE + 50 * GIB], before=[Block(BASE + 4096, 4096)])
    assert layout.spans == [(BASE, BASE + (32 << 20)), (BASE + 50 * GIB, BASE + 51 * GIB)]


def test_each_pointer_into_an_allocation_begins_a_buffer():
    layout = layout_of([Region(BASE, 4096, "device", "parameter")], [BASE + 1024, 7, BASE + 2048], offsets=[0, 8])
    assert [(each.start, each.end, each.name) for each in layout.buffers if each.pointed_to] == [
        (0, 1024, f"the allocation at {BASE:#x}"),
        (1024, 2048, "the buffer of parameter 1"),
        (2048, 4096, "the buffer of parameter 2 (its pointer at byte 8)"),
    ]


def test_variables_are_packed_apart_from_the_allocations_around_them():
    variables = [Region(BASE + 4, 4, "variable", "module", "a"), Region(BASE + 8, 300, "variable", "module", "b")]
    layout = layout_of([*variables, Region(BASE + 512, 512, "device", "parameter")], [BASE + 512])
    assert [layout.place(BASE + at) for at in (4, 10, 600)] == [(0, 0), (0, 258), (1, 600)]


def test_only_aligned_words_that_point_into_a_move_follow_it():
    data = b"\xff" * 4 + struct.pack("<3Q", BASE + 8, BASE + 4096, 5) + b"\xff"
    moved = with_pointers_moved(data, 4, [Move(BASE, BASE + 4096, 1 << 40)]).tobytes()
    assert moved == b"\xff" * 4 + struct.pack("<3Q", (1 << 40) + 8, BASE + 4096, 5) + b"\xff"
