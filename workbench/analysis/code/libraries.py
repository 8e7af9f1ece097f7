"""Which library a kernel belongs to. Its user can change how it is called, but not its code."""

import re

from ikp_wb.disasm.elf.debug_info import debug_info
from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.targets.sources import is_library

# Searched for in the symbol, so a namespace is its length and its name. The first that matches wins: Nsight Systems
# gives names demangled.
_BY_NAME = {
    "NCCL": r"^(_Z\d+)?nccl",
    "cuDNN": r"cudnn|_xmma_(fprop|dgrad|wgrad)|implicit_convolve_|nchwToNhwcKernel|nhwcToNchwKernel",
    "cuBLAS": r"cublas|^nvjet_|^sm\d+_xmma_|^(volta|turing|ampere)_\w*(gemm|gemv)|cutlass_(\d\d|sm\d+)_\w*(gemm|op)_"
    r"|^(_Z\d+|void )(gemv2[NT]_kernel|gemvN[SV]|gemmk1_kernel|gemmSN_|splitKreduce_kernel|dot_kernel)",
    "PyTorch": r"^_ZN?(2at|3c10)|^(void )?(at|c10)::|N2at6native|\bat::native::|pytorch_flash|PyTorchMemEffAttention"
    r"|_GLOBAL__N__\w+_cu_\w+softmax_warp_",
    "CUB": r"^_ZN(\d+at_cuda_detail)?3cub|^(void )?(at_cuda_detail::)?cub::",
    "Thrust": r"^_ZN6thrust|^(void )?thrust::",
    "cuSPARSE": r"cusparse",
    "cuSOLVER": r"cusolver",
    "cuFFT": r"cufft|^(_Z\d+|void )(regular|vector|composite_2way)_fft",
    "CuPy": r"^cupy_",
    "XLA": r"^(loop|input|wrapped|gemm|triton)_\w*fusion(_\w+)?$|^(wrapped_[a-z_]+|fusion)(_\d+)?$"
    r"|^_ZN\d+stream_executor",
}
_PATTERNS = {library: re.compile(pattern) for library, pattern in _BY_NAME.items()}
# The slower kernels that a library falls back on, and what in the call made it do so.
_FALLBACKS = {
    r"unrolled_elementwise_kernel": "PyTorch takes this kernel when it converts a type, or "
    "a tensor is not aligned. Keep the tensors in one dtype, or let torch.compile fuse the conversion.",
    r"(\d|::)elementwise_kernel": "PyTorch takes this kernel when an operand is strided or broadcast. Make the "
    "tensors contiguous where they are made, or let torch.compile fuse the operation with its neighbours.",
    r"CatArrayBatchedCopy(?!_)": "PyTorch takes this kernel when the inputs of cat are not contiguous. Make them so, "
    "write into slices of one tensor, or let torch.compile fuse the cat away.",
    r"nchwToNhwcKernel|nhwcToNchwKernel": "cuDNN is converting layouts. Keep the model and its inputs channels-last.",
    r"cutlass_\w*(16816|1688|wmma)\w*_align[12](?!\d)": "The library takes this kernel when a matrix's rows "
    "are not aligned. Pad each dimension to a multiple of 16 bytes.",
    r"(volta|turing|ampere)_sgemm|simt_sgemm|xmma_gemm_f32f32_f32f32_f32\w*ffma": "This FP32 product uses no tensor "
    "cores. Allow TF32, or use a 16-bit type, if that is exact enough.",
    r"fmha_cutlass[FB]_b?f16": "PyTorch takes this attention kernel when the faster ones refuse the call, most often "
    "for an explicit mask. Pass is_causal=True, or no mask, where that computes the same.",
}


def why_chosen(name: str) -> str | None:
    """Return how to avoid a library's kernel, if it is a fallback."""
    return next((advice for pattern, advice in _FALLBACKS.items() if re.search(pattern, name)), None)


def library_of(name: str, entry: Entry | None) -> str | None:
    """Return None for a kernel that is the user's own, or may be.

    A library's kernel that inlines the user's code, as CUB does a functor, counts as the user's.
    """
    frames = _frames(entry) if entry else set()
    if any(not is_library(frame.file) for frame in frames):
        return None
    known = next((library for library, pattern in _PATTERNS.items() if pattern.search(name)), None)
    return known or ("library" if frames else None)


def _frames(entry: Entry) -> set[Frame]:
    return {frame for chain in set(debug_info(entry.cubin()).source_lines(entry.name).chains) for frame in chain}
