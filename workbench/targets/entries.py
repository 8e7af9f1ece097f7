"""A target's functions under names that people can read and tell apart, and finding them by those names."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from math import prod

from ikp_wb.disasm.containers.triton import Metadata, variant_labels
from ikp_wb.disasm.names.display import demangle_all, short_names
from ikp_wb.disasm.names.spelling import symbols_begun, symbols_named
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.support.parallel import map_in_order
from ikp_wb.workbench.targets.module import Module, Workspace

_CACHE_FROM_NAMES = 500
_WORKERS_FROM_NAMES = 5000
_ONLY_IN_EXPRESSIONS = re.compile(r"[|\\^?+.…]|\$$|\[(?!lambda|abi:|\d*\])|\w\*$")  # Or in a short name.
_NEAR_NAMES = 5
_NEAR_CANDIDATES = 2000


def entries_of(modules: Sequence[Module], target: str, workspace: Workspace) -> tuple[Entry, ...]:
    """Return every function. Those with one name and architecture are labelled by their settings or their place."""
    holders: defaultdict[tuple[str, str], list[Module]] = defaultdict(list)
    for module in modules:
        arch = str(module.arch)
        for info in module.functions:
            holders[info.name, arch].append(module)
    short = _short_names(sorted({name for name, _ in holders}), workspace)
    labels = {
        (name, module): f" [{label}]"
        for (name, _), sharing in holders.items()
        if len(sharing) > 1
        for module, label in zip(sharing, _labels(sharing, name, target), strict=True)
    }
    entries: list[Entry] = []
    for module in modules:
        arch, origin, cubin = str(module.arch), module.image.origin, module.cubin
        rest = module.marks_spills, module.ptx, module.metadata, module.path
        entries += [
            Entry(short[info.name] + labels.get((info.name, module), ""), arch, origin, info, cubin, count, *rest)
            for info, count in zip(module.functions, module.instruction_counts, strict=True)
        ]
    return tuple(entries)


def select(entries: Sequence[Entry], pattern: str | None) -> tuple[Entry, ...]:
    """Return the functions of exactly that name, or else those that it matches as a regular expression."""
    if not pattern:
        return tuple(entries)
    if not entries:
        raise UsageError(f"there is no code to find '{pattern}' in", "Open the binary that ran, with --profile.")
    if exact := entries_named(entries, pattern):
        return exact
    try:
        search = re.compile(pattern).search
    except (re.error, RecursionError, OverflowError) as error:
        problem = f"no function is named '{pattern}', and it is not a regular expression ({error})"
        raise UsageError(problem, _near_names(entries, pattern)) from error
    spelled = demangle_all({entry.info.name for entry in entries})
    named = {name for name, text in spelled.items() if search(name) or search(text)}
    if matched := tuple(entry for entry in entries if entry.info.name in named or search(entry.display_name)):
        return matched
    raise UsageError(f"no function matches '{pattern}'", _near_names(entries, pattern))


def entries_named(entries: Sequence[Entry], name: str) -> tuple[Entry, ...]:
    """Return the functions that a symbol, a short name, or another tool's spelling of a name stands for."""
    if exact := tuple(entry for entry in entries if entry.info.name == name):
        return exact
    symbols = {entry.info.name for entry in entries}
    named = set(() if _ONLY_IN_EXPRESSIONS.search(name) else symbols_named(name, symbols))
    short = name.replace("...", "…") + " ["  # Without its label, it stands for each variant.
    if exact := tuple(e for e in entries if e.info.name in named or f"{e.display_name} [".startswith(short)):
        return exact
    named = set(symbols_begun(name, symbols))
    return tuple(entry for entry in entries if entry.info.name in named)


def _short_names(names: list[str], workspace: Workspace) -> dict[str, str]:
    if len(names) < _CACHE_FROM_NAMES:
        return short_names(names)

    def make() -> bytes:
        jobs = workspace.jobs if len(names) >= _WORKERS_FROM_NAMES else 1
        return json.dumps(list(map(short_names(names, partial(map_in_order, jobs=jobs)).get, names))).encode()

    digest = hashlib.sha256("\0".join(names).encode()).hexdigest()
    return dict(zip(names, json.loads(workspace.cache.fetch(make, "short names", digest)), strict=True))


def _labels(modules: Sequence[Module], symbol: str, target: str) -> list[str]:
    settings = variant_labels([module.metadata or _block_size(module, symbol) for module in modules])
    seen = Counter(settings)
    places = [module.image.origin.removeprefix(target) for module in modules]
    # Triton names each folder by a hash, of which the start is enough.
    starts = [m.path.parent.name[:8] if m.metadata else place for m, place in zip(modules, places, strict=True)]
    if len(set(starts)) == len(starts):
        places = starts
    elif len(set(places)) < len(places):  # An archive may hold two members of one name.
        places = [f"{place} {number}" for number, place in enumerate(places, 1)]
    return [
        setting if setting and seen[setting] == 1 else ", ".join(filter(None, (setting, place)))
        for setting, place in zip(settings, places, strict=True)
    ]


def _block_size(module: Module, symbol: str) -> Metadata:
    """In a recording, all that is left of a Triton variant's settings is the block size that its cubin requires."""
    required = next(info.required_threads for info in module.functions if info.name == symbol)
    return {"threads": prod(required)} if required else {}


def _near_names(entries: Sequence[Entry], pattern: str) -> str:
    import difflib

    # One name stands for all of a template's instances.
    names = {name.lower(): name for name in (e.display_name.partition("<")[0].partition(" [")[0] for e in entries)}
    wanted = pattern.lower()
    pairs = {wanted[at : at + 3] for at in range(len(wanted))}
    likely = sorted(names, key=lambda name: -sum(pair in name for pair in pairs))[:_NEAR_CANDIDATES]
    near = difflib.get_close_matches(wanted, likely, _NEAR_NAMES, cutoff=0)
    return f"Nearest: {', '.join(names[name] for name in near)}. `ikp-wb list` shows all."
