"""The recorded programs with their measurements laid over them, and CUPTI's own figures to check those against."""

import csv
from collections import defaultdict
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ikp_wb.workbench.program import Options, open_program
from tests.code import compiled
from tests.support import KERNELS, RECORDINGS

ZOO, PHASES, MATMUL = RECORDINGS / "zoo", RECORDINGS / "phases", RECORDINGS / "triton_matmul"
TWINS = RECORDINGS / "twins/twins.ikp"
ZOO_CUBIN, PHASES_CUBIN, MATMUL_CUBIN = ZOO / "zoo.cubin", PHASES / "phases.cubin", MATMUL / "mm.cubin"


def overlaid(target, *profiles):
    return open_program(target, Options(profiles=profiles, jobs=1))


@cache
def analyses(target, *profiles):
    """Return every function's analysis, by its short name."""
    return {analysis.entry.display_name: analysis for analysis in overlaid(target, *profiles).analyze_all()}


def nonzero(analysis, metric):
    return {offset: value for offset, value in analysis.measured.values.get(metric, {}).items() if value}


@cache
def cupti_figures(path):
    """Return {(function, CUPTI's metric): {offset: value}} from one of the oracle CSVs."""
    figures = defaultdict(dict)
    with path.open() as stream:
        for row in csv.DictReader(stream):
            figures[row["function"], row["metric"]][int(row["pc_offset"])] = int(row["value"])
    return figures


def line_of(source, text):
    """Return the number of the one line of a source file that holds the text."""
    (number,) = (number for number, line in enumerate(source.read_text().splitlines(), start=1) if text in line)
    return number


@cache
def built(kernel):
    """Return the analyses of a file in tests/data/kernels, compiled for sm_90a."""
    with TemporaryDirectory() as folder:
        cubin = compiled(KERNELS / kernel, Path(folder, "built.cubin"), "-lineinfo")
        return {analysis.entry.name: analysis for analysis in overlaid(cubin).analyze_all()}
