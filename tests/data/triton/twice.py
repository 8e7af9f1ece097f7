"""A Triton kernel that inlines one function twice. Run it to compile it into TRITON_CACHE_DIR; no GPU is needed.

twice.cubin, twice.ttgir and commented.ptx are what Triton 3.6 made of it as /src/twice.py. They hold its line numbers.
"""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def fetch(pointers):
    return tl.load(pointers)


@triton.jit
def twice(a, b, out, n):
    lanes = tl.arange(0, 128)
    total = fetch(a + lanes)
    for start in range(0, n, 128):
        total += tl.exp2(fetch(b + start + lanes))
    tl.store(out + lanes, total)


signature = {"a": "*fp32", "b": "*fp32", "out": "*fp32", "n": "i32"}
triton.compile(ASTSource(twice, signature), target=GPUTarget("cuda", 90, 32))
