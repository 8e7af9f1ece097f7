"""A capture as a Profile with no measurement but its launch's shape, so that `analyze` opens its code."""

import hashlib
from pathlib import Path

from ikp_wb.workbench.captures.archive import read_capture
from ikp_wb.workbench.model.launches import LaunchShape
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.profile import Profile, ProfiledFunction


def read_capture_profile(path: Path) -> Profile:
    capture = read_capture(path)
    launch, digest = capture.manifest.launch, hashlib.sha256(capture.cubin).hexdigest()
    shape = LaunchShape(launch.grid, launch.block, launch.shared_bytes, 1)
    function = ProfiledFunction(capture.manifest.kernel, Measurements(shapes=(shape,)), digest)
    return Profile(str(path), (function,), {digest: capture.cubin})
