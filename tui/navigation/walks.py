"""The next and the previous of a kind: spill, divergent branch, hot spot, step of a history, inlined line."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.navigation import NowhereError
from ikp_wb.tui.state.session import Selection, Session
from ikp_wb.workbench.analysis.code.reconvergence import Splitting
from ikp_wb.workbench.queries.outline import loop_start


def _walk(session: Session, ordered: Sequence[Offset], direction: int, noun: str, lit: Selection | None = None) -> None:
    """Go to the next of some instructions in the code's order, round from the last to the first."""
    if not ordered:
        raise NowhereError(f"This function has no {noun}")
    index = bisect_right(ordered, session.offset) if direction > 0 else bisect_left(ordered, session.offset) - 1
    index %= len(ordered)
    session.jump(ordered[index], lit)
    session.say(f"{noun.capitalize()}: {index + 1:,} of {len(ordered):,}")


def spill(session: Session, direction: int) -> None:
    _walk(session, [site.offset for site in session.analysis.spills.sites], direction, "spill or reload")


def divergent_branch(session: Session, direction: int) -> None:
    """Walk the branches that did split or evidently can; with none, those that are not proven not to."""
    branches = session.analysis.reconvergence.branches
    if splitting := [branch for branch in branches if branch.splits]:
        did = all(branch.splitting is Splitting.DID for branch in splitting)
        noun = "branch that split a warp" if did else "branch that can split a warp"
    else:
        splitting = [branch for branch in branches if branch.splitting is Splitting.UNPROVEN]
        noun = "branch that may split a warp"
    _walk(session, sorted(branch.offset for branch in splitting), direction, noun)


def history(session: Session, direction: int) -> None:
    values = session.analysis.spills.values_at(session.offset)
    if not values:
        raise NowhereError("No spilled value passes here. s goes to the next spill")
    # An instruction can be in several histories: stay with the one that is being walked.
    histories = [session.history_of(value) for value in values]
    walked = session.selection if session.selection in histories and session.selection else histories[0]
    _walk(session, sorted(walked.offsets), direction, walked.label, walked)


def hot_spot(session: Session, direction: int) -> None:
    """Walk the hottest instructions from the hottest down."""
    heat = session.heat
    ranked = session.heatmap.hot_spots
    if not ranked:
        raise NowhereError(f"No instruction has any {heat.measure}")
    spots = Selection(f"hot spots by {heat.measure}", frozenset(ranked))
    walking = session.selection == spots and session.offset in ranked
    index = (ranked.index(session.offset) + direction) % len(ranked) if walking else 0
    session.jump(ranked[index], spots)
    session.say(
        f"Hot spot {index + 1} of {len(ranked)}: {heat.show(heat.at(ranked[index]), single=True)} {heat.measure}"
    )


def mainloop(session: Session, _direction: int) -> None:
    analysis = session.analysis
    if (loop := analysis.mainloop) is None:
        raise NowhereError("This function has no loop that does work")
    name = f"mainloop at {analysis.loop_line(loop) or hex(loop.header)}"
    session.jump(loop_start(analysis, loop), Selection(name, frozenset(analysis.code.offsets_in(loop))))


WALKS = {walk.__name__: walk for walk in (spill, divergent_branch, history, hot_spot, mainloop)}


def walk_inline_chain(session: Session, direction: int) -> None:
    chain = session.analysis.code.own_source(session.offset)
    if len(chain) < 2:
        raise NowhereError("This instruction was not inlined")
    index = (chain.index(session.frame) if session.frame in chain else 0) + direction
    if not 0 <= index < len(chain):
        raise NowhereError(f"This is the {'outermost' if direction > 0 else 'innermost'} line of the chain")
    session.move(session.offset, frame=chain[index])
    session.say(f"Inline chain, {index + 1} of {len(chain)} from the innermost: {chain[index]}")
