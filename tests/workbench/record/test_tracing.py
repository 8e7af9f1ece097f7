"""Reading the tracer's pipe, with a function in the tracer's place. tests/gpu has the real one."""

from pathlib import Path

import numpy as np
import pytest

from ikp_wb.workbench.model.accesses import ACCESS
from ikp_wb.workbench.record.tracing import CHUNK, TraceError, TracePipe

SITES = b"scale\t16\t0\tLDG.E.64\nhelper\t32\t0\tSTS\n\n"
END = np.array([(0xFFFFFFFF, *[0] * 8)], ACCESS).tobytes()


def read(written):
    with TracePipe("scale") as pipe:
        sites, chunks = pipe.read(lambda: written and Path(pipe.variables["IKP_WB_TRACE_PIPE"]).write_bytes(written))
        return sites, sum(map(len, chunks))


@pytest.mark.parametrize("requests", [0, CHUNK - 1, CHUNK, CHUNK + 1])
def test_every_request_arrives_and_the_end_is_not_one(requests):
    sites, count = read(SITES + np.zeros(requests, ACCESS).tobytes() + END)
    assert [(site.offset, site.memory, site.width) for site in sites] == [(16, "global", 8), (None, "shared", 4)]
    assert count == requests


@pytest.mark.parametrize(
    ("written", "said"),
    [
        (b"", "did not see the launch"),
        (b"!CUDA_ERROR_OUT_OF_MEMORY\n", "could not be traced: CUDA_ERROR_OUT_OF_MEMORY"),
        (SITES + np.zeros(3, ACCESS).tobytes(), "did not reach its end"),
    ],
    ids=["silent", "refused", "cut off"],
)
def test_a_part_of_a_trace_does_not_pass_for_all_of_it(written, said):
    with pytest.raises(TraceError, match=said):
        read(written)
