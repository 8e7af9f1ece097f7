"""Address traces from an H100, against their kernels' source, CUPTI's counts and the hardware's counters."""

import io
import json
from functools import cache

import numpy as np
import pytest
import zstandard

import ikp_wb
from ikp_wb.workbench.analysis.measured.memory import traced_memory
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.accesses import ACCESS, Site, Trace
from ikp_wb.workbench.recording.archive import read_archive
from tests import traced_patterns
from tests.support import DATA, ROOT

SAMPLES = ROOT / "samples/memory"
RECORDED = sorted(path.stem for path in SAMPLES.glob("*.ikp"))
KINDS = DATA / "collected/access_kinds.ikp"


@cache
def sample(kernel):
    return ikp_wb.open(SAMPLES / f"{kernel}.ikp")[kernel]


@pytest.fixture(scope="module")
def kept():
    """The sites and the requests that `--keep-trace` kept."""
    (raw,) = (each for each in read_archive(KINDS).processes[0].attachments if each.kind == "accesses")
    records = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(raw.payload), read_across_frames=True).read()
    return [Site(**site) for site in raw.fields["sites"]], np.frombuffer(records, ACCESS)


@pytest.mark.parametrize("kernel", RECORDED)
def test_a_trace_agrees_with_the_source_and_with_the_hardware(kernel):
    analysis = sample(kernel).analysis
    traced_patterns.check_against_source(analysis)
    traced_patterns.check_against_counts(analysis.memory, analysis.measured)
    traced_patterns.check_l2_hit_rate(analysis)


def test_the_rarer_kinds_of_access_agree_with_the_counts(kept):
    sites, requests = kept
    analysis = ikp_wb.open(KINDS)["kinds"].analysis
    memory = traced_memory(analysis.code, Trace("NVBit", sites, lambda: [requests]), ())
    traced_patterns.check_against_counts(memory, analysis.measured, but=traced_patterns.scattered_copy(analysis))
    counted = analysis.measured.values[metrics.LOCAL_SECTORS]
    assert memory.transfers("local")[0] == {offset: count for offset, count in counted.items() if count}


@pytest.mark.parametrize(
    ("kernel", "rule", "advice"),
    [
        ("column", "uncoalesced-access", "a column of parameter 1, whose rows are 4,096 bytes long"),
        ("gather", "uncoalesced-access", "follow no stride in parameter 1"),
        ("transpose", "bank-conflict", "pad each row from 128 to 132 bytes"),
        ("weigh", "repeated-global-read", "Load those 4 KiB once"),
        ("naive_matmul", "repeated-global-read", "Load those 24 KiB once"),
    ],
)
def test_a_finding_gives_the_fix_that_the_trace_shows(kernel, rule, advice):
    (finding,) = sample(kernel).findings
    assert finding.rule == rule
    assert advice in " ".join(remedy.text for remedy in finding.remedies)


@pytest.mark.parametrize("kernel", ["copy", "stencil", "tiled_matmul"])
def test_a_trace_adds_no_finding_to_clean_code(kernel):
    assert not sample(kernel).findings


def test_the_busiest_address_of_an_atomic_is_named():
    (stream,) = (s for s in sample("histogram").analysis.memory.whole.streams if s.atomics and s.memory == "global")
    assert (stream.atomics.addresses, stream.atomics.busiest[0]) == (241, (7 * 4, 64 * 256 // 2))


def test_text_json_and_frames_give_the_same_figures():
    weigh = sample("weigh")
    assert "every block reads all of parameter 2 (4 KiB)" in weigh.report()
    (place,) = (each for each in weigh.to_dict()["locality"]["places"] if each["name"] == "parameter 2")
    row = weigh.frame("locality").set_index("name").loc["parameter 2"]
    assert (place["lines"], place["blocks_per_line"]) == (row["lines"], row["blocks_per_line"]) == (32, 512)
    assert set(weigh.frame("miss_curve")["mark"].dropna()) == {"L1", "L2"}


def as_ikp_writes_it(path, sites, requests):
    """IKP calls both addresses of a `cp.async` global, and so too a generic one."""
    copies = {site.offset for site in sites if site.memory == "global"}
    with path.open("w") as file:
        for request in requests:
            site = sites[request["site"]]
            space = "global" if site.offset in copies or site.memory == "generic" else site.memory
            place = {"pc_offset": site.offset, "cta": int(request["block"]), "warp": int(request["warp"])}
            kind = {"access_size": site.width, "is_load": int(site.operation == "load"), "space": space}
            lanes = {"active_mask": int(request["lanes"]), "addrs": request["addresses"].tolist()}
            print(json.dumps(place | kind | lanes), file=file)


def imported(folder, sites, requests):
    (cubin,) = read_archive(KINDS).cubins.values()
    (folder / "kinds.cubin").write_bytes(cubin)
    as_ikp_writes_it(trace := folder / "mem_trace_kinds_0.jsonl", sites, requests)
    return ikp_wb.open(folder / "kinds.cubin", profiles=[trace])["kinds"].analysis


def test_ikp_s_file_gives_the_same_figures_but_for_generic_accesses(kept, tmp_path):
    theirs, own = imported(tmp_path, *kept), ikp_wb.open(KINDS)["kinds"].analysis
    (generic,) = (site.offset for site in kept[0] if site.memory == "generic")
    assert theirs.memory.locality.caveat == "generic accesses count as global"
    assert theirs.memory.transfers("global")[0] | {generic: 0} == own.memory.transfers("global")[0] | {generic: 0}
    assert theirs.memory.transfers("shared")[0].keys() == own.memory.transfers("shared")[0].keys() - {generic}


def test_a_file_that_ends_at_a_round_number_may_be_cut_off(kept, tmp_path):
    sites, requests = kept
    assert "only the launch's start" in imported(tmp_path, sites, np.resize(requests, 1024)).memory.locality.caveat
