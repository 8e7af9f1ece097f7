"""`ikp-wb doctor`."""

import click


@click.command("doctor")
def command() -> None:
    """Check what analyzing and recording need on this machine, and say how to get what is missing."""
    from ikp_wb.workbench.record.doctor import checks, verdict
    from ikp_wb.workbench.support.text import printable

    found = list(checks())
    for check in found:
        click.echo(printable(f"{check.state:<8} {check.name:<9} {check.found}"))
        if check.fix:
            click.echo(printable(f"{'':<18} fix: {check.fix}"))
    click.echo("\n" + "\n".join(verdict(found)))
