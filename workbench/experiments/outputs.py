"""Judging a launch's output: what the kernel itself does not repeat, and whether a variant differs by more."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ikp_wb.workbench.experiments.checks import Check, Fidelity, Reproduction, Tolerance
from ikp_wb.workbench.experiments.layout import WORD, Buffer
from ikp_wb.workbench.support.figures import plural

Words = NDArray[np.uint64]

# The most that another order of additions is taken to move a value, as a share of the largest that moved. The first
# type that fits is taken: a narrower type's rounding is far too large to pass for a wider one's.
_ROUNDING = {"float64": 1e-11, "float32": 1e-4, "bfloat16": 5e-2, "float16": 1e-2}
_USUAL_SIZES = 2.0**-60, 2.0**60  # An integer, read as a float, is nearly always outside these.
_EXPONENT_BITS = 0x7C00
_LOPSIDED = 8  # Among 16-bit floats, those at even and at odd places move about as often.
_MARGIN = 8  # A few runs show less than the most that rounding can do.


@dataclass(frozen=True, slots=True)
class Difference:
    """The words of one buffer that are not as expected."""

    buffer: Buffer
    indices: NDArray[np.intp]  # Of words, from the buffer's start; ascending, and at least one.
    expected: Words
    actual: Words

    def numbers(self, element_type: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the expected and the actual values of the elements that differ."""
        width = 2 if element_type == "bfloat16" else np.dtype(element_type).itemsize
        expected, actual = self.expected.view(f"u{width}"), self.actual.view(f"u{width}")
        differing = expected != actual
        return _as_numbers(expected[differing], element_type), _as_numbers(actual[differing], element_type)

    def outside(self, words: range) -> "Difference | None":
        kept = (self.indices < words.start) | (self.indices >= words.stop)
        return (
            Difference(self.buffer, self.indices[kept], self.expected[kept], self.actual[kept]) if kept.any() else None
        )

    def __str__(self) -> str:
        differing = self.expected.view(np.uint8) != self.actual.view(np.uint8)
        first = int(self.indices[0]) * WORD + int(differing.argmax())
        count = int(np.count_nonzero(differing))
        how_many = "1 byte differs, at" if count == 1 else f"{count:,} bytes differ, from"
        return f"{how_many} byte {first:,} of {self.buffer.name}"


def _as_numbers(bits: NDArray[np.unsignedinteger], element_type: str) -> NDArray[np.float64]:
    values = (bits.astype(np.uint32) << 16).view(np.float32) if element_type == "bfloat16" else bits.view(element_type)
    with np.errstate(all="ignore"):
        return values.astype(np.float64)


@dataclass(frozen=True, slots=True)
class Rounding:
    """A buffer of floats that the kernel sums in no fixed order."""

    element_type: str
    largest_error: float
    largest_value: float

    @property
    def relative(self) -> float:
        return self.largest_error / self.largest_value

    def __or__(self, other: "Rounding") -> "Rounding":
        error, value = max(self.largest_error, other.largest_error), max(self.largest_value, other.largest_value)
        return Rounding(self.element_type, error, value)


# How far a buffer may be from what is expected: by rounding, or in any way within a range of words.
Leeway = Rounding | range


def _is_wider_than_16_bits(difference: Difference) -> bool:
    """The low halves of wider numbers can pass for 16-bit floats, and hide a large error in a high half."""
    expected, actual = difference.expected.view(np.uint16), difference.actual.view(np.uint16)
    if np.mean(expected & _EXPONENT_BITS != 0) < 0.6:  # Small integers.
        return True
    low, high = (expected != actual).reshape(-1, 2).sum(axis=0)
    return bool(low > _LOPSIDED * (high + 2))


def _rounding(difference: Difference, element_type: str) -> Rounding | None:
    """Return the difference's size as such floats, or None if these do not look like such floats."""
    expected, actual = difference.numbers(element_type)
    if not (np.isfinite(expected).all() and np.isfinite(actual).all()):
        return None
    sizes = np.maximum(np.abs(expected), np.abs(actual))
    if np.mean((sizes > _USUAL_SIZES[0]) & (sizes < _USUAL_SIZES[1])) < 0.9:
        return None
    if element_type.endswith("16") and _is_wider_than_16_bits(difference):
        return None
    with np.errstate(all="ignore"):
        return Rounding(element_type, float(np.abs(expected - actual).max()), float(sizes.max()))


def as_rounding(difference: Difference) -> Rounding | None:
    """Return the difference as rounding, if it is small enough for some type of float."""
    candidates = (_rounding(difference, element_type) for element_type in _ROUNDING)
    return next((each for each in candidates if each and each.relative <= _ROUNDING[each.element_type]), None)


@dataclass(frozen=True, slots=True)
class _Seen:
    """One run's difference in one buffer, summed up so that its words can be let go."""

    words: range
    digest: int
    rounding: Rounding | None
    text: str


class Learner:
    """Learns from several runs of the original code which of its output varies."""

    def __init__(self) -> None:
        self.runs = 0
        self._seen: defaultdict[Buffer, list[_Seen]] = defaultdict(list)

    @property
    def saw_difference(self) -> bool:
        return bool(self._seen)

    @property
    def repeats_rounding(self) -> bool:
        """Whether every run gave a buffer the same values, which are off only as much as by rounding."""
        return any(self._is_repeated(seen) and seen[0].rounding for seen in self._seen.values())

    def _is_repeated(self, seen: Sequence[_Seen]) -> bool:
        return len(seen) == self.runs and len({each.digest for each in seen}) == 1

    def add_run(self, differences: Iterable[Difference]) -> None:
        self.runs += 1
        for each in differences:
            words = range(int(each.indices[0]), int(each.indices[-1]) + 1)
            digest = zlib.crc32(each.actual.data, zlib.crc32(each.indices.data))
            self._seen[each.buffer].append(_Seen(words, digest, as_rounding(each), str(each)))

    def conclude(self, changed_bytes: int, *, has_atomics: bool = False) -> tuple[Reproduction, dict[Buffer, Leeway]]:
        """Atomics can fall in one order in every replay, and have fallen in another in the program."""
        leeways: dict[Buffer, Leeway] = {}
        wrong, varying, unchecked = [], [], 0
        for buffer, seen in self._seen.items():
            if self._is_repeated(seen) and not (has_atomics and seen[0].rounding):
                wrong.append(seen[0].text)
            elif rounding := _common_rounding(seen):
                leeways[buffer] = rounding
                size = f"{rounding.relative:.0e} of its values, read as {rounding.element_type}"
                varying.append(f"{buffer.name} varies as sums in no fixed order do, by {size}")
            else:
                leeways[buffer] = words = _widened(seen, (buffer.end - buffer.start) // WORD)
                unchecked += len(words) * WORD
                size = plural(len(words) * WORD, "byte")
                varying.append(f"{size} of {buffer.name} vary from run to run, and are not checked")
        fidelity = Fidelity.DIFFERS if wrong else Fidelity.VARIES if varying else Fidelity.EXACT
        return Reproduction(fidelity, changed_bytes, unchecked, (*wrong, *varying)), leeways


def _common_rounding(seen: Sequence[_Seen]) -> Rounding | None:
    roundings = [each.rounding for each in seen if each.rounding]
    if len(roundings) < len(seen):
        return None
    # A run in which few elements moved can pass for a wider type than the buffer's.
    narrowest = max((each.element_type for each in roundings), key=list(_ROUNDING).index)
    total = Rounding(narrowest, 0, 0)
    for each in roundings:
        total |= each if each.element_type == narrowest else total
    return total


def _widened(seen: Sequence[_Seen], buffer_words: int) -> range:
    """The words at either end of what varies may have come out the same in these few runs."""
    start, stop = min(each.words.start for each in seen), max(each.words.stop for each in seen)
    margin = min((stop - start) // 8, 512)
    return range(max(start - margin, 0), min(stop + margin, buffer_words))


def judge(differences: Iterable[Difference], leeways: Mapping[Buffer, Leeway], tolerance: Tolerance | None) -> Check:
    """Return whether a run's differences are all within the kernel's own variation, or else the tolerance."""
    largest = None
    for difference in differences:
        if (rest := _beyond(difference, leeways.get(difference.buffer))) is None:
            continue
        element_type = tolerance and tolerance.element_type(rest.buffer.parameter)
        if not (tolerance and element_type):
            return Check(False, f"{rest}{_tolerance_hint(rest)}")
        error = _relative_error(rest, element_type)
        if not error <= tolerance.relative:
            hint = _tolerance_hint(rest, besides=element_type)
            return Check(False, f"{rest}: an error of {error:.1e} as {element_type}, past the tolerance{hint}")
        largest = max(error, largest or 0)
    return Check(True, None if largest is None else f"within the tolerance: the largest error is {largest:.1e}")


def _beyond(difference: Difference, leeway: Leeway | None) -> Difference | None:
    if isinstance(leeway, range):
        return difference.outside(leeway)
    if leeway and (rounding := _rounding(difference, leeway.element_type)):
        # Larger values than those that were seen to move may move too, and by more.
        allowed = _MARGIN * max(leeway.largest_error, leeway.relative * rounding.largest_value)
        return difference if rounding.largest_error > allowed else None
    return difference


def _relative_error(difference: Difference, element_type: str) -> float:
    """Return the largest error of an element: infinite where just one of the two is NaN or infinite."""
    expected, actual = difference.numbers(element_type)
    unequal = (expected != actual) & ~(np.isnan(expected) & np.isnan(actual))
    expected, actual = expected[unequal], actual[unequal]
    if not (np.isfinite(expected).all() and np.isfinite(actual).all()):
        return np.inf
    if not expected.size:
        return 0.0
    with np.errstate(all="ignore"):
        return float((np.abs(actual - expected) / (np.abs(expected) + np.abs(expected).mean())).max())


def _tolerance_hint(difference: Difference, besides: str | None = None) -> str:
    if (rounding := as_rounding(difference)) and rounding.element_type != besides:
        error = _relative_error(difference, rounding.element_type)
        return f"; read as {rounding.element_type} that is an error of {error:.1e}, which a tolerance can allow"
    return ""
