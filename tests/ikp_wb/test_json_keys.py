"""`--keys` keeps part of each function in the JSON report."""

import pytest

import ikp_wb
from tests.support import DATA


@pytest.fixture
def spill_hot():
    return ikp_wb.open(DATA / "collected/format1.ikp")["spill_hot"]


def test_a_dot_reaches_into_objects_lists_and_mappings(spill_hot):
    whole = spill_hot.to_dict()
    assert spill_hot.to_dict(keys=["findings.id, spills.sites.offset", "census.late", "counters.loads"]) == {
        "name": "spill_hot",
        "arch": "sm_90",
        "findings": [{"id": finding["id"]} for finding in whole["findings"]],
        "spills": {"sites": [{"offset": site["offset"]} for site in whole["spills"]["sites"]]},
        "census": {"late": 0},
        "counters": None,
    }


def test_a_whole_key_wins_over_a_part_of_it(spill_hot):
    assert spill_hot.to_dict(keys="pressure.cap,pressure")["pressure"] == spill_hot.to_dict()["pressure"]


def test_what_is_not_asked_for_is_not_worked_out(spill_hot):
    first = spill_hot.to_dict(keys="blocks.start")["blocks"][0]
    assert first == {"start": 0}
    assert {"findings", "reconvergence", "spills"}.isdisjoint(vars(spill_hot.analysis))


@pytest.mark.parametrize(
    ("keys", "said", "hint"),
    [
        ("finding", "a function has no key 'finding'", "findings"),
        ("findings.saving.mean", "'findings.saving' has no key 'mean'", "low, high"),
        ("registers.count", "'registers' has no key 'count'", "no keys"),
        (",", "names no key", "registers"),
    ],
)
def test_an_unknown_key_is_refused_with_those_that_exist(spill_hot, keys, said, hint):
    with pytest.raises(ikp_wb.ERRORS, match=said) as error:
        spill_hot.to_dict(keys=keys)
    assert hint in error.value.hint


def test_the_document_has_a_census_only_if_the_functions_do():
    target = ikp_wb.open(DATA / "collected/format1.ikp", jobs=1)
    assert list(target.to_dict(keys="registers")) == ["schema", "functions", "warnings"]
    assert target.to_dict(keys="census")["census"]["sm_90"]["branches"] == 20
