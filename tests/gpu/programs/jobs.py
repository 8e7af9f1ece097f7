"""Small jobs of four frameworks, for capture and replay: `jobs.py eager|expandable|compiled|jax|cupy [--wait]`.

Each warms up, starts the profiler, runs its steps in the NVTX range "steps", and prints a figure of its result.
With --wait it prints a line before its imports and one after them, and then waits for a line.
"""

import ctypes
import os
import sys


def llama(compiled):
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    sizes = {"hidden_size": 512, "intermediate_size": 1408, "num_attention_heads": 8, "num_key_value_heads": 4}
    config = LlamaConfig(vocab_size=4096, num_hidden_layers=1 if compiled else 2, use_cache=False, **sizes)
    model = LlamaForCausalLM(config).to("cuda", torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    tokens = torch.randint(4096, (8, 512), device="cuda")
    forward = torch.compile(model, mode="reduce-overhead") if compiled else model

    def step():
        optimizer.zero_grad()
        loss = forward(input_ids=tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def expandable():
    os.environ["PYTORCH_ALLOC_CONF"] = "expandable_segments:True"
    import torch

    step = llama(False)
    assert all(segment["is_expandable"] for segment in torch.cuda.memory_snapshot())
    return step


def jax_gradient():
    import jax
    import jax.numpy as jnp

    keys = jax.random.split(jax.random.key(0), 4)
    weights = [jax.random.normal(key, (512, 512)) / 32 for key in keys[:3]]
    inputs = jax.random.normal(keys[3], (2048, 512))

    def loss(weights):
        x = inputs
        for weight in weights:
            x = jax.nn.gelu(x @ weight)
            x = (x - x.mean(1, keepdims=True)) / (x.std(1, keepdims=True) + 1e-5)
        return jnp.mean(jax.nn.logsumexp(x, 1) - x[:, 0])

    @jax.jit
    def update(weights):
        value, gradients = jax.value_and_grad(loss)(weights)
        return value, [weight - 0.1 * gradient for weight, gradient in zip(weights, gradients, strict=True)]

    def step():
        value, weights[:] = update(weights)
        return float(value)

    return step


def cupy_script():
    import cupy

    values = cupy.sin(cupy.arange(1 << 21, dtype=cupy.float32))

    def step():
        order = cupy.argsort(values)
        gathered = values[order]
        counts, _ = cupy.histogram(gathered, 256)
        square = gathered[: 1 << 20].reshape(1024, 1024)
        spectrum = abs(cupy.fft.rfft(square @ square.T))
        return float(spectrum.sum() + cupy.cumsum(counts)[100] + cupy.where(values > 0, values, 0).max())

    return step


def main(job, wait=None):
    if wait:
        print("started", flush=True)
        from transformers import LlamaForCausalLM  # noqa: F401
    from cupy.cuda import nvtx

    if wait:
        input("ready\n")
    others = {"expandable": expandable, "jax": jax_gradient, "cupy": cupy_script}
    step = others[job]() if job in others else llama({"eager": False, "compiled": True}[job])
    for _ in range(3):
        step()
    ctypes.CDLL("libcuda.so.1").cuProfilerStart()
    nvtx.RangePush("steps")
    print(f"{[step() for _ in range(4)][-1]:.3g}")


main(*sys.argv[1:])
