"""What ATen, CUTLASS and CUB put into their template arguments: which of it says what a kernel is, and which does not.

Nothing here is needed for a name to be short and distinct. It only improves the choice of words.
"""

import re
from collections.abc import Callable

Rewrite = tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]

_STATIC_TUPLE = r"cute::tuple<cute::C<([1-9]\d*)>, cute::C<([1-9]\d*)>, cute::C<([1-9]\d*)>>"
_DEFAULT_SCHEDULE = re.compile("Tma(?:Gmma|Umma)?WarpSpecialized")


def _shape(match: re.Match[str]) -> str:
    return "x".join(match.groups())


def _mainloop(match: re.Match[str]) -> str:
    arch, variant, stages, *cluster = match.groups()
    size = f"cluster{'x'.join(cluster)}" if cluster[0] else ""
    return f"{arch}{_DEFAULT_SCHEDULE.sub('', variant)}<{stages}stages, {size}"


# Each library's rewrites run on the arguments that hold its mark.
REWRITES: dict[str, list[Rewrite]] = {
    "at::": [
        # The operands' pointers and offsets, and the lambda that hands the functor an element's index.
        (re.compile(r", (?:std::array|at::detail::Array)<char\*, \w+>"), ""),
        (re.compile(r", (?:Trivial)?OffsetCalculator<\d+, unsigned int(?:, false)?>"), ""),
        (re.compile(r"Cast<\d+>"), "Cast"),
        (re.compile(r"\)::'lambda\d*'\(int(?:, bool)?\)"), ")"),
    ],
    "cute::": [
        (re.compile(rf"cutlass\w*::[\w:]+Mainloop(Sm\d+)(\w*)<(\d+)(?:, \d+)*(?:, {_STATIC_TUPLE})?"), _mainloop),
        (re.compile(r"cutlass\w*::gemm::Kernel(?:PtrArray)?TmaWarpSpecialized(?=\w)"), ""),
        (re.compile("FP8FastAccum"), ", FastAccum"),
        (re.compile(_STATIC_TUPLE), _shape),
        # A problem's size, and the strides of a matrix, which say only which of its modes is contiguous.
        (re.compile(r"cute::tuple<int, int, int(?:, int)?>"), ""),
        (re.compile(r"cute::tuple<long, cute::C<1>, (?:long|cute::C<0>)>"), "cute::major1"),
        (re.compile(r"cute::tuple<cute::C<1>, long, (?:long|cute::C<0>)>"), "cute::major0"),
    ],
    "GemmShape<": [
        (re.compile(r"GemmShape<(\d+), (\d+), (\d+)>"), _shape),
        (re.compile(r", (\d+)(?=, (?:\([\w:]+SharedMemoryClearOption|cutlass::arch::OpMultiplyAdd))"), r", \1stages"),
    ],
}

# Scoped names that wrap or configure the computation. They are shown only to tell two kernels apart.
DETAIL = re.compile(
    r"""
      at::native::(?:gpu_kernel_impl\w*|gpu_index_kernel|(?:AUnary|BUnary|Binary)Functor|memory::\w+|ReduceOp
        |func_wrapper_t|TensorList\w*Metadata|distribution_nullary_kernel)
    | at::(?:cuda::detail::enable_\w+|\w*Tensor\w*|CUDAGeneratorImpl) | curandState\w+ | \w+_kernel_traits
    | (?:cutlass\w*|cute)::(?!\w+::kernel::|epilogue::thread::(?!Identity|LinearCombination$|ScaleType))[\w:]+
    | [Pp]olicy_?\d+(?:_t)?
    | [\w:]*cub::[\w:]*(?:[Pp]olicy\w*|NullType|OpaqueType|\w*TileState|\w*decomposer_t|op_wrapper_t)
    | thrust::[\w:]*(?:use_default|device_ptr|\w+_iterator) | [\w:]*std::[\w:]*(?:tuple|array|pair|integral_constant)
    """,
    re.VERBOSE,
)

ALIASES = {
    "gpu_kernel_impl": "cast",
    "gpu_kernel_impl_nocast": "nocast",
    "LoadWithCast": "cast",
    "LoadWithoutCast": "nocast",
}

# What goes when room is short: the words that ATen puts around an operation's name, and long names of little weight.
FILLER = re.compile(r"^_+(?:cuda_)?|(?:_(?:kernel|cuda|impl|helper|internal|template|out))+$|(?:CUDA)?KernelImpl$")
BRIEF = {
    "BinaryFunctor": "binary",
    "AUnaryFunctor": "scalar_a",
    "BUnaryFunctor": "scalar_b",
    "Cooperative": "Coop",
    "RowMajor": "row",
    "ColumnMajor": "col",
    "OpMultiplyAddFastAccum": "FastAccum",
    "GemmUniversal": "Gemm",
    "DefaultGemmWithVisitor": "Gemm",
    "SparseGemmWithEpilogueVisitor": "SparseGemm",
}

# The libraries' number types, and the spelling that each gets where its own does not fit.
NUMBER_TYPES = {
    **dict.fromkeys(["Half", "half_t", "__half"], "f16"),
    **dict.fromkeys(["BFloat16", "bfloat16_t", "__nv_bfloat16"], "bf16"),
    **dict.fromkeys(["Float8_e4m3fn", "float_e4m3_t", "__nv_fp8_e4m3"], "e4m3"),
    **dict.fromkeys(["Float8_e5m2", "float_e5m2_t", "__nv_fp8_e5m2"], "e5m2"),
    "Float8_e4m3fnuz": "e4m3fnuz",
    "Float8_e5m2fnuz": "e5m2fnuz",
    "tfloat32_t": "tf32",
    **dict.fromkeys(["Float8_e8m0fnu", "float_ue8m0_t"], "e8m0"),
    "float_e2m1_t": "e2m1",
    "Float4_e2m1fn_x2": "e2m1x2",
    "float_ue4m3_t": "ue4m3",
    "qint8": "qint8",
    "quint8": "quint8",
    "qint32": "qint32",
}
