"""Records two stretches of itself into the folder that is its argument."""

import sys
from pathlib import Path

import torch

sys.path += sys.argv[2:]  # Where ikp-wb and what it needs are.
from ikp_wb.workbench.record import live

live.arm()
values = torch.ones(1 << 24, device="cuda")
for name, launches in ("first", 5), ("second", 8):
    values.cos_()
    with live.recording(Path(sys.argv[1], f"{name}.ikp")):
        for _ in range(launches):
            values.sin_()
