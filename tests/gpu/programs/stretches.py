"""Records two stretches, with other kernels around them, and prints the launches of each kernel in each."""

import json
import sys

import torch

sys.path += sys.argv[1:]  # Where ikp-wb and what it needs are.
import ikp_wb

ikp_wb.arm()
x = torch.randn(4096, 1024, device="cuda", dtype=torch.bfloat16)
with ikp_wb.record() as first:
    for _ in range(20):
        x * x
x.sin()
with ikp_wb.record() as second:
    for _ in range(30):
        x.softmax(1)
x.cos()

print(first.report(), second._repr_html_(), sep="\n")
launches = [
    {each.display_name: sum(s["launches"] for s in each.to_dict()["launches"]) for each in run}
    for run in (first, second)
]
print(json.dumps(launches))
