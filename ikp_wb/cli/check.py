"""`ikp-wb check`: fail on what got worse."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ikp_wb.cli import options
from ikp_wb.cli.output import refuse_to_overwrite, warn, write
from ikp_wb.cli.progress import show_progress
from ikp_wb.workbench.errors import UsageError

if TYPE_CHECKING:
    from ikp_wb.workbench.check.baseline import Record
    from ikp_wb.workbench.check.gate import Outcome
    from ikp_wb.workbench.program import Options, Program

EXIT_FAILED = 1


@click.command("check", cls=options.TargetCommand)
@click.argument("targets", metavar="TARGET...", nargs=-1, required=True, type=options.PATH)
@click.option("--baseline", type=options.PATH, metavar="FILE", help="Default: ikp-wb-baseline.json.")
@click.option("--update-baseline", "update", is_flag=True, help="Accept the targets as they are, and exit with 0.")
@click.option("--config", "settings", type=options.PATH, metavar="FILE", help="Default: ikp-wb.toml or pyproject.toml.")
@options.kernel
@options.arch
@options.source_map
@click.option("--format", "form", type=click.Choice(["text", "json", "sarif"]), help="Default: text.")
@options.output
@options.jobs
@options.nvdisasm
def command(
    targets: tuple[Path, ...],
    baseline: Path | None,
    update: bool,
    settings: Path | None,
    pattern: str | None,
    arch: str | None,
    source_map: tuple[str, ...],
    form: str | None,
    output: Path | None,
    jobs: int | None,
    nvdisasm: str | None,
) -> int:
    """Exit with 1 on new spills in loops, more registers, new findings or a broken budget. Old problems pass."""
    from ikp_wb.workbench.check.baseline import DEFAULT_NAME, read_baseline
    from ikp_wb.workbench.check.config import find_config, read_config
    from ikp_wb.workbench.check.gate import judge, split_records, survey_programs
    from ikp_wb.workbench.program import Options

    config = read_config(settings) if settings else find_config(Path.cwd())
    path = baseline or config.baseline or (config.path.parent if config.path else Path()) / DEFAULT_NAME
    refuse_to_overwrite(output, (*targets, path, *filter(None, [config.path])))
    only_budgets = config.budgets and not (baseline or config.baseline or path.exists())
    known = None if update or only_budgets else read_baseline(path)
    flags = options.compiler_flags()
    opening = Options(
        arch, source_map=source_map, nvdisasm=nvdisasm, compiler_flags=flags, jobs=jobs, progress=show_progress
    )
    programs, warnings = _open(targets, opening)
    form = form or _format_of(output)
    is_partial = bool(pattern or arch)
    if update:
        known, said = _update(path, programs, pattern, is_partial)
        if form == "text" and output is None:
            warn([*warnings, *said])
            return 0
    functions, said = survey_programs(programs, pattern, known or ())
    if known:
        known, _ = split_records(programs, functions, known)
    outcome = judge(functions, known, config, is_partial=is_partial)
    warnings += [*said, *outcome.warnings]
    if known is None:
        warnings.append(f"there is no baseline at {path}, so only the budgets are checked")
    _report(outcome, list(dict.fromkeys(warnings)), form, output)
    return EXIT_FAILED if outcome.failures and not update else 0


def _format_of(output: Path | None) -> str:
    name = output.name.lower() if output else ""
    return "sarif" if name.endswith((".sarif", ".sarif.json")) else "json" if name.endswith(".json") else "text"


def _open(targets: tuple[Path, ...], opening: "Options") -> tuple[list["Program"], list[str]]:
    """Return the targets that hold code, and a warning for each other. As in `*.o`, only one of them needs to."""
    from ikp_wb.workbench.check.gate import require_readable
    from ikp_wb.workbench.program import open_program
    from ikp_wb.workbench.targets.open import NoCodeError

    programs, empty = [], []
    for target in dict.fromkeys(targets):
        try:
            programs.append(open_program(target, opening))
        except NoCodeError as error:
            empty.append(error)
    if not programs:
        raise empty[0]
    if not any(program.entries for program in programs):
        raise UsageError(f"{programs[0].path} has times and no code, so there is nothing to check")
    require_readable(
        [*(part for each in programs for part in each.unread), *(part for e in empty for part in e.unread)]
    )
    return programs, list(map(str, empty))


def _update(
    path: Path, programs: list["Program"], pattern: str | None, is_partial: bool
) -> tuple[list["Record"], list[str]]:
    """Write the baseline. With -k or --arch, what was not looked at stays as it is."""
    from ikp_wb.workbench.check.baseline import baseline_text, records_to_replace
    from ikp_wb.workbench.check.gate import split_records, survey_programs
    from ikp_wb.workbench.check.matching import match_records
    from ikp_wb.workbench.support.figures import plural

    earlier = records_to_replace(path, keeping=is_partial)
    functions, said = survey_programs(programs, pattern)
    candidates, unselected = split_records(programs, functions, earlier)
    records = [function.survey.record for function in functions]
    others = [*match_records(records, candidates)[1], *unselected]
    records += others if is_partial else ()
    write([baseline_text(records)], path)
    dropped = f"; dropped {len(others):,} that the targets lack" if others and not is_partial else ""
    click.echo(f"Wrote {plural(len(records), 'function')} to {path}{dropped}.", err=True)
    return records, said


def _report(outcome: "Outcome", warnings: list[str], form: str, output: Path | None) -> None:
    from ikp_wb.workbench.reports.json.report import encode
    from ikp_wb.workbench.reports.json.sarif import repository_root, sarif
    from ikp_wb.workbench.reports.text.check import check_json, check_text

    warn(warnings)
    if form == "sarif":
        write([encode(sarif(outcome, warnings, repository_root(Path.cwd()))), "\n"], output)
    elif form == "json":
        write([encode(check_json(outcome, warnings)), "\n"], output)
    else:
        write((line + "\n" for line in check_text(outcome)), output)
