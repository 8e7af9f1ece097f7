"""Regions that nobody wrote: warp roles, loops and inlined functions."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise

from ikp_wb.disasm.elf.lines import Chain
from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.names.display import short_names
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.attribution import Attribution
from ikp_wb.workbench.analysis.code.regions.region import Origin, Paths, Region, nest
from ikp_wb.workbench.analysis.code.roles import Role
from ikp_wb.workbench.analysis.code.timing_markers import outside_markers
from ikp_wb.workbench.analysis.code.waits import name_of_wait


def role_regions(roles: Iterable[Role]) -> list[Region]:
    return [Region(role.name, Origin.ROLE, None, 0, role.offsets, role.offsets) for role in roles]


def loop_regions(code: Function, attribution: Attribution) -> list[Region]:
    waits = code.spin_waits
    plain = {
        loop: name_of_wait(attribution, waits[loop])
        if loop in waits
        else f"loop at {attribution.loop_line(loop) or hex(loop.header)}"
        for loop in code.loops
    }
    # Unrolling leaves several loops on one line.
    shared = Counter(plain.values())
    names = {loop: f"{name} ({loop.header:#x})" if shared[name] > 1 else name for loop, name in plain.items()}
    waiting = {offset: loop for loop, wait in waits.items() for offset in wait.offsets}
    own: defaultdict[Loop | None, list[Offset]] = defaultdict(list)
    for block in code.cfg.blocks:
        innermost = code.loops.innermost(block.start)
        for offset in block.offsets:
            own[waiting.get(offset, innermost)].append(offset)
    return [
        Region(
            name,
            Origin.LOOP,
            names[loop.parent] if loop.parent else None,
            loop.depth - 1,
            frozenset((*code.offsets_in(loop), *own[loop])),
            frozenset(own[loop]),
            wait=waits.get(loop),
        )
        for loop, name in names.items()
    ]


def inlined_regions(code: Function, doubtful: dict[Chain, set[Chain]]) -> list[Region]:
    """Return one region for each inlined function, wherever it was inlined."""
    offsets = code.index_of if code.has_source else ()
    chains: dict[Offset, Chain] = {offset: chain for offset in offsets if len(chain := code.own_source(offset)) > 1}
    distinct = set(chains.values())
    # Triton gives every inlined function the kernel's name.
    names = short_names({f.function for chain in distinct for f in chain if f.function not in (None, code.info.name)})

    def path(chain: Chain) -> tuple[str, ...]:
        inlined = [
            f"{names[frame.function]}()" if frame.function in names else f"inlined at {caller}"
            for frame, caller in pairwise(outside_markers(chain))
        ]
        return tuple(dict.fromkeys(reversed(inlined)))

    paths: dict[Chain, Paths] = {chain: frozenset(map(path, doubtful.get(chain, [chain]))) for chain in distinct}
    return nest({offset: paths[chain] for offset, chain in chains.items()}, lambda _: Origin.INLINED)
