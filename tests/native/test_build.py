"""The collectors compile, are cached, and harm nothing where they cannot work."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from ikp_wb.native import build, toolkit
from ikp_wb.native.errors import NativeError
from ikp_wb.workbench.recording.files import open_recording
from tests.support import ROOT, nvcc

STRICT = ("-Wall", "-Wextra", "-Werror", "-O0")
RECIPE = build.cupti_recipe(toolkit.find_compiler(), toolkit.find_cupti(), STRICT)
# As the driver does, inside cuInit. The child of the fork inherits the exit handlers, and must write nothing.
PROGRAM = """
import ctypes, os, sys
ctypes.CDLL(sys.argv[1]).InitializeInjection()
if os.fork():
    os.wait()
    print("done")
"""


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("collectors")


@pytest.fixture(scope="module")
def library(cache):
    return build.built(RECIPE, cache)


def injected(library, spool, cupti, before=""):
    environment = {**os.environ, "IKP_WB_SPOOL": str(spool), "IKP_WB_CUPTI": str(cupti), "RANK": "3"}
    command = [sys.executable, "-c", before + PROGRAM, library]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr
    return done.stderr


def test_the_collector_compiles_with_no_warning_and_only_once(library, cache):
    assert build.built(RECIPE, cache, announce=lambda: pytest.fail("it compiled again")) == library


def test_a_changed_source_or_toolkit_is_compiled_again(tmp_path, monkeypatch):
    source, dependency = tmp_path / "sources/part/one.cpp", tmp_path / "libcupti.so"
    source.parent.mkdir(parents=True)
    monkeypatch.setattr(build, "SOURCES", tmp_path / "sources")
    recipe = build.Recipe("made", ("part",), (("true",),), (("false",), ("cp", str(source), "made")), (dependency,))
    libraries = []
    for code, version in ("a", "1"), ("b", "1"), ("b", "22"):
        source.write_text(code)
        if not dependency.exists() or dependency.read_text() != version:
            dependency.write_text(version)
        libraries.append(build.built(recipe, tmp_path / "cache"))
    assert len(set(libraries)) == 3
    assert [library.read_text() for library in libraries] == ["a", "b", "b"]


def test_a_failed_build_shows_the_compilers_words_and_caches_nothing(tmp_path):
    broken = replace(RECIPE, compile=((*toolkit.find_compiler(), "-c", "absent.cpp"),))
    with pytest.raises(NativeError, match=r"did not compile:\n.*absent\.cpp"):
        build.built(broken, tmp_path)
    assert not list(tmp_path.rglob("*.so"))


def test_a_collector_that_cannot_load_cupti_reports_it_and_the_program_runs(library, tmp_path):
    assert injected(library, tmp_path, tmp_path / 'no "such"\n\\ libcupti.so') == ""
    (process,) = open_recording(tmp_path).processes
    (problem,) = process.problems
    assert (process.collector, process.rank, process.complete, problem.code) == ("CUPTI", 3, True, "NO_CUPTI")
    assert 'no "such"\n\\ libcupti.so' in problem.detail
    assert next(tmp_path.iterdir()).read_bytes().count(b'"end"') == 1


def test_a_collector_that_cannot_write_says_so_and_the_program_runs(library, tmp_path):
    assert "this process is not recorded" in injected(library, tmp_path / "absent", "")
    limited = "import resource as r, signal as s; s.signal(s.SIGXFSZ, s.SIG_DFL); r.setrlimit(r.RLIMIT_FSIZE, (9, 9))"
    assert "cannot write the spool: File too large" in injected(library, tmp_path, "absent", before=limited)


def test_nvbits_probes_compile_with_no_warning(tmp_path):
    """The tool's host side needs NVBit, which no registry has; `make test-gpu` builds it."""
    probes = ROOT / "native/nvbit/probes.cu"
    options = ("-Xptxas=-astoolspatch,-Werror", "--keep-device-functions", "-Werror=all-warnings", f"-I{ROOT}/native")
    nvcc("-cubin", "-arch=sm_90", *options, probes, "-o", tmp_path / "probes.cubin")
    assert b".text.ikp_wb_count_in_regions\0" in (tmp_path / "probes.cubin").read_bytes()


def test_a_cupti_too_new_for_the_driver_is_passed_over(tmp_path, monkeypatch):
    with pytest.raises(NativeError, match="needs a newer driver than this one, which is for CUDA 11"):
        toolkit.find_cupti(driver_major=11)
    parts = "extras/CUPTI/lib64/libcupti.so.11", "extras/CUPTI/include/cupti_sass_metrics.h"
    for name in (*parts, "include/cuda.h", "include/crt/host_defines.h"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    includes = (tmp_path / parts[1]).parent, tmp_path / "include"
    assert toolkit.find_cupti(driver_major=11) == toolkit.Cupti(tmp_path / parts[0], includes)


def test_nvbit_path_may_name_the_release_or_its_core(tmp_path, monkeypatch):
    monkeypatch.setenv("NVBIT_PATH", str(tmp_path))
    with pytest.raises(NativeError, match=r"holds no core/nvbit\.h"):
        toolkit.find_nvbit()
    core = Path(tmp_path, "core")
    core.mkdir()
    for name in "nvbit.h", "libnvbit.a":
        (core / name).touch()
    assert toolkit.find_nvbit() == core
    monkeypatch.setenv("NVBIT_PATH", str(core))
    assert toolkit.find_nvbit() == core


def test_an_old_nvbit_is_refused_and_a_failed_build_names_the_oldest(tmp_path, monkeypatch):
    monkeypatch.setenv("NVBIT_PATH", str(tmp_path))
    (tmp_path / "libnvbit.a").touch()
    (tmp_path / "nvbit.h").write_text('#define NVBIT_VERSION "1.7.10"')
    assert toolkit.find_nvbit() == tmp_path
    with pytest.raises(NativeError) as raised:
        build.built(build.nvbit_recipe(Path("/bin/false"), tmp_path, Path("libcuda.so.1"), [90]), tmp_path / "cache")
    assert "NVBit 1.7.6 or later" in raised.value.hint
    (tmp_path / "nvbit.h").write_text('#define NVBIT_VERSION "1.7.5"')
    with pytest.raises(NativeError, match=r"must be 1\.7\.6 or later, and .* holds 1\.7\.5"):
        toolkit.find_nvbit()
