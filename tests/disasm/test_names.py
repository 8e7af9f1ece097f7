import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ikp_wb.disasm.names.display import WIDTH, demangle, short_names

TILE = "AVeryLongDescriptionOfTheTileThatEveryInstanceOfThisKernelShares"


def gemm(*numbers):
    """Mangle `void gemm<Tile, numbers...>(float*)`, with a tile whose name leaves no room for the rest."""
    return f"_Z4gemmI{len(TILE)}{TILE}{''.join(f'Li{number}E' for number in numbers)}EvPf"


@pytest.mark.parametrize(
    ("symbol", "declaration", "short"),
    [
        ("plain_c", "plain_c", "plain_c"),
        ("_Z5scalePfi", "scale(float*, int)", "scale"),
        ("_ZN2ns4gemmIfLi128EEEvPT_", "void ns::gemm<float, 128>(float*)", "ns::gemm<float, 128>"),
        ("_ZN12_GLOBAL__N_11kEv", "(anonymous namespace)::k()", "k"),
        ("_Z5applyPFviE", "apply(void (*)(int))", "apply"),
        ("_ZNK1FclEi", "F::operator()(int) const", "F::operator()"),
        ("_Z4pickIiEjT_", "unsigned int pick<int>(int)", "pick<int>"),
        ("$_Z1kv$_Z2f1Pii", "f1(int*, int)", "f1"),
        ("__nv_static_21__9f1c03a0_4_k_cu_main__Z6helperi", "helper(int)", "helper"),
        ("__nv_static_25__422303a0_4_s_cu__Z3pubPf__Z4statPf", "stat(float*)", "stat"),
        ("_Z5outerPi$1", "outer(int*) [clone 1]", "outer"),
        ("_ZN4main3addB2v1B6cw51cXEi", "main::add[abi:v1][abi:cw51cX](int)", "main::add"),
        ("_Znonsense", "_Znonsense", "_Znonsense"),
    ],
)
def test_one_name(symbol, declaration, short):
    assert demangle(symbol) == declaration
    assert short_names([symbol]) == {symbol: short}


def test_overloads_keep_their_parameters():
    assert list(short_names(["_Z1fi", "_Z1ff", "f"]).values()) == ["f(int)", "f(float)", "f"]


def test_long_instances_keep_the_arguments_that_tell_them_apart():
    names = [gemm(1, 64, 64, 2), gemm(1, 128, 128, 2), gemm(1, 128, 128, 3)]
    assert list(short_names(names).values()) == [f"gemm<{TILE},1,{each},…>" for each in ("64,2", "128,2", "128,3")]


@given(
    st.sets(st.lists(st.integers(0, 10**9), min_size=1, max_size=12).map(lambda numbers: gemm(*numbers)), max_size=20)
)
def test_short_names_are_short_and_distinct(names):
    short = short_names(names).values()
    assert len(set(short)) == len(names)
    assert all(len(name) <= WIDTH for name in short)


def test_a_symbol_that_would_spell_terabytes_stays_mangled():
    doubling = "_Z1f1AIiiE" + "".join(f"S_IS{n}_S{n}_E" for n in string.digits + string.ascii_uppercase)
    honest = "_Z1f1AIiiE" + "S0_" * 20
    short = short_names([doubling, honest])
    assert short == {doubling: doubling, honest: "f"}


def test_overloads_with_long_parameters_are_told_apart_by_their_words():
    array = "5ArrayI{}Li1E1C7mutable7alignedE"
    names = [f"_ZN8__main__3addB2v{n}E" + array.format(kind) * 3 for n, kind in enumerate("fd")]
    assert list(short_names(names).values()) == [
        f"__main__::add(Array,C,mutable,aligned,{kind},1,1,1,…)" for kind in ("float", "double")
    ]


def test_names_do_not_depend_on_the_order_of_the_symbols():
    symbols = [gemm(*range(100, 110)), gemm(*range(200, 230))]
    assert short_names(symbols) == short_names(reversed(symbols))
