"""What a layout is made of. The unit is one character cell; x grows to the right and y downward."""

from typing import NamedTuple

from msgspec import Struct

Link = tuple[int, int]  # Source and target node.


class Size(NamedTuple):
    width: int
    height: int


class Point(NamedTuple):
    x: int
    y: int


class Box(Struct, frozen=True, order=True, gc=False):
    x: int
    y: int
    width: int
    height: int

    @property
    def right(self) -> int:
        """The last column inside the box."""
        return self.x + self.width - 1

    @property
    def bottom(self) -> int:
        """The last row inside the box."""
        return self.y + self.height - 1

    def contains(self, x: int, y: int) -> bool:
        return self.x <= x <= self.right and self.y <= y <= self.bottom


class Route(Struct, frozen=True):
    source: int
    target: int
    points: tuple[Point, ...]  # From a border cell of the source, by right angles, to a border cell of the target.
