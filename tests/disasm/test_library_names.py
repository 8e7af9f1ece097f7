"""Names like ATen's and CUTLASS's: how they are shortened, found and compared."""

import subprocess
from pathlib import Path

import pytest

from ikp_wb.disasm.names.arguments import changed_arguments
from ikp_wb.disasm.names.display import demangle, short_names
from ikp_wb.disasm.names.spelling import symbols_begun, symbols_named

SOURCE = Path(__file__).parents[1] / "data/kernels/library_names.cpp"


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    """Each kernel's symbol, by its short name."""
    built = tmp_path_factory.mktemp("names") / "names.o"
    output("g++", "-std=c++17", "-c", SOURCE, "-o", built)
    symbols = output("nm", "--just-symbols", built).split()
    starts = "_ZN2at6native18elementwise", "_ZN2at6native29vectorized", "_ZN7cutlass"
    return {short: symbol for symbol, short in short_names(s for s in symbols if s.startswith(starts)).items()}


def test_a_name_says_what_is_computed_and_on_which_type(kernels):
    assert {name for name in kernels if name.startswith("elementwise")} == {
        *(f"elementwise_kernel<{op}Functor,{t},float,128,4,…>" for op in ("Mul", "Div") for t in ("BFloat16", "Half")),
        *(f"elementwise_kernel<sigmoid_kernel_cuda,{t},128,4,…>" for t in ("Half", "float")),
    }


def test_a_gemm_s_name_has_its_type_tile_and_stages(kernels):
    assert {name for name in kernels if name.startswith("device")} == {
        f"device_kernel<GemmUniversal,Sm90,half_t,{tuning},cluster2x1x1,…>"
        for tuning in ("128x128x64,4stages", "128x128x64,5stages", "128x256x64,4stages")
    }


def test_every_kernel_is_found_by_the_name_that_gnu_s_demangler_prints(kernels):
    symbols = list(kernels.values())
    printed = output("c++filt", *symbols).splitlines()
    assert sum("{lambda(" in name for name in printed) == 8
    assert [symbols_named(name, symbols) for name in printed] == [[symbol] for symbol in symbols]


@pytest.mark.parametrize(
    "printed",
    [
        "void at::native::vectorized_elementwise_kernel<(int)4, at::native::sigmoid_kernel_cuda(at::TensorIteratorBase "
        "&)::[lambda() (instance 2)]::operator ()() const::[lambda(float) (instance 1)], std::array<char *, (unsigned "
        "long)3>>(int, T2, T3)",
        "at::vectorized_elementwise_kernel<4, at::sigmoid_kernel_cuda(at::TensorIteratorBase &)::[lambda() "
        "(instance 2)]::operator ()() const::[lambda(float) (instance 1)], std::array<char *, 3>>",
        "void vectorized_elementwise_kernel<4, sigmoid_kernel_cuda(TensorIteratorBase &)::[lambda() (instance 2)]::"
        "operator ()() lambda(float) (instance 1)], array<char *, 3>>(int, T2, T3)",
    ],
    ids=["in full", "simplified", "with no scopes"],
)
def test_a_kernel_is_found_by_nsight_s_name(kernels, printed):
    symbols = kernels.values()
    assert symbols_named(printed, symbols) == [kernels["vectorized_elementwise_kernel<sigmoid_kernel_cuda,float,4,…>"]]
    assert symbols_named(printed.replace("instance 2", "instance 3"), symbols) == []


def test_a_name_that_a_table_cut_short_means_all_that_begin_so(kernels):
    found = symbols_begun("void at::native::vectorized_elementwise_kernel<4, at::native::sig...", kernels.values())
    assert set(found) == {symbol for name, symbol in kernels.items() if "vectorized" in name and "sigmoid" in name}


def test_parameters_choose_among_overloads():
    overloads = ["_Z1fPKf", "_Z1fPi"]
    assert symbols_named("f(const float *)", overloads) == ["_Z1fPKf"]
    assert symbols_named("f", overloads) == overloads
    assert symbols_named("f(double*)", overloads) == []


def test_changed_arguments_are_named_in_the_library_s_terms(kernels):
    old, new = (demangle(symbol) for name, symbol in sorted(kernels.items()) if "5stages" in name or "x256" in name)
    assert changed_arguments(old, new) == [
        ("Sm90", 1, "5stages", "4stages"),
        ("CollectiveMma", 2, "128x128x64", "128x256x64"),
    ]


def test_the_number_of_parameters_chooses_among_a_template_s_overloads():
    overloads = ["_Z1fIfEvPT_", "_Z1fIfEvPT_i"]
    assert symbols_named("void f<float>(T1 *, int)", overloads) == overloads[1:]


def test_long_scopes_go_before_a_name_passes_the_width():
    scope = "CUB_300102_SM_750_800_860_890_900_1000_1200"
    symbol = f"_ZN3cub{len(scope)}{scope}25DeviceHistogramInitKernelILi1EiEEvv"
    assert short_names([symbol]) == {symbol: "DeviceHistogramInitKernel<1, int>"}
