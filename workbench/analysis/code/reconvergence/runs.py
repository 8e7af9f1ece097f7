"""Sets of instructions, as runs of neighbours, so that long stretches of code stay cheap to keep and to sum."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.workbench.analysis.code.warp.graph import WarpGraph
from ikp_wb.workbench.analysis.code.warp.node_set import NodeSet


@dataclass(frozen=True, slots=True)
class Runs:
    spans: tuple[range, ...]  # Of indexes, in order, with gaps between them.
    instructions: Sequence[Instruction] = field(repr=False, compare=False)

    @classmethod
    def of(cls, graph: WarpGraph, spans: Iterable[range]) -> "Runs":
        merged: list[range] = []
        for span in sorted(spans, key=lambda span: span.start):
            if merged and span.start <= merged[-1].stop:
                merged[-1] = range(merged[-1].start, max(span.stop, merged[-1].stop))
            else:
                merged.append(span)
        return cls(tuple(merged), graph.code.instructions)

    @classmethod
    def of_nodes(cls, graph: WarpGraph, nodes: NodeSet) -> "Runs":
        return cls.of(graph, graph.spans_of(nodes))

    @classmethod
    def of_routine(cls, graph: WarpGraph, routine: int) -> "Runs":
        after = graph.entries[routine + 1] if routine + 1 < len(graph.entries) else len(graph.nodes)
        return cls.of(graph, [range(graph.spans[graph.entries[routine]].start, graph.spans[after - 1].stop)])

    def __len__(self) -> int:
        return sum(map(len, self.spans))

    def __iter__(self) -> Iterator[Instruction]:
        return (self.instructions[index] for span in self.spans for index in span)

    @property
    def offsets(self) -> tuple[Offset, ...]:
        return tuple(instruction.offset for instruction in self)

    @property
    def ends(self) -> list[tuple[Offset, Offset]]:
        """The first and the last instruction of each run."""
        return [(self.instructions[span[0]].offset, self.instructions[span[-1]].offset) for span in self.spans]

    def __str__(self) -> str:
        shown = [f"{first:#x}" if first == last else f"{first:#x}-{last:#x}" for first, last in self.ends]
        return ", ".join(shown[:3]) + (", ..." if shown[3:] else "")
