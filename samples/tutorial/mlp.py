"""A PyTorch MLP block with one Triton kernel, whose tile is too large for 4 warps. Usage: python mlp.py [NUM_WARPS]"""

import sys

import torch
import triton
import triton.language as tl
from torch.nn import functional

SIZE, ROWS, COLUMNS, DEPTH, STEPS = 4096, 128, 256, 64, 50


@triton.jit
def matmul_relu(a, b, c, size: tl.constexpr, rows: tl.constexpr, columns: tl.constexpr, depth: tl.constexpr):
    row = tl.program_id(0) * rows + tl.arange(0, rows)
    column = tl.program_id(1) * columns + tl.arange(0, columns)
    total = tl.zeros((rows, columns), tl.float32)
    for start in range(0, size, depth):
        k = start + tl.arange(0, depth)
        left = tl.load(a + row[:, None] * size + k[None, :])
        right = tl.load(b + k[:, None] * size + column[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + row[:, None] * size + column[None, :], tl.maximum(total, 0).to(tl.float16))


def block(x, up, down, warps):
    normed = functional.layer_norm(x, [SIZE])
    hidden = torch.empty_like(x)
    matmul_relu[SIZE // ROWS, SIZE // COLUMNS](normed, up, hidden, SIZE, ROWS, COLUMNS, DEPTH, num_warps=warps)
    return x + hidden @ down


def main(warps):
    x, up, down = (torch.randn(SIZE, SIZE, device="cuda", dtype=torch.float16) / 64 for _ in range(3))
    expected = x + (functional.layer_norm(x, [SIZE]) @ up).relu() @ down
    for _ in range(STEPS):
        result = block(x, up, down, warps)
    print(f"largest error: {(result - expected).abs().max():.4f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 4)
