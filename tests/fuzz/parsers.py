"""Every parser that we wrote, with real inputs to start from. Each may refuse an input, and do nothing worse."""

import gzip
import io
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import repeat
from pathlib import Path

import zstandard

from ikp_wb.disasm.containers.extent import Extent
from ikp_wb.disasm.containers.scan import scan_file
from ikp_wb.disasm.containers.scratch import Scratch
from ikp_wb.disasm.containers.triton import read_metadata, variant_labels
from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.elf.lines import PTX_TABLE, SOURCE_TABLE, LineTable
from ikp_wb.disasm.elf.padding import count_instructions
from ikp_wb.disasm.elf.reader import Elf
from ikp_wb.disasm.elf.trim import trimmed
from ikp_wb.disasm.function import load_functions, parse_function
from ikp_wb.disasm.listings.packing import pack_listing
from ikp_wb.disasm.listings.text import read_listing as read_sass
from ikp_wb.disasm.names.display import short_names
from ikp_wb.disasm.ptx.summary import summarize_ptx
from ikp_wb.disasm.sass import life_ranges
from ikp_wb.disasm.textfile import decode_text
from ikp_wb.disasm.toolchain.nvdisasm import Nvdisasm
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.check import baseline
from ikp_wb.workbench.check.config import Config, read_config
from ikp_wb.workbench.check.gate import judge, survey_programs
from ikp_wb.workbench.errors import USER_ERRORS
from ikp_wb.workbench.importers.ncu import container as ncu_container
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.program import Options, Program, open_program
from ikp_wb.workbench.reports.json.function import function_json
from ikp_wb.workbench.reports.json.report import encode
from ikp_wb.workbench.reports.render import render
from ikp_wb.workbench.reports.text.report import function_text
from ikp_wb.workbench.reports.topics.topic import Detail
from ikp_wb.workbench.targets.target import read_target
from tests.code import caching_nvdisasm, cubin_at
from tests.containers import LZ4, PTX, ZOO, ZSTD, archive, entry, fatbin, wheel, written
from tests.fuzz import mutators
from tests.support import CUBINS, DATA, KERNELS, RECORDINGS
from tests.timed import CHECKS, COPY, timeline_of, warp, write_ikp_trace

FINDS = Path(__file__).parent / "finds"
SMALL = RECORDINGS / "late_join/late_join.cubin"
PHASES = RECORDINGS / "phases"
CFLOW = CUBINS / "cflow.sm_90a.cubin"


@dataclass(frozen=True)
class Parser:
    read: Callable  # Takes the bytes, and a folder that it may write to.
    seeds: Callable
    mutate: Callable
    rounds: int  # In CI.

    def attempt(self, data, folder):
        """Return whether the input was accepted."""
        with suppress(*USER_ERRORS):
            self.read(data, folder)
            return True
        return False


def files(*paths):
    return lambda: [path.read_bytes() for path in paths]


def report(analysis):
    encode(function_json(analysis, full=True))
    function_text(analysis, Detail.NORMAL)


@cache
def listings(path):
    return caching_nvdisasm().listings(cubin_at(path), list(cubin_at(path).functions))


def read_elf(data, _folder):
    elf = Elf(data, "elf")
    for section in elf.sections:
        elf.read(section)
        list(elf.relocations(section.name))
    return elf.symbols


def read_cubin(data, _folder):
    """Read the ELF's tables, then analyse a function by them. nvdisasm is not ours, so its listing is the seed's."""
    cubin = Cubin(data, "cubin")
    trimmed(cubin, cubin.references)
    for name, info in cubin.functions.items():
        count = count_instructions(cubin.code(name), cubin.instruction_bytes)
        if name in listings(SMALL) and (cubin.sm, cubin.code(name)) == (90, cubin_at(SMALL).code(name)):
            described = Entry(name, cubin.arch, "cubin", info, lambda: cubin, count, cubin.marks_spills)
            report(FunctionAnalysis(described, parse_function(cubin, name, listings(SMALL)[name], Nvdisasm())))


def read_line_table(name, data, _folder):
    zoo = cubin_at(ZOO)
    section, patched = zoo.elf.section(name), bytearray(zoo.data)
    patched[section.offset : section.offset + section.size] = data[: section.size].ljust(section.size, b"\0")
    table = LineTable(Elf(patched, "cubin"), name)
    return table.files, [table.of_section(zoo.elf.section(f".text.{function}").number) for function in zoo.functions]


def read_listing(data, _folder):
    cubin = cubin_at(CFLOW)
    longest = max(cubin.functions.values(), key=lambda info: info.size)
    function = parse_function(cubin, longest.name, data.decode(errors="replace"), Nvdisasm())
    return function.dominators, function.post_dominators, function.loops, function.calls


def read_life_ranges(data, _folder):
    return life_ranges.parse_life_ranges(data.decode(errors="replace"))


def read_container(data, folder):
    scratch = Scratch()
    contents = scan_file(Extent.of_file(written(folder / "container", data), "container"), scratch)
    return [image.read() for unit in contents.units for image in unit]


def small_fatbin():
    cubin, ptx = SMALL.read_bytes()[:600], (KERNELS / "setmaxnreg_dropped.ptx").read_bytes()
    return fatbin(entry(cubin, 80), entry(cubin, 90, flags=ZSTD)) + fatbin(entry(ptx, 90, kind=PTX, flags=LZ4))


def host_objects():
    """Return an object with a fatbin section, and one that keeps a cubin and a fatbin as plain data."""
    with tempfile.TemporaryDirectory() as folder:
        objects = []
        for section, data in ((".nv_fatbin", small_fatbin()), (".rodata", SMALL.read_bytes() + small_fatbin())):
            written(Path(folder, "data"), data)
            source = f'.section {section},"a"\n.incbin "data"\n'
            subprocess.run(["as", "-o", "host.o"], input=source, text=True, cwd=folder, check=True)
            objects.append(Path(folder, "host.o").read_bytes())
        return objects


def archive_members():
    return [("/", b"index"), ("//", b"a_long_name.o/\n"), ("/0", small_fatbin()), ("#1/4", b"b.o\0" + small_fatbin())]


def read_ptx(data, _folder):
    return list(summarize_ptx(decode_text(data)).functions.values())


def read_names(data, _folder):
    names = set(data.decode(errors="replace").split("\n"))
    assert len(set(short_names(names).values())) == len(names)


def read_triton(data, folder):
    written(folder / "k.json", data)
    return variant_labels([read_metadata(folder / "k.cubin"), {"num_warps": 8}])


def read_ncu_container(data, _folder):
    return ncu_container.is_cut_short(data), list(ncu_container.embedded_cubins(data, "report"))


@cache
def target_at(path):
    return read_target(path, Options())


def report_measured(program):
    for measured in list(filter(program.is_measured, program.entries))[:2]:
        report(program.analyze(measured))


def read_profile(target, data, folder):
    report_measured(Program(target_at(target), Options(profiles=[written(folder / "profile", data)], jobs=1)))


def read_ikp_file(original, data, folder):
    """Read one of the files that IKP's NVBit tool wrote for a launch, with the others beside it."""
    for path in original.parent.glob("*_chase_4.*"):
        shutil.copy(path, folder)
    written(folder / original.name, data)
    report_measured(Program(target_at(ZOO), Options(profiles=[folder], jobs=1)))


def read_recording(data, folder):
    report_measured(open_program(written(folder / "run.ikp", data), Options(jobs=1)))


def ikp_traces():
    timeline = timeline_of(
        warp(0, 0, (0, 4000, "total"), (32, 96, "load"), (128, 192, "load")), warp(3, 1, (64, 99, "a"))
    )
    with tempfile.TemporaryDirectory() as folder:
        return [write_ikp_trace(Path(folder, "t"), timeline, paired=paired).read_bytes() for paired in (True, False)]


@cache
def surveyed():
    return survey_programs([open_program(ZOO)], None)[0]


def read_baseline(data, folder):
    return judge(surveyed(), baseline.read_baseline(written(folder / "baseline.json", data)), Config())


def read_settings(data, folder):
    return judge(surveyed(), None, read_config(written(folder / "ikp-wb.toml", data)))


def ncu_csv():
    """Return the export's first kernel."""
    first, second, _ = (RECORDINGS / "zoo/zoo_ncu_source.csv").read_bytes().split(b'"Kernel Name"', 2)
    return [first + b'"Kernel Name"' + second]


def ikp_parser(kind, suffix, mutate):
    path = RECORDINGS / f"zoo/ikp/{kind}_chase_4.{suffix}"
    return Parser(partial(read_ikp_file, path), files(path), mutate, 40)


def line_parser(name):
    return Parser(partial(read_line_table, name), lambda: [cubin_at(ZOO).elf.read_named(name)], mutators.binary, 150)


def cupti_parser(name):
    path = PHASES / "ikp_cupti" / name
    return Parser(partial(read_profile, PHASES / "phases.cubin"), files(path), mutators.document, 30)


def read_sass_text(data, _folder):
    for cubin in map(Cubin, pack_listing(read_sass(decode_text(data)), "listing").cubins, repeat("listing")):
        for function in load_functions(cubin):
            report(
                FunctionAnalysis(Entry("f", cubin.arch, "listing", function.info, lambda held=cubin: held), function)
            )


def read_packed(data, folder):
    read_target(written(folder / "packed", data), Options())


def packed_files():
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT) as file:
        file.add(SMALL, "a/k.cubin", filter=lambda member: member.replace(mtime=0, uid=0, gid=0, uname="", gname=""))
    return [stream.getvalue(), gzip.compress(stream.getvalue(), mtime=0), zstandard.compress(SMALL.read_bytes())]


def read_nsys(data, folder):
    program = open_program(written(folder / "export", data))
    "".join(render(program, program.entries, "text").pieces)


_SYMBOLS = (
    b"f\n_Z1fi\n_Z1ff\n_ZN2ns4gemmIfLi128EEEvPT_\n_ZNK1FclEi\n$_Z1kv$_Z2f1Pii\n_Z1kIZ4mainEUliE_EvT_\n_ZltI1AEbT_S1_"
)
_SPOOLS = [DATA / f"collected/{name}.spool" for name in ("graphs", "phases_nvbit", "unloads")]
_TRITON = b'{"hash": "1f", "target": {"arch": 90}, "num_warps": 4, "maxnreg": null, "debug": false, "name": "k"}'

PARSERS = {
    "elf": Parser(read_elf, files(SMALL, CUBINS / "late_reconv.sm_80.cubin"), mutators.binary, 300),
    "cubin": Parser(read_cubin, files(SMALL), mutators.binary, 150),
    "source_lines": line_parser(SOURCE_TABLE),
    "ptx_lines": line_parser(PTX_TABLE),
    "listing": Parser(read_listing, lambda: [text.encode() for text in listings(CFLOW).values()], mutators.text, 300),
    "sass_text": Parser(
        read_sass_text, lambda: [text.encode() for text in listings(CFLOW).values()], mutators.text, 40
    ),
    "packed": Parser(read_packed, packed_files, mutators.binary, 60),
    "concat": Parser(read_container, files(CUBINS / "concat.fatbin"), mutators.binary, 200),
    "nsys": Parser(read_nsys, files(RECORDINGS / "steps/steps.sqlite"), mutators.binary, 40),
    "life_ranges": Parser(
        read_life_ranges,
        lambda: [Nvdisasm().run(cubin_at(SMALL), life_ranges.OPTIONS, dataflow=True).encode()],
        mutators.text,
        200,
    ),
    "fatbin": Parser(read_container, lambda: [small_fatbin()], mutators.binary, 500),
    "host": Parser(read_container, host_objects, mutators.binary, 500),
    "archive": Parser(read_container, lambda: [archive(archive_members())], mutators.binary, 500),
    "wheel": Parser(read_container, lambda: [wheel([("a.so", small_fatbin()), ("b.py", b"")])], mutators.zipped, 300),
    "ptx": Parser(read_ptx, files(*sorted(KERNELS.glob("*.ptx"))), mutators.text, 300),
    "names": Parser(read_names, lambda: [_SYMBOLS], mutators.binary, 300),
    "triton": Parser(read_triton, lambda: [_TRITON], mutators.document, 100),
    "ncu_report": Parser(read_ncu_container, files(RECORDINGS / "late_join/late_join.ncu-rep"), mutators.binary, 100),
    "ncu_csv": Parser(partial(read_profile, ZOO), ncu_csv, mutators.text, 40),
    "ikp_samples": cupti_parser("pcsampling.json"),
    "ikp_metrics": cupti_parser("sassmetrics.json"),
    "ikp_pc2region": ikp_parser("pc2region", "json", mutators.document),
    "ikp_hotspots": ikp_parser("hotspots", "json", mutators.document),
    "ikp_region_stats": ikp_parser("region_stats", "json", mutators.document),
    "ikp_sass": ikp_parser("sass_all", "sass", mutators.text),
    "ikp_trace": Parser(partial(read_profile, SMALL), ikp_traces, mutators.document, 100),
    "recording": Parser(read_recording, files(RECORDINGS / "twins/twins.ikp"), mutators.zipped, 40),
    "spool": Parser(read_recording, files(*_SPOOLS), mutators.json_lines, 40),
    "timed_recording": Parser(read_recording, files(CHECKS, COPY), mutators.zipped, 20),
    "baseline": Parser(read_baseline, files(DATA / "baselines/version1.json"), mutators.document, 200),
    "settings": Parser(read_settings, files(DATA / "baselines/ikp-wb.toml"), mutators.text, 200),
}
