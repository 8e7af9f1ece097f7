"""The builds that a trial compares: those that the user gives, and those made from the baseline's PTX."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ikp_wb.disasm.containers.scratch import Scratch
from ikp_wb.disasm.elf.parameters import parameter_layout
from ikp_wb.disasm.names.demangler import demangle
from ikp_wb.disasm.names.spelling import symbols_named
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.captures.model import Dimensions, Launch
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.experiments.checks import Tolerance
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.program import Options, Program, open_program

_MOST_NAMESAKES = 64


@dataclass(frozen=True, slots=True)
class Reshape:
    """Another way to launch. What is None stays as captured."""

    grid: Dimensions | None = None
    block: Dimensions | None = None
    shared_bytes: int | None = None

    def __post_init__(self) -> None:
        for sizes in filter(None, (self.grid, self.block)):
            if len(sizes) != 3 or not all(0 < size < 1 << 31 for size in sizes):
                raise UsageError(f"{sizes} is no grid or block", "Give up to three sizes of at least 1")
        if not 0 <= (self.shared_bytes or 0) < 1 << 31:
            raise UsageError(f"{self.shared_bytes} bytes of shared memory make no sense")

    def __bool__(self) -> bool:
        return self != Reshape()

    def __str__(self) -> str:
        sizes = [
            f"{noun} {'x'.join(map(str, _trimmed(s)))}" for noun, s in (("grid", self.grid), ("block", self.block)) if s
        ]
        return ", ".join([*sizes, *([] if self.shared_bytes is None else [f"{self.shared_bytes:,} shared bytes"])])

    def over(self, other: "Reshape") -> "Reshape":
        shared_bytes = other.shared_bytes if self.shared_bytes is None else self.shared_bytes
        return Reshape(self.grid or other.grid, self.block or other.block, shared_bytes)

    def applied_to(self, launch: Launch) -> Launch:
        whole = self.over(Reshape(launch.grid, launch.block, launch.shared_bytes))
        return replace(
            launch,
            grid=whole.grid or launch.grid,
            block=whole.block or launch.block,
            shared_bytes=whole.shared_bytes or 0,
        )


def _trimmed(sizes: Sequence[int]) -> Sequence[int]:
    return sizes if len(sizes) == 1 or sizes[-1] != 1 else _trimmed(sizes[:-1])


@dataclass(frozen=True, slots=True)
class Build:
    name: str
    analysis: FunctionAnalysis
    reshape: Reshape = field(default_factory=Reshape)
    keep: str | None = None  # What to change in the source to get it.
    findings: tuple[str, ...] = ()  # The ids of those whose remedy it is.
    tolerance: Tolerance | None = None  # Where the user gives none.


@dataclass(frozen=True, slots=True)
class Plan:
    """Builds that are yet to be made. A JIT cache can give several."""

    name: str
    make: Callable[[], Sequence[Build]]
    given: bool = False  # By the user, with --with.
    named: bool = True  # The user asked for it, so it is shown even if it is the same code as another.


def analysis_of(cubin: bytes, kernel: str) -> FunctionAnalysis:
    scratch = Scratch()
    program = open_program(scratch.write(cubin), Options(jobs=1))
    return program.analyze(next(entry for entry in program.entries if entry.name == kernel))


def given_plan(
    path: str | os.PathLike[str], baseline: Entry, reshape: Reshape, flags: Sequence[str], pattern: str | None
) -> Plan:
    """`pattern` chooses the kernel in the build, where it no longer has the baseline's name."""

    def make() -> list[Build]:
        # Source is compiled as the baseline was. Of a binary, any code that the same GPU runs will do.
        is_source = Path(path).suffix in (".cu", ".cuh")
        arch = baseline.arch if is_source else baseline.arch.rstrip("af")
        program = open_program(path, Options(arch=arch, compiler_flags=flags, jobs=1, wanted=baseline.name))
        entries = _with_same_parameters(_counterparts(program, baseline, pattern), baseline, str(path))
        if len(entries) > _MOST_NAMESAKES:
            raise UsageError(f"{path} holds {len(entries):,} builds of {baseline.display_name}", "Name one's folder")
        names = [f"{path}: {entry.display_name}" for entry in entries] if len(entries) > 1 else [str(path)]
        return [
            Build(name, program.analyze(entry), reshape.over(_own_shape(entry, baseline)))
            for name, entry in zip(names, entries, strict=True)
        ]

    return Plan(str(path), make, given=True)


def _counterparts(program: Program, baseline: Entry, pattern: str | None) -> list[Entry]:
    """Return the build's kernels that stand for the baseline, with each distinct code once."""
    kernels = [entry for entry in program.entries if entry.info.kind == "kernel"]
    symbols = {entry.name for entry in kernels}
    # `const` or `__restrict__` on a parameter changes the symbol, and so does moving a static kernel's file.
    names = symbols & {baseline.name} or set(symbols_named(demangle(baseline.name), symbols, any_parameters=True))
    if pattern:
        names = symbols & {entry.name for entry in program.select(pattern)}
    elif not names and len(symbols) == 1:
        names = symbols
    if not names:
        raise UsageError(f"{program.path} holds no kernel {baseline.display_name}", "If it has another name, give -k")
    distinct = {(entry.name, entry.cubin().digest): entry for entry in kernels if entry.name in names}
    return list(distinct.values())


def _with_same_parameters(entries: Sequence[Entry], baseline: Entry, origin: str) -> list[Entry]:
    wanted = parameter_layout(baseline.cubin(), baseline.name)
    layouts = [parameter_layout(entry.cubin(), entry.name) for entry in entries]
    if fitting := [entry for entry, layout in zip(entries, layouts, strict=True) if layout == wanted]:
        return fitting
    theirs, ours = (", ".join(str(each.size) for each in layout) or "0" for layout in (layouts[0], wanted))
    sizes = f"of {theirs} bytes, not {ours}" if theirs != ours else "at other offsets"
    raise UsageError(
        f"the parameter layout has changed: in {origin}, {entries[0].display_name} takes parameters {sizes}",
        "Keep the kernel's parameters as they were, or capture the changed program",
    )


def _own_shape(entry: Entry, baseline: Entry) -> Reshape:
    """Triton fixes a build's block and its shared memory, and its launcher passes them on."""
    block, shared = entry.info.required_threads, entry.metadata.get("shared")
    return Reshape(
        block=block if block != baseline.info.required_threads else None,
        shared_bytes=shared if isinstance(shared, int) else None,
    )
