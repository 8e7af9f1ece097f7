"""A run and a kernel in words, for an agent: what is slow, why, under which id, and what to ask next."""

from collections.abc import Iterator, Sequence
from typing import Any

from ikp_wb.mcp.sizing import answer, call, clipped
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.finding import Finding
from ikp_wb.workbench.program import Program
from ikp_wb.workbench.queries.analyses import by_interest
from ikp_wb.workbench.queries.findings import Found, finding_facts, found_in, ranked
from ikp_wb.workbench.queries.group import stall_facts
from ikp_wb.workbench.queries.headline import caveats, provenance, resources
from ikp_wb.workbench.queries.hot import hot_lines, share_basis, share_of
from ikp_wb.workbench.queries.limits import limit_sentence
from ikp_wb.workbench.queries.overview import Overview, overview, worth_analysing
from ikp_wb.workbench.queries.overview_cells import cells
from ikp_wb.workbench.queries.places import main_places
from ikp_wb.workbench.queries.spills import register_facts
from ikp_wb.workbench.support.figures import format_count, format_share, plural

_KERNELS = 8
_FINDINGS = 5
_EXPLAINED = 2  # Findings that a diagnosis gives in full.
_LINES = 4
_PLACES = 4
_SOURCE_WIDTH = 100


def overview_answer(program: Program, pattern: str | None) -> str:
    entries = program.select(pattern)
    only = entries if pattern else None
    chosen = worth_analysing(program, only) or by_interest(program, entries)[:_KERNELS]
    results = program.map(chosen, lambda analysis: found_in(analysis, analysis.entry.display_name))
    found = [each for function in results for each in function]
    if run := overview(program, found, only):
        lines, findings = list(_run_lines(run)), run.top_findings(_FINDINGS)
    else:
        lines, findings = list(_code_lines(entries, chosen)), ranked(found)[:_FINDINGS]
    lines += ["", "Findings, the most worth fixing first:" if findings else "No findings in these kernels."]
    lines += [line for each in findings for line in _mention(each)]
    if len(found) > len(findings):
        lines.append(f"[{plural(len(found) - len(findings), 'lesser finding')} left out: diagnose lists a kernel's]")
    if findings:
        kernel = findings[0].function
        step = f"{call('show', kernel=kernel, at=findings[0].finding.id)} gives the evidence, the fix and the code"
        step += f"; {call('diagnose', kernel=kernel)} gives all that limits that kernel."
    else:
        step = f"{call('diagnose', kernel=chosen[0].display_name)} says what limits it."
    return answer(lines, step, warnings=results.warnings(), rest="Pass kernel to narrow it.")


def diagnosis_answer(analysis: FunctionAnalysis, warnings: Sequence[str]) -> str:
    measured, findings, name = analysis.measured, analysis.findings, analysis.entry.display_name
    lines = [f"{name}: {', '.join(resources(analysis))}"]
    if measured.run_share is not None:
        lines.append(f"It takes {format_share(measured.run_share)} of the run's GPU time.")
    lines.append("; ".join([*provenance(measured), *caveats(measured)]) or "Not measured: costs are estimates.")
    if limit := limit_sentence(analysis):
        lines.append(f"Limit: {limit}")
    lines += map(str, stall_facts(analysis.totals().stalls))
    lines += [str(fact) for fact in register_facts(analysis, live_lines=0) if fact.label == "occupancy"]
    lines += ["", "Findings:" if findings else "No findings."]
    for number, finding in enumerate(findings[: _EXPLAINED + _FINDINGS]):
        lines.append(f"- {_heading(finding)}")
        lines += [f"  {fact}" for fact in finding_facts(finding)] if number < _EXPLAINED else []
    if (more := len(findings) - _EXPLAINED - _FINDINGS) > 0:
        lines.append(f"[{plural(more, 'lesser finding')} left out: show names those in any loop or region]")
    shares = {place: share for place in main_places(analysis, _PLACES) if (share := share_of(analysis, place.offsets))}
    lines += _hot_lines(analysis)
    lines += ["", f"Loops and regions, by share of {share_basis(analysis)}:"] if shares else []
    lines += [f"- {place.id} ({place.title}): {format_share(share)}" for place, share in shares.items()]
    at = findings[0].id if findings else max(shares, key=shares.__getitem__).id if shares else "function"
    step = f"{call('show', kernel=name, at=at)} gives the source and SASS there."
    return answer(
        lines, step, warnings=[*warnings, *analysis.warnings], rest="show gives any finding or loop by its id."
    )


def _run_lines(run: Overview) -> Iterator[str]:
    yield from map(str, run.facts)
    yield from ("", "Kernels, by share of the time:")
    shown = run.top_kernels
    for kernel in shown:
        row = cells(run, kernel)
        figures = [row.share, row.launches and f"launches {row.launches}", row.typical and f"{row.typical} each"]
        library = f" [{row.library}]" if row.library else ""
        yield f"- {row.name}{library}: {', '.join(filter(None, figures)) or 'not timed'}"
    if rest := [kernel for kernel in run.kernels if kernel not in shown]:
        share = format_share(sum(kernel.share or 0 for kernel in rest))
        yield f"[{plural(len(rest), 'more kernel')} left out, {share} of the time: pass kernel to choose]"


def _code_lines(entries: Sequence[Entry], chosen: Sequence[Entry]) -> Iterator[str]:
    yield f"{plural(len(entries), 'function')}, with no times: costs are estimates unless a finding says otherwise."
    yield ""
    for entry in chosen:
        registers, spills = format_count(entry.info.registers), format_count(entry.spill_sites)
        size = format_count(entry.instruction_count)
        yield f"- {entry.display_name} ({entry.arch}): registers {registers}, spill sites {spills}, instructions {size}"
    if len(entries) > len(chosen):
        yield f"[{plural(len(entries) - len(chosen), 'more function')} not analysed: pass kernel to choose]"


def _mention(found: Found[Any]) -> list[str]:
    saving = "" if found.run_saving is None else f" A fix saves about {format_share(found.run_saving)} of the run."
    return [f"- in {found.function}: {_heading(found.finding)}{saving}"]


def _heading(finding: Finding) -> str:
    return f"{finding.id} ({finding.severity}): {finding.message}."


def _hot_lines(analysis: FunctionAnalysis) -> Iterator[str]:
    if lines := hot_lines(analysis)[:_LINES]:
        yield from ("", f"Costliest lines, by {'the samples that they cause' if analysis.blame else 'issues'}:")
    for line in lines:
        share = line.figures.blamed_share if analysis.blame else line.figures.issue_share
        text = clipped((analysis.sources.text(line.file, line.line) or "").strip(), _SOURCE_WIDTH)
        yield f"- {line.file.rpartition('/')[2]}:{line.line}: {format_share(share)}  {text}".rstrip()
