"""Which parts of the graph are folded or hidden."""

from collections.abc import Iterator

from ikp_wb.disasm.names.display import short_names
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.look.marks import region_name
from ikp_wb.workbench.analysis.code.dispatch import dispatch_loop
from ikp_wb.workbench.analysis.code.regions.region import Region
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.outline import mainloop_region
from ikp_wb.workbench.reports.layout.flow import Fold, Node, blocks_mostly_in
from ikp_wb.workbench.reports.layout.stretches import stretches

_READABLE_BLOCKS = 32  # A function with more opens folded.


class Folding:
    """`folded` and `hidden` are replaced, never changed: they are the key to a layout."""

    def __init__(self, analysis: FunctionAnalysis) -> None:
        self._analysis = analysis
        self._offered = list({fold.blocks: fold for fold in self._folds() if len(fold.blocks) > 1}.values())
        self.folded: frozenset[Fold] = frozenset()
        self.hidden: frozenset[Offset] = frozenset()
        if len(analysis.code.cfg.blocks) > _READABLE_BLOCKS:
            self.toggle_all()

    def renamed(self, analysis: FunctionAnalysis) -> "Folding":
        """Return the same folds, under the names that another analysis of the same code gives them."""
        other = Folding(analysis)
        by_blocks = {fold.blocks: fold for fold in other._offered}
        other.folded = frozenset(by_blocks.get(fold.blocks, fold) for fold in self.folded)
        other.hidden = self.hidden
        return other

    def toggle_all(self) -> None:
        """Open every fold; if none is closed, close all but those that would swallow most of the function."""
        most = len(self._analysis.code.cfg.blocks) * 0.6
        self.folded = frozenset(() if self.folded else (fold for fold in self._offered if len(fold.blocks) <= most))

    def reveal(self, block: Offset) -> None:
        if around := {fold for fold in self.folded if block in fold.blocks}:
            self.folded -= around
        self.unhide(block)

    def unhide(self, block: Offset) -> None:
        if block in self.hidden:
            self.hidden -= {block}

    def unfold(self, fold: Fold) -> None:
        self.folded -= {fold}

    def fold_around(self, node: Node) -> bool:
        """Close the smallest open loop, region, subroutine or stretch that holds the node, if there is one."""
        inside = frozenset(block.start for block in node.blocks)
        around = [fold for fold in self._offered if fold not in self.folded and inside <= fold.blocks]
        if around:
            self.folded |= {min(around, key=lambda fold: len(fold.blocks))}
        return bool(around)

    def toggle_region(self, region: Region) -> bool:
        """Fold or unfold the blocks that lie mostly in the region, if there are any."""
        fold = self._fold_of(region)
        same = {closed for closed in self.folded if closed.blocks == fold.blocks}
        self.folded = self.folded - same if same or not fold.blocks else self.folded | {fold}
        return bool(fold.blocks)

    def toggle_unrun(self) -> None:
        """Hide the blocks that never ran, or show them again."""
        unrun = (block.start for block in self._analysis.code.cfg.blocks[1:] if self._analysis.never_ran(block.offsets))
        self.hidden = frozenset(() if self.hidden else unrun)

    def _folds(self) -> Iterator[Fold]:
        """Of folds with the same blocks, the last has the best name."""
        code, regions = self._analysis.code, self._analysis.regions
        roles = list(map(self._fold_of, regions.roles))
        for blocks in stretches(code):
            if any(role.blocks & blocks and not blocks <= role.blocks for role in roles):
                continue  # It would hide a role, or cut one in two.
            first, last = (code.cfg.by_start[end(blocks)].number for end in (min, max))
            yield Fold(f"B{first}-B{last}", blocks)
        routines: dict[str, list[Offset]] = {}
        for block in code.cfg.blocks:
            if (routine := code.routine_of(block.start)) != code.routines[0]:
                routines.setdefault(routine.symbol, []).append(block.start)
        names = short_names(routines)
        yield from (Fold(f"{names[name]}()", frozenset(blocks)) for name, blocks in routines.items())
        mainloop = mainloop_region(self._analysis)
        dispatch = dispatch_loop(code) if roles else None
        for loop, region in zip(code.loops, regions.loops, strict=True):
            if loop is dispatch:
                continue  # It would hide the roles.
            name = f"main{region.name}" if region is mainloop else region.name
            yield self._fold_of(region) if region.wait else Fold(name, frozenset(loop.blocks))
        yield from (*roles, *map(self._fold_of, regions.user))

    def _fold_of(self, region: Region) -> Fold:
        return Fold(region_name(region.name), blocks_mostly_in(self._analysis.code, region.offsets))
