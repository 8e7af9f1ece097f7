"""What Triton and Inductor wrote beside a cubin, which is all that tells autotuned variants of one kernel apart."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from ikp_wb.disasm.containers.triton_ir import read_specialisation
from ikp_wb.disasm.textfile import decode_text

Metadata = Mapping[str, str | int | bool]

_MAX_METADATA_BYTES = 1 << 20
_NOT_SETTINGS = frozenset({"hash", "name", "configs_hash", "time_taken_ms", "found_by_coordesc", "triton_cache_hash"})
_FIRST = ("tile", "num_warps", "num_stages", "num_ctas", "maxnreg", "types")
_DERIVED = ("aligned", "shared", "tmem_size")  # Shown only where nothing that the user chose tells variants apart.
_MAX_SHOWN = 5


def read_metadata(cubin: Path) -> Metadata:
    """Return the scalar settings of a kernel in a Triton cache; nothing for any other file."""
    metadata = _scalars(cubin.with_suffix(".json"))
    return {**_settings(metadata), **read_specialisation(cubin.with_suffix(".ttir"))} if "num_warps" in metadata else {}


def read_autotune_choices(folder: Path) -> dict[str, Metadata]:
    """Return the configuration that Inductor's autotuner chose, by the name of the Triton cache folder it went to."""
    configs = map(_scalars, sorted(folder.glob("*/*.best_config")))
    return {str(config.get("triton_cache_hash")): {**_settings(config), "best_config": True} for config in configs}


def variant_labels(variants: Sequence[Metadata]) -> list[str]:
    """Describe each of several same-named kernels by the settings in which they differ."""
    keys = sorted({key for variant in variants for key in variant}, key=_rank)
    differing = [key for key in keys if len({variant.get(key) for variant in variants}) > 1]
    shown = [key for key in differing if key not in _DERIVED][:_MAX_SHOWN]
    for key in _DERIVED:
        if _distinct(variants, [*shown, key]) > _distinct(variants, shown):
            shown.append(key)
    return [", ".join(_setting(key, variant[key]) for key in shown if key in variant) for variant in variants]


def _distinct(variants: Sequence[Metadata], keys: Sequence[str]) -> int:
    return len({tuple(map(variant.get, keys)) for variant in variants})


def _setting(key: str, value: str | int | bool) -> str:
    return key if value is True else f"{key}={value}"


def _rank(key: str) -> tuple[bool, int, str]:
    return key != "best_config", _FIRST.index(key) if key in _FIRST else len(_FIRST), key


def _settings(metadata: Metadata) -> Metadata:
    return {key: value for key, value in metadata.items() if key not in _NOT_SETTINGS}


def _scalars(path: Path) -> Metadata:
    try:
        if not path.is_file() or path.stat().st_size > _MAX_METADATA_BYTES:
            return {}
        document = json.loads(decode_text(path.read_bytes()))
    except (OSError, ValueError, RecursionError):
        return {}
    if not isinstance(document, dict):
        return {}
    return {key: value for key, value in document.items() if isinstance(value, str | int)}
