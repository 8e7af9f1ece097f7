"""What is special about a folder: copies of one cubin, and Triton's and Inductor's notes beside each."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ikp_wb.disasm.containers.triton import read_autotune_choices, read_metadata
from ikp_wb.workbench.targets.module import Module


def with_metadata(modules: Sequence[Module], folder: Path) -> list[Module]:
    """Attach the settings that each Triton kernel was compiled with."""
    choices = read_autotune_choices(folder)
    return [
        replace(module, metadata={**choices.get(module.path.parent.name, {}), **metadata})
        if module.path.suffix == ".cubin" and (metadata := read_metadata(module.path))
        else module
        for module in modules
    ]


def unread_metadata(modules: Sequence[Module]) -> Iterator[str]:
    """Warn of each Triton kernel whose settings are there, but gave nothing."""
    for module in modules:
        beside = (module.path.with_suffix(suffix) for suffix in (".json", ".ttir"))
        if module.path.suffix == ".cubin" and not module.metadata and all(map(Path.is_file, beside)):
            yield f"the JSON beside {module.image.origin} is damaged, so its warps and its shared memory are not known"


def without_copies(modules: Sequence[Module]) -> Iterator[Module]:
    """Drop a cubin that an earlier file holds too, as a build folder's objects and executable do."""
    sizes = Counter(module.image.size for module in modules)
    first_in: dict[tuple[bytes, object], Path] = {}
    for module in modules:
        if sizes[module.image.size] > 1:
            content = hashlib.sha256(module.image.read()).digest(), tuple(module.metadata.items())
            if first_in.setdefault(content, module.path) != module.path:
                continue
        yield module
