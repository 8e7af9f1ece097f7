"""A PyTorch step with a Triton kernel, cuBLAS, cuDNN attention and a CUDA graph. It prints a digest of its results.

With --time it also prints the seconds that batches of so many steps took, with a Triton kernel that is tuned and with
one that spills. Under torchrun the ranks sum their results.
"""

import argparse
import hashlib
import json
import os
import time

import torch
import torch.distributed as dist
import triton
import triton.language as tl
from torch.nn.attention import SDPBackend, sdpa_kernel

SIZE = 4096
HEIGHTS = {"tuned": 128, "spilling": 256}  # Of a tile. Four warps cannot hold the taller one in registers.


@triton.jit
def matmul(a, b, c, size: tl.constexpr, height: tl.constexpr, width: tl.constexpr, depth: tl.constexpr):
    rows = tl.program_id(0) * height + tl.arange(0, height)
    columns = tl.program_id(1) * width + tl.arange(0, width)
    inner = tl.arange(0, depth)
    total = tl.zeros((height, width), tl.float32)
    for start in range(0, size, depth):
        x = tl.load(a + rows[:, None] * size + (start + inner)[None, :])
        y = tl.load(b + (start + inner)[:, None] * size + columns[None, :])
        total += tl.dot(x, y)
    tl.store(c + rows[:, None] * size + columns[None, :], total.to(tl.float16))


def step(a, b, query, height=HEIGHTS["tuned"]):
    c = torch.empty_like(a)
    matmul[SIZE // height, SIZE // 128](a, b, c, SIZE, height, 128, 64)
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        attended = torch.nn.functional.scaled_dot_product_attention(query, query, query)
    return c, a @ b, torch.softmax(a, 1), attended


def seconds(steps, inputs, height):
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(steps):
        step(*inputs, height)
    torch.cuda.synchronize()
    return time.perf_counter() - start


def train(steps=5):
    network = torch.nn.Sequential(torch.nn.Linear(SIZE, SIZE), torch.nn.GELU(), torch.nn.Linear(SIZE, 1)).cuda()
    optimizer, batch = torch.optim.SGD(network.parameters(), 1e-4), torch.randn(SIZE, SIZE, device="cuda")
    for _ in range(steps):
        optimizer.zero_grad()
        network(batch).square().mean().backward()
        optimizer.step()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--time", type=int, nargs="*", default=(), metavar="N")
    parser.add_argument("--profile", action="store_true", help="run a step under torch.profiler too")
    parser.add_argument("--train", action="store_true", help="train a small network too")
    options = parser.parse_args()
    torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    torch.manual_seed(0)
    shapes = (SIZE, SIZE), (SIZE, SIZE), (4, 16, 2048, 128)
    inputs = [torch.randn(shape, device="cuda", dtype=torch.half) for shape in shapes]
    results = list(step(*inputs))
    if options.time:
        batches = [{name: seconds(steps, inputs, height) for name, height in HEIGHTS.items()} for steps in options.time]
        print(json.dumps(batches))
        return
    seconds(3, inputs, HEIGHTS["tuned"])
    if options.train:
        train()

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results.append(torch.erfinv(results[2]))
    for _ in range(20):
        graph.replay()
    if options.profile:
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
            results += step(*inputs)
    results = [result.cpu() for result in results]
    if "RANK" in os.environ:
        # Gloo, since NCCL refuses two ranks on one GPU.
        dist.init_process_group("gloo")
        results = [results[0].float()]
        dist.all_reduce(results[0])
        dist.destroy_process_group()
    digest = hashlib.sha256(b"".join(result.contiguous().numpy().tobytes() for result in results)).hexdigest()
    print(digest + "\n", end="")  # In one write, since the ranks share the stream.


main()
