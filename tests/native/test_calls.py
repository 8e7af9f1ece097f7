"""The collector follows every driver call that launches a kernel, captures a stream or changes a graph."""

import re

import pytest

from tests.native.support import NEWEST
from tests.support import ROOT

CALLS = (ROOT / "native/common/calls.h").read_text()
IDS = dict(re.findall(r"CBID_(cu\w+)\s*=\s*(\d+)", (NEWEST.includes[0] / "cupti_driver_cbid.h").read_text()))
OF_CONCERN = re.compile(r"cu(\w*Launch|Graph(Exec|Instantiate|NodeSetEnabled)|Stream(Begin|End))")
NOT_FOLLOWED = {
    "cuLaunch|cuLaunchGrid|cuLaunchGridAsync": "deprecated since CUDA 4; the shape is no argument",
    "cuLaunchCooperativeKernelMultiDevice": "deprecated; it cannot be paused on one device",
    "cuLaunchHostFunc(_v2)?": "it launches no kernel",
    "cuGraphExecGet(Flags|Id)": "it changes nothing",
    "cuStream(Begin|End)CaptureToCig": "it captures into a graphics API's command list",
}


def test_every_call_in_the_newest_headers_is_followed_or_excused():
    followed = set(re.findall(r"X\((cu\w+),", CALLS))
    excused = re.compile(f"({'|'.join(NOT_FOLLOWED)})(_ptsz)?")
    assert [
        name for name in IDS if OF_CONCERN.match(name) and name not in followed and not excused.fullmatch(name)
    ] == []


@pytest.mark.newest
def test_the_ids_that_older_headers_lack_are_right():
    written = dict(re.findall(r"X\((cu\w+), (\d+),", CALLS))
    assert written
    assert written == {name: IDS[name] for name in written}
