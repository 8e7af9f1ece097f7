"""One request as a picture: a row for each 128 bytes that it touches, and a column for each of their 32 words.

In shared memory a column is a bank, so a conflict is a stack. In global memory eight columns are a sector.
"""

from collections import defaultdict
from typing import NamedTuple

from ikp_wb.workbench.model.locality import LINE_BYTES, Stream
from ikp_wb.workbench.queries.memory import colliding_banks

WORDS = 32
WORDS_IN_SECTOR = 8
_LANE_DIGITS = "0123456789abcdefghijklmnopqrstuv"


class Word(NamedTuple):
    lanes: tuple[int, ...]  # That use it.
    is_start: bool  # Of their access, which may be several words wide.
    is_waste: bool  # It is moved and not used, or it has to wait for its bank.

    @property
    def symbol(self) -> str:
        if not self.lanes:
            return "·" if self.is_waste else " "
        return "-" if not self.is_start else "*" if len(self.lanes) > 1 else _LANE_DIGITS[self.lanes[0]]


class LanePicture(NamedTuple):
    is_shared: bool
    rows: list[tuple[int, list[Word]]]  # By address.

    @property
    def legend(self) -> str:
        columns = "a column is a bank" if self.is_shared else "| parts the sectors, · is moved but not used"
        return f"lanes are 0-9 and a-v, * is several; {columns}"


def lane_picture(stream: Stream) -> LanePicture | None:
    """Return None for local memory, whose addresses say little: the hardware interleaves the lanes' stacks."""
    if stream.memory == "local":
        return None
    users: defaultdict[int, list[int]] = defaultdict(list)
    starts = set()
    for lane, address in enumerate(stream.example):
        if address is not None:
            starts.add(address // 4)
            for word in range(address // 4, (address + stream.width + 3) // 4):
                users[word].append(lane)
    is_shared = stream.memory == "shared"
    colliding = colliding_banks(stream) if is_shared and stream.transfers > stream.ideal_transfers else {}
    sectors = {word // WORDS_IN_SECTOR for word in users}

    def describe(word: int) -> Word:
        lanes = tuple(users.get(word, ()))
        if is_shared:
            first_bank = word % WORDS // max(stream.width // 4, 1) * max(stream.width // 4, 1)
            return Word(lanes, word in starts, bool(lanes) and first_bank in colliding)
        return Word(lanes, word in starts, not lanes and word // WORDS_IN_SECTOR in sectors)

    lines = sorted({word // WORDS for word in users})
    rows = [(line * LINE_BYTES, [describe(line * WORDS + column) for column in range(WORDS)]) for line in lines]
    return LanePicture(is_shared, rows)
