"""What other programs can rely on, a line for each thing: flags, API names, JSON keys, frame columns and macros.

At a release, freeze it with `python -m tests.released > tests/data/released/COMMIT.txt`. Never rewrite one.
"""

import inspect
import json
import re
import tempfile
from pathlib import Path

import click
from click.testing import CliRunner

import ikp_wb
from ikp_wb.cli import cli

ROOT = Path(__file__).resolve().parent.parent
DATA, SAMPLES = ROOT / "tests/data", ROOT / "samples"

# Between them, these fill every part of the reports: spills, branches, blame, marker regions, roles and timing.
TARGETS = (
    DATA / "collected/format1.ikp",
    DATA / "recordings/phases/phases.ncu-rep",
    DATA / "recordings/late_join/late_join.ncu-rep",
    SAMPLES / "timing/copy.ikp",
    SAMPLES / "timing/pipeline.ikp",
)
KEYED_BY_DATA = ("stalls", "blamed_stalls", "reasons", "mix", "operations", "virtual_registers")
FINDING_FIELDS = ("rule", "severity", "offset", "source", "message", "evidence", "cost", "advice", "offsets", "share")


def surface():
    targets = [ikp_wb.open(path, jobs=1) for path in TARGETS]
    return {*flags(), *api_names(targets[0]), *frame_columns(targets[0]), *json_keys(targets), *macros()}


def flags():
    context = click.Context(cli)
    verbs = {verb: cli.get_command(context, verb) for verb in cli.list_commands(context)}
    for verb, command in {"ikp-wb": cli, **verbs}.items():
        yield f"command {verb}"
        for option in (each for each in command.params if isinstance(each, click.Option)):
            for name in (*option.opts, *option.secondary_opts):
                yield f"flag {verb} {name}{'' if option.is_flag else ' VALUE'}"
                yield from (f"flag {verb} {name} {choice}" for choice in getattr(option.type, "choices", ()))
                if option.multiple:
                    yield f"flag {verb} {name} repeated"


def api_names(target):
    function = target["spill_hot"]
    yield from (f"api ikp_wb.{name}" for name in ikp_wb.__all__)
    yield from parameters("ikp_wb.open", ikp_wb.open)
    for owner in (target, function):
        kind = type(owner)
        for name in dir(owner):
            if not name.startswith("_") or name in ("__len__", "__iter__", "__getitem__"):
                yield f"api {kind.__name__}.{name}"
                if inspect.isfunction(member := getattr(kind, name, None)):
                    yield from parameters(f"{kind.__name__}.{name}", member)
    finding = function.findings[0]
    yield from (f"api Finding.{name}: {type(getattr(finding, name)).__name__}" for name in FINDING_FIELDS)
    graph = function.graph()
    yield from (f"api graph node {key}" for _, keys in graph.nodes(data=True) for key in keys)
    yield from (f"api graph edge {key}" for *_, keys in graph.edges(data=True) for key in keys)


def parameters(name, function):
    """A parameter keeps its name, its place if it has one, and its default if it has one."""
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        yield f"api {name}({parameter.name})"
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"api {name}({parameter.name}) is argument {place}"
        if parameter.default is not parameter.empty:
            yield f"api {name}({parameter.name}={parameter.default!r})"


def frame_columns(target):
    function = target["spill_hot"]
    for name in function.frame_names:
        yield from (f"frame {name} {column}" for column in function.frame(name).columns)


def json_keys(targets):
    for target in targets:
        yield from paths("json analyze ", target.to_dict(full=True))
    slow, fast = SAMPLES / "tutorial/fir.ikp", SAMPLES / "tutorial/fir_fast.ikp"
    yield from paths("json diff ", printed("diff", slow, fast, "--full"))
    yield from paths("json list ", printed("list", TARGETS[0]))
    with tempfile.TemporaryDirectory() as folder:
        baseline = Path(folder) / "baseline.json"
        baseline.write_text('{"format": "ikp-wb-baseline", "version": 1, "functions": []}')
        yield from paths("json check ", printed("check", DATA / "cubins/spill.sm_90a.cubin", "--baseline", baseline))


def printed(*arguments):
    done = CliRunner().invoke(cli, [*map(str, arguments), "--format", "json", "-j", "1"], catch_exceptions=False)
    return json.loads(done.stdout)


def paths(path, value):
    """Yield the path of every key, and of every value that is not null with its type."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            if key not in KEYED_BY_DATA:
                yield from paths(f"{path}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from paths(f"{path}[]", inner)
    elif value is not None:
        yield f"{path}: {'string' if isinstance(value, str) else 'boolean' if isinstance(value, bool) else 'number'}"


def macros():
    header = (ROOT / "native/include/ikp_wb/region.cuh").read_text()
    return (f"macro {name}" for name in re.findall(r"\bIKP_WB_\w*[A-Z]\b", header))


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
