"""`python -m tests.fuzz [--seconds N] [PARSER...]` runs atheris over each parser in turn.

An input that crashes or hangs one is left in build/fuzz/. Once it is fixed, gzip it to
tests/fuzz/finds/PARSER/WHAT.accepted.gz or WHAT.refused.gz, where the quick tests keep it.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

import atheris
import click

from tests.support import ROOT

# The analyses behind some parsers are imported late, and are left out of the coverage that guides the search.
with atheris.instrument_imports(include=["ikp_wb"]):
    import ikp_wb.workbench.importers.load  # noqa: F401
    from tests.fuzz.parsers import PARSERS

OUTPUT = ROOT / "build/fuzz"


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(PARSERS)))
@click.option("--seconds", default=60, show_default=True, help="For each parser.")
def main(names, seconds):
    if len(names) == 1:
        fuzz(names[0], seconds)
    # libFuzzer ends the process that it runs in.
    command = [sys.executable, "-m", "tests.fuzz", f"--seconds={seconds}"]
    failed = [name for name in names or PARSERS if subprocess.run([*command, name], check=False).returncode]
    sys.exit(f"Finds for {', '.join(failed)} are in {OUTPUT}" if failed else 0)


def fuzz(name, seconds):
    parser, corpus = PARSERS[name], OUTPUT / name
    corpus.mkdir(parents=True, exist_ok=True)
    os.environ["IKP_WB_CACHE"] = str(OUTPUT / "cache")
    os.environ["IKP_WB_DEBUG"] = "1"
    seeds = parser.seeds()
    for number, seed in enumerate(seeds):
        (corpus / f"seed{number}").write_bytes(seed)

    def attempt(data):
        with tempfile.TemporaryDirectory() as folder:
            parser.attempt(data, Path(folder))

    def mutate(data, max_size, seed):
        return parser.mutate(data, Random(seed))[:max_size] if seed % 3 else atheris.Mutate(data, max_size)

    options = {
        "max_total_time": seconds,
        "max_len": 2 * max(map(len, seeds)),
        "timeout": 30,
        "artifact_prefix": f"{corpus}-",
        "verbosity": 0,
        "print_final_stats": 1,
    }
    atheris.Setup(
        [name, *(f"-{key}={value}" for key, value in options.items()), str(corpus)], attempt, custom_mutator=mutate
    )
    atheris.Fuzz()


main()
