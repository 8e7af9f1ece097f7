"""Steps of five kinds of program. It prints JSON: a digest of the results, and its kernels' times.

It reads a line from stdin before it uses the GPU or, with --warm-first, once it has warmed up. So many runs can load
their libraries side by side, and then take turns on the GPU.
"""

import argparse
import ctypes
import hashlib
import json
import os
import sys
import time
from collections import defaultdict
from contextlib import nullcontext, suppress

# So that two runs compute the same bits, and several fit on one GPU.
os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0 --xla_gpu_exclude_nondeterministic_ops=true"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


def llama(width, layers):
    """Return a function that makes the model on the GPU."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    def make():
        torch.use_deterministic_algorithms(True)
        torch.utils.deterministic.fill_uninitialized_memory = False
        torch.manual_seed(0)
        sizes = {"hidden_size": width, "intermediate_size": 3 * width, "num_attention_heads": width // 128}
        with torch.device("cuda"):
            return LlamaForCausalLM(LlamaConfig(vocab_size=8192, num_hidden_layers=layers, **sizes)).bfloat16()

    return make


# Each workload imports, and yields; sets up, and yields its step, a wait for the GPU, and its results as bytes.


def train(compiled=False):
    import torch

    make = llama(2048, 1 if compiled else 4)
    yield
    model, tokens = make(), torch.randint(8192, (16 if compiled else 8, 1024), device="cuda")
    model.model.embed_tokens.requires_grad_(False)  # Its deterministic gradient cannot be captured in a graph.
    optimizer = torch.optim.SGD(model.parameters(), 1e-2)
    forward = torch.compile(model, mode="reduce-overhead") if compiled else model

    def step():
        optimizer.zero_grad()
        with torch.cuda.nvtx.range("forward"):
            loss = forward(tokens, labels=tokens, use_cache=False).loss
        with torch.cuda.nvtx.range("backward"):
            loss.backward()
        optimizer.step()

    yield step, torch.cuda.synchronize, lambda: model.lm_head.weight.detach().float().cpu().numpy().tobytes()


def decode():
    import torch

    make = llama(1024, 8)
    yield
    model, last = make().eval(), [None]
    first = torch.ones((1, 1), dtype=torch.long, device="cuda")

    @torch.no_grad()
    def tokens():
        while True:
            token, cache = first, None
            for _ in range(4):
                last[0] = model(token, past_key_values=cache, use_cache=True)
                token, cache = last[0].logits.argmax(-1), last[0].past_key_values
                yield

    yield tokens().__next__, torch.cuda.synchronize, lambda: last[0].logits.float().cpu().numpy().tobytes()


def jax_gradient():
    import jax
    import jax.numpy as jnp

    yield
    keys = jax.random.split(jax.random.key(0), 5)
    batch = jax.random.normal(keys[4], (8192, 2048), jnp.bfloat16)
    held = [[jax.random.normal(key, (2048, 2048), jnp.bfloat16) / 45 for key in keys[:4]]]

    def loss(weights, x):
        for weight in weights:
            x = jax.nn.gelu(x @ weight)
        return -jax.nn.log_softmax(x.astype(jnp.float32))[:, 0].mean()

    update = jax.jit(lambda weights, x: jax.tree.map(lambda w, g: w - g / 100, weights, jax.grad(loss)(weights, x)))

    def step():
        held[0] = update(held[0], batch)

    yield step, lambda: jax.block_until_ready(held), lambda: jax.device_get(held[0][0]).tobytes()


def cupy_sort():
    import cupy

    yield
    values, last = cupy.arange(1 << 22, dtype=cupy.uint32) * 2654435761 >> 8, [None]

    def step():
        gathered = values[cupy.argsort(values)]
        last[0] = cupy.cumsum(cupy.bincount((gathered & 1023).astype(cupy.int32))) + gathered[:1024]

    yield step, cupy.cuda.runtime.deviceSynchronize, lambda: last[0].get().tobytes()


WORKLOADS = {
    "train": train,
    "compiled": lambda: train(compiled=True),
    "decode": decode,
    "jax": jax_gradient,
    "cupy": cupy_sort,
}


def seconds_of(steps, step, wait):
    start = time.perf_counter()
    for _ in range(steps):
        step()
    wait()
    return (time.perf_counter() - start) / steps


def take_last_of(cores):
    """Cores differ in speed from moment to moment, so two runs use the same one. Other threads get the rest."""
    for thread in os.listdir("/proc/self/task"):  # noqa: PTH208
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cores - {max(cores)} or cores)
    os.sched_setaffinity(0, {max(cores)})


def take_turns(line, step, wait):
    """For each line of stdin, print the seconds of one step, and then the mean of so many more."""
    cores = os.sched_getaffinity(0)
    while line.strip():
        take_last_of(cores)
        print(seconds_of(1, step, wait), seconds_of(int(line), step, wait), flush=True)
        line = sys.stdin.readline()


def kernel_times(profile):
    launches = defaultdict(list)
    for event in profile.events():
        if event.device_type.name == "CUDA" and not event.name.startswith(("Memcpy", "Memset")):
            launches[event.name].append(1000 * event.device_time)
    return {name: {"launches": len(times), "total_ns": sum(times)} for name, times in launches.items()}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--warm-first", action="store_true")
    parser.add_argument("--steps", type=int, default=0, help="so many between cuProfilerStart and cuProfilerStop")
    parser.add_argument("--profile", action="store_true", help="time their kernels with torch.profiler")
    parser.add_argument("--turns", action="store_true", help="time as many steps as each line of stdin says")
    options = parser.parse_args()
    if options.profile:
        from torch.profiler import ProfilerActivity, profile
    stages = WORKLOADS[options.workload]()
    next(stages)
    if not options.warm_first:
        print("ready", flush=True)
        line = sys.stdin.readline()
    step, wait, results = next(stages)
    seconds_of(5, step, wait)
    if options.warm_first:
        print("ready", flush=True)
        line = sys.stdin.readline()
    if options.turns:
        take_turns(line, step, wait)

    report = {}
    if options.steps:
        driver = ctypes.CDLL("libcuda.so.1")
        with profile(activities=[ProfilerActivity.CUDA]) if options.profile else nullcontext() as profiled:
            driver.cuProfilerStart()
            seconds_of(options.steps, step, wait)
            driver.cuProfilerStop()
        report["kernels"] = kernel_times(profiled) if profiled else None
    report["digest"] = hashlib.sha256(results()).hexdigest()
    print(json.dumps(report))


main()
