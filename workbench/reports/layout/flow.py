"""The graph that a view draws of a function: blocks or folds of them, and edges with their kinds and counts."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from msgspec import Struct

from ikp_wb.disasm.flow.cfg import Block, jump_targets
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.measured.edge_counts import edge_count
from ikp_wb.workbench.model.measurements import Measurements


class Way(StrEnum):
    FALL_THROUGH = "fall-through"
    TAKEN = "taken"
    BACK = "back"


class Fold(Struct, frozen=True):
    label: str
    blocks: frozenset[Offset]


class Node(Struct, frozen=True):
    blocks: tuple[Block, ...]  # In order; one, unless it is a fold.
    fold: Fold | None

    @property
    def start(self) -> Offset:
        return self.blocks[0].start


class Arc(Struct, frozen=True):
    way: Way
    count: int | None


@dataclass(frozen=True, slots=True)
class Flow:
    nodes: Mapping[Offset, Node]  # By their start, in order.
    arcs: Mapping[tuple[Offset, Offset], Arc]
    node_of: Mapping[Offset, Offset]  # For each block that is not hidden.
    folds: tuple[Node, ...] = ()  # Those of the nodes that are.


def blocks_mostly_in(code: Function, offsets: Iterable[Offset]) -> frozenset[Offset]:
    """Return the blocks that have over half of their instructions among `offsets`."""
    inside = Counter(map(code.cfg.block_at, offsets))
    return frozenset(block.start for block, count in inside.items() if 2 * count > len(block.instructions))


def arc_of(code: Function, measured: Measurements, block: Block, target: Offset) -> Arc:
    way = Way.TAKEN if target in jump_targets(block.last) else Way.FALL_THROUGH
    if code.loops.is_back_edge(block.start, target):
        way = Way.BACK
    return Arc(way, edge_count(code, measured, block, target))


def build_flow(code: Function, measured: Measurements) -> Flow:
    """Draw each block as a node."""
    nodes = {block.start: Node((block,), None) for block in code.cfg.blocks}
    arcs = {
        (block.start, target): arc_of(code, measured, block, target)
        for block in code.cfg.blocks
        for target in reversed(block.successors)  # The fall-through first, which keeps it on the left.
    }
    return Flow(nodes, arcs, {start: start for start in nodes})


def fold_flow(whole: Flow, folds: Iterable[Fold], hidden: Collection[Offset] = ()) -> Flow:
    """Draw each fold as one node, the larger where they overlap, and leave out the `hidden` blocks."""
    fold_of: dict[Offset, Fold] = {}
    for fold in sorted(folds, key=lambda fold: (len(fold.blocks), fold.label)):
        fold_of.update(dict.fromkeys(fold.blocks, fold))
    nodes, node_of = dict(whole.nodes), dict(whole.node_of)
    for start in hidden:
        del nodes[start], node_of[start]
    groups: dict[Fold, list[Offset]] = defaultdict(list)
    for start in sorted(fold_of.keys() & nodes.keys()):
        groups[fold_of[start]].append(start)
    for fold, (first, *others) in groups.items():
        nodes[first] = Node((*nodes[first].blocks, *(nodes.pop(start).blocks[0] for start in others)), fold)
        node_of.update(dict.fromkeys(others, first))

    moved = {*fold_of, *hidden}
    arcs: dict[tuple[Offset, Offset], Arc] = {}
    for link, arc in whole.arcs.items():
        if moved.isdisjoint(link):
            arcs[link] = arc
        elif link[0] in node_of and link[1] in node_of and (ends := (node_of[link[0]], node_of[link[1]]))[0] != ends[1]:
            arcs[ends] = _merged(arcs[ends], arc) if ends in arcs else arc
    return Flow(nodes, arcs, node_of, tuple(nodes[first] for first, *_ in groups.values()))


def _merged(one: Arc, other: Arc) -> Arc:
    count = None if one.count is None or other.count is None else one.count + other.count
    return Arc(min(one.way, other.way, key=list(Way).index), count)
