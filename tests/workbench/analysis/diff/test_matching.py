import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ikp_wb.workbench.analysis.diff.align import best_matches, in_order, side_by_side
from ikp_wb.workbench.analysis.diff.matching import match_entries
from ikp_wb.workbench.analysis.diff.names import stable_name
from ikp_wb.workbench.program import open_program
from tests.support import CUBINS


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("_ZN31_GLOBAL__N__8432c4a2_4_a_cu_tab4anonEPf", "_ZN39_GLOBAL__N__00ff00ff_7_copy_cu_1234abcd4anonEPf"),
        ("__nv_static_20__8432c4a2_4_a_cu_tab__Z4statPf", "_Z4statPf"),
        ("_ZN29_INTERNAL_8432c4a2_4_a_cu_tab2hhEf", "_ZN29_INTERNAL_11112222_4_b_cu_tab2hhEf"),
        ("_ZN3cub17CUB_200802_SM_9006reduceEv", "_ZN3cub18CUB_300001_SM_10006reduceEv"),
    ],
)
def test_a_name_is_stable_across_folders_and_toolkits(one, other):
    assert stable_name(one) == stable_name(other)
    assert "_" not in stable_name(one)


def matched(olds, news):
    """Each function is a name, an architecture, and the kernel of spill.cu whose code it has."""
    real = {entry.name: entry for entry in open_program(CUBINS / "spill.sm_80.cubin").entries}
    described = {}
    for name, arch, code in (*olds, *news):
        entry = real[code]
        cubin = Renamed(entry.cubin(), name, code)
        described[replace(entry, arch=arch, info=entry.info._replace(name=name), cubin=lambda cubin=cubin: cubin)] = (
            name,
            arch,
            code,
        )
    entries = list(described)
    pairs = match_entries(entries[: len(olds)], entries[len(olds) :])
    return {(described.get(old), described.get(new)) for old, new in pairs}


class Renamed:
    def __init__(self, cubin, name, code):
        self.elf, self.sm = cubin.elf, cubin.sm
        self.code = {name: cubin.code(code)}.get


def test_functions_are_matched_through_new_parameters_arguments_and_names():
    pairs = [
        (("_Z1fPf", "sm_80", "k_spill"), ("_Z1fPfi", "sm_80", "k_spill64")),
        (("_Z1gILi1EEvv", "sm_80", "k_pred"), ("_Z1gILi2EEvv", "sm_80", "k_callee")),
        (("before", "sm_80", "k_array"), ("after", "sm_80", "k_array")),
    ]
    gone, come = ("gone", "sm_80", "k_printf"), ("come", "sm_80", "k_uniform")
    olds, news = zip(*pairs, strict=True)
    assert matched([*olds, gone], [come, *news]) == {*pairs, (gone, None), (None, come)}


def test_each_architecture_is_matched_with_itself():
    olds = [("k", "sm_80", "k_spill"), ("k", "sm_90", "k_spill")]
    news = [("k", "sm_90a", "k_pred"), ("k", "sm_120", "k_spill")]
    assert matched(olds, news) == {(olds[0], None), (olds[1], news[0]), (None, news[1])}


def test_variants_of_one_name_are_matched_by_their_code():
    variants = [("mm", "sm_80", code) for code in ("k_spill", "k_pred", "k_array")]
    assert matched(variants, variants[::-1]) == {(variant, variant) for variant in variants}


def longest_common(old, new):
    lengths = [[0] * (len(new) + 1) for _ in range(len(old) + 1)]
    for row, left in enumerate(old):
        for column, right in enumerate(new):
            skipped = max(lengths[row][column + 1], lengths[row + 1][column])
            lengths[row + 1][column + 1] = lengths[row][column] + 1 if left == right else skipped
    return lengths[-1][-1]


@given(st.lists(st.integers(0, 4), max_size=12), st.lists(st.integers(0, 4), max_size=12))
def test_short_sequences_are_aligned_as_well_as_can_be(old, new):
    pairs = best_matches(range(len(old)), range(len(new)), lambda left, right: old[left] == new[right])
    assert len(pairs) == longest_common(old, new)
    assert in_order(pairs) == pairs


@given(st.permutations(range(9)))
def test_the_longest_ordered_run_is_found(order):
    assert len(in_order(list(enumerate(order)))) == longest_common(range(9), order)


@given(st.integers(0, 9), st.integers(0, 9), st.randoms(use_true_random=False))
def test_side_by_side_shows_everything_once(old_count, new_count, chance: random.Random):
    paired = chance.randint(0, min(old_count, new_count))
    old_of = dict(zip(chance.sample(range(new_count), paired), chance.sample(range(old_count), paired), strict=True))
    rows = side_by_side(range(old_count), range(new_count), old_of)
    assert sorted(old for old, _ in rows if old is not None) == list(range(old_count))
    assert [new for _, new in rows if new is not None] == list(range(new_count))
