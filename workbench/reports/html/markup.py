"""HTML built from elements, so that whatever is not an element is text and is escaped."""

from collections.abc import Iterable
from html import escape
from typing import TypeAlias

from ikp_wb.workbench.support.text import printable


class Html(str):
    """Markup that is ready to be written."""

    __slots__ = ()


Content: TypeAlias = str | Iterable["Content"] | None


def join(*children: Content) -> Html:
    parts: list[str] = []
    for child in children:
        if isinstance(child, str):
            parts.append(child if isinstance(child, Html) else escape(printable(child), quote=False))
        elif child is not None:
            parts.append(join(*child))
    return Html("".join(parts))


def element(name: str, *children: Content, **attributes: str | float | None) -> Html:
    """`name` may carry classes, as in `div.row.hot`. In an attribute's name `_` is `-`, and None leaves it out."""
    tag, *classes = name.split(".")
    opening = f'{tag} class="{" ".join(classes)}"' if classes else tag
    for key, value in attributes.items():
        if value is not None:
            text = f"{value:.6g}" if isinstance(value, float) else escape(printable(str(value)))
            opening += f' {key.replace("_", "-")}="{text}"'
    return Html(f"<{opening}>{join(*children)}</{tag}>")


def notes(lines: Iterable[str]) -> Html:
    return join(element("p.note", line) for line in lines)
