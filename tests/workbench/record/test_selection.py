"""-k must select in the collector's POSIX expressions what it selects in Python's. The oracle is the C library."""

import ctypes
import re

import pytest

from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.record.selection import selection_settings
from tests.support import nvcc

NAMES = ("gemm", "gemm_128x64", "flash-fwd", "ns::scale<float, 4>(float*, int)", "_Z3addPfi", "a]b", "x y")
PATTERNS = (
    *("gemm", "^gemm$", r"gemm_\d+x\d{2}", r"^\D+$", r"\Agemm\Z", r"(?:flash|scale).*?f", r"scale\<float", r"\bgemm\b"),
    *(r"[\d_]x", r"h[\-+]f", r"a[\]x]b", r"^[^\w]", r"\w\s\w", r"\(float\*, int\)", r"^_Z\d+add", "m{2}$", "a|y"),
    *(r"[\^x]", r"[\^]", r"[\^\-]", r"h[\]\^-]f"),
)


def posix_matches(expression, name):
    libc, compiled = ctypes.CDLL(None), ctypes.create_string_buffer(256)
    assert libc.regcomp(compiled, expression.encode(), 1) == 0, expression
    found = libc.regexec(compiled, name.encode(), 0, None, 0) == 0
    libc.regfree(compiled)
    return found


@pytest.mark.parametrize("pattern", PATTERNS)
def test_both_dialects_select_the_same_names(pattern):
    expression = selection_settings(pattern)["KERNEL_REGEX"]
    assert [posix_matches(expression, name) for name in NAMES] == [bool(re.search(pattern, name)) for name in NAMES]


def test_a_name_that_is_no_expression_is_taken_as_text():
    assert selection_settings("scale(float**") == {"KERNEL": "scale(float**"}


@pytest.mark.parametrize("pattern", ["^(?!nccl)", "(?i)gemm"])
def test_what_posix_lacks_is_refused(pattern):
    with pytest.raises(UsageError, match="look-around"):
        selection_settings(pattern)


def test_a_negated_class_in_brackets_is_refused_rather_than_read_as_a_letter():
    with pytest.raises(UsageError, match="in brackets"):
        selection_settings(r"[\W_]fwd")


SCALES = """
namespace ops {
template <typename T, int N> __global__ void scale(T* x) { *x *= N; }
template __global__ void scale<float, 4>(float*);
template __global__ void scale<float, 8>(float*);
}
"""


@pytest.mark.parametrize("name", ["void ops::scale<float, (int)4>(T1 *)", "scale<float, 4>", "ops::scale<float, 4..."])
def test_another_tool_s_spelling_is_looked_up_in_the_program(tmp_path, name):
    (tmp_path / "scales.cu").write_text(SCALES)
    nvcc("-cubin", "-arch=sm_90", "scales.cu", "-o", "app", cwd=tmp_path)
    (tmp_path / "app").chmod(0o755)
    expression = selection_settings(name, [str(tmp_path / "app")])["KERNEL_REGEX"]
    assert [posix_matches(expression, f"_ZN3ops5scaleIfLi{n}EEEvPT_") for n in (4, 8)] == [True, False]
