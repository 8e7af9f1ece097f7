"""What a Triton variant was specialised for. Its cache keeps no `constexpr` argument, but the IR shows their effect."""

import re
from math import prod
from pathlib import Path

_MAX_IR_BYTES = 16 << 20
_SIZE = r"\d{1,9}"
_MATRIX = rf"tensor<(?:{_SIZE}x)??({_SIZE})x({_SIZE})x[a-z]"  # A batch's size may come first.
_DOT = re.compile(rf"tt\.dot\w* [^\n:]{{0,400}}: {_MATRIX}[^\n]{{0,400}}?-> {_MATRIX}")
_TENSOR = re.compile(rf"tensor<((?:{_SIZE}x){{1,8}})")
_KERNEL = re.compile(r"tt\.func public @[^(\n]*+\((.*)")
_ARGUMENT = re.compile(r"%(\w+): (?:!tt\.ptr<(\w+))?([^%]*)")


def read_specialisation(ir: Path) -> dict[str, str]:
    """Return a kernel's `tile`, the `types` that it points to, and the arguments known to be `aligned` to 16."""
    try:
        if not ir.is_file() or ir.stat().st_size > _MAX_IR_BYTES:
            return {}
        text = ir.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return {}
    kernel = _KERNEL.search(text)
    arguments = _ARGUMENT.findall(kernel[1]) if kernel else []
    found = {
        "tile": _tile(text),
        "types": "/".join(element for _, element, _ in arguments if element),
        "aligned": "/".join(name for name, _, rest in arguments if "tt.divisibility" in rest),
    }
    return {key: value for key, value in found.items() if value}


def _tile(text: str) -> str:
    """Return M x N x K of the first matrix product, or else the shape of the largest tensor."""
    if dot := _DOT.search(text):
        m, k, _, n = dot.groups()
        return f"{m}x{n}x{k}"
    shapes = dict.fromkeys(shape.rstrip("x") for shape in _TENSOR.findall(text))
    return max(shapes, key=lambda shape: prod(map(int, shape.split("x"))), default="")
