"""What nvdisasm itself says about control flow and line info, to compare with ours."""

import posixpath
import re
from collections import defaultdict
from itertools import pairwise

from ikp_wb.disasm.sass.listing import split_listing

_NODE = re.compile(r'^"([^"\n]+)"\n\[label="(.*)"\]$', re.MULTILINE)
_EDGE = re.compile(r'^"([^"\n]+)":\w+:\w+ -> "([^"\n]+)":entry', re.MULTILINE)
_OFFSET = re.compile(r"(?:\\l|>)([0-9a-f]{4,}):\\ ")


def our_successors(function):
    """Return each instruction's successors. nvdisasm leaves out code that nothing leads to, which -G can keep."""
    successors = {}
    for block in function.cfg.blocks:
        if not function.dominators.dominates(function.routine_of(block.start).start, block.start):
            continue
        successors.update({here: {after} for here, after in pairwise(block.offsets)})
        successors[block.last.offset] = set(block.successors)
    return successors


def bbcfg_successors(functions):
    """Return `our_successors` as `nvdisasm -bbcfg -poff` has it, for some functions of one cubin, by name."""
    by_routine = {routine.name: function for function in functions for routine in function.routines}
    names = [function.info.name for function in functions]
    dot = functions[0].tool.run(functions[0].cubin, ["-bbcfg", "-poff"], dataflow=True, names=names)
    found = {name: {} for name in names}
    for cluster in dot.split('subgraph "cluster_')[1:]:
        function = by_routine[cluster[: cluster.index('"')]]
        successors = found[function.info.name]
        nodes = {name: [int(at, 16) for at in _OFFSET.findall(label)] for name, label in _NODE.findall(cluster)}
        for offsets in nodes.values():
            successors.update({here: {after} for here, after in pairwise(offsets)} | {offsets[-1]: set()})
        calls = {(call.offset, call.routine.start) for call in function.calls if call.routine}
        for source, target in _EDGE.findall(cluster):
            last = nodes[source][-1]
            # nvdisasm draws a recursive call as an edge, which would make recursion a loop; and a call to a label.
            if (last, nodes[target][0]) not in calls:
                successors[last].add(nodes[target][0])
    return found


def printed_lines(function_tool, cubin):
    """Return, by function and offset, the inline chain and the PTX line that `nvdisasm -gi -gp` prints."""
    found = defaultdict(dict)
    for name, listing in split_listing(function_tool.run(cubin, ["-c", "-gi", "-gp"])).items():
        chain, ptx_line, fresh = [], None, True
        for line in listing.splitlines():
            if note := re.match(r'\s*//## File "(.*?)", line (\d+)', line):
                if note[1].startswith(".nv_debug_ptx_txt"):
                    ptx_line = int(note[2])
                else:
                    chain = [*([] if fresh else chain), (posixpath.normpath(note[1]), int(note[2]))]
                    fresh = False
            elif instruction := re.match(r"\s+/\*([0-9a-f]{4,})\*/", line):
                found[name][int(instruction[1], 16)] = (chain, ptx_line)
                fresh = True
    return found
