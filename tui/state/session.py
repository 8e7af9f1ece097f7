"""What every pane shares: one cursor, one selection, one heat metric, and the way back."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.drawing.folding import Folding
from ikp_wb.tui.drawing.scenes import Scenes
from ikp_wb.tui.state.heatmap import Heatmap
from ikp_wb.tui.state.index import Index
from ikp_wb.workbench.analysis.code.spills import SpilledValue
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.heat import Heat, Measure, heat_of, measures_of
from ikp_wb.workbench.queries.outline import loop_start
from ikp_wb.workbench.queries.spills import slot_name
from ikp_wb.workbench.queries.triton import ttgir_of


class View(StrEnum):
    """In the order of their keys on the keyboard: 1 to 9, 0, and then A for addresses."""

    FINDINGS = "Findings"
    REGIONS = "Regions"
    SPILLS = "Spills"
    BRANCHES = "Branches"
    GRAPH = "Graph"
    SASS = "SASS"
    SOURCE = "Source"
    PTX = "PTX"
    TIMELINE = "Timeline"
    TTGIR = "TTGIR"
    MEMORY = "Memory"

    @property
    def key(self) -> str:
        return "A" if self is View.MEMORY else str((list(View).index(self) + 1) % 10)


@dataclass(frozen=True, slots=True)
class Selection:
    """Instructions that every pane lights. One without a label lasts only until the cursor moves."""

    label: str
    offsets: frozenset[Offset]


class Session:
    def __init__(self, analysis: FunctionAnalysis) -> None:
        self.analysis = analysis
        self.index = Index(analysis)
        self.ttgir = ttgir_of(analysis)
        self.selection: Selection | None = None
        self.measures = measures_of(analysis)
        self.measure = self.measures[0]
        self.blamed = analysis.blame is not None  # Samples count against what was waited for.
        self.on_change: Callable[[], None] = lambda: None
        self.on_jump: Callable[[View | None], None] = lambda _view: None
        self.say: Callable[[str], None] = lambda _message: None  # Shows a message in the footer.
        self.follow: Callable[[], None] = lambda: None  # Follows the branch or the call at the cursor.
        self.view = View.FINDINGS  # The one that has the keys.
        self.folding, self.scenes = Folding(analysis), Scenes(analysis)
        self._trail: list[tuple[Offset, View]] = []
        self._heatmap = cache(self._make_heatmap)
        self.offset = self.heatmap.hottest(self.index.everything)
        if analysis.mainloop and not analysis.measured.values:
            self.offset = loop_start(analysis, analysis.mainloop)
        self.frame = analysis.user_line(self.offset)  # The link of the cursor's inline chain that is on show.

    def attribute_to(self, analysis: FunctionAnalysis) -> None:
        """Go over to the same function with its source lines chosen another way. The cursor and the folds stay."""
        self.analysis, self.index, self.selection = analysis, Index(analysis), None
        self.folding = self.folding.renamed(analysis)
        self._heatmap.cache_clear()
        self.frame = analysis.user_line(self.offset)

    def prepare(self) -> None:
        """Work out what the first press of a key would wait for. It only fills caches, so any thread may run it."""
        for measure in self.measures:
            self._heatmap_of(measure).prepare()
        self.analysis.dataflow.prepare()
        self.analysis.spills.values_at(self.offset)
        self.scenes.prepare()

    @property
    def heatmap(self) -> Heatmap:
        return self._heatmap_of(self.measure)

    @property
    def heat(self) -> Heat:
        return self.heatmap.heat

    def _heatmap_of(self, measure: Measure) -> Heatmap:
        return self._heatmap(measure, self.blamed and measure is Measure.SAMPLES)

    def _make_heatmap(self, measure: Measure, blamed: bool) -> Heatmap:
        return Heatmap(self.analysis, self.index, heat_of(self.analysis, measure, blamed=blamed))

    def history_of(self, value: SpilledValue) -> Selection:
        return Selection(f"history of {slot_name(value)}", frozenset(value.steps))

    @property
    def lit(self) -> frozenset[Offset]:
        """The selection or, with none, the instructions of the source line on show."""
        if self.selection:
            return self.selection.offsets
        return self.index.by_frame.get(self.frame[:2], frozenset()) if self.frame else frozenset()

    def link_at(self, offset: Offset, file: str, line: int) -> Frame:
        """Return a line as a link of the instruction's inline chain, if it is one."""
        return next((link for link in self.analysis.code.source(offset) if link[:2] == (file, line)), Frame(file, line))

    def move(self, offset: Offset, selection: Selection | None = None, frame: Frame | None = None) -> None:
        self.offset = offset
        self.frame = frame or self.analysis.user_line(offset)
        if selection or (self.selection and not self.selection.label):
            self.selection = selection
        self.on_change()

    def jump(
        self, offset: Offset, selection: Selection | None = None, view: View | None = None, frame: Frame | None = None
    ) -> None:
        """Move so that `back` returns, and show the place in `view`: by default, in the code that was last on show."""
        if self._trail[-1:] != [(self.offset, self.view)]:
            self._trail.append((self.offset, self.view))
        self._arrive(offset, selection, view, frame)

    def back(self) -> bool:
        """Undo the last jump, if there is one."""
        if not self._trail:
            return False
        offset, view = self._trail.pop()
        self._arrive(offset, None, view)
        return True

    def select(self, selection: Selection | None) -> None:
        self.selection = selection
        self.on_change()

    def cycle_measure(self) -> None:
        self.measure = self.measures[(self.measures.index(self.measure) + 1) % len(self.measures)]
        self.on_change()

    def switch_blame(self) -> None:
        """Switch between where warps waited and what they waited for, and show samples if they were not on show."""
        self.blamed, self.measure = not self.blamed, self.measures[0]
        self.on_change()

    def _arrive(
        self, offset: Offset, selection: Selection | None, view: View | None, frame: Frame | None = None
    ) -> None:
        self.folding.reveal(self.analysis.code.cfg.block_at(offset).start)
        self.move(offset, selection, frame)
        self.on_jump(view)
