"""Bound the work that one message may cause, since strangers write mail."""

from enum import Enum, unique
from typing import TypeVar

Data = TypeVar("Data", str, bytes, memoryview)

MESSAGE_BYTES = 2**24  # No more of a message is read.


@unique  # Two members of the same value would be one, and so share their allowance.
class Work(Enum):
    """Each kind of work has a limit for the whole message, so that many parts cost no more than one."""

    PARTS = 200
    SPLIT_BYTES = 3 * MESSAGE_BYTES  # Each level of nested parts searches its bytes again.
    READ_HEADER_BYTES = 2**16
    PACKED_TEXT_BYTES = MESSAGE_BYTES
    # These are of all the headers, and of the texts out of their transfer encoding and without pictures.
    CONTENT_BYTES = 2**20
    VISIBLE_LETTERS = 2**18
    TAGS = 10_000  # The time to nest tags grows with the square of their depth.
    PADDINGS = 50_000  # Base64 starts afresh after each of its padding signs.
    GUESSES = 64  # So many times is a charset guessed.


class Allowance:
    """Counts what is left of each kind of work."""

    def __init__(self) -> None:
        self._left = {work: work.value for work in Work}
        self.exceeded = False

    def left(self, work: Work) -> int:
        return self._left[work]

    def take(self, work: Work, wanted: int = 1) -> int:
        """Use up some work, and return how much of it is allowed."""
        allowed = min(wanted, self._left[work])
        self._left[work] -= allowed
        self.exceeded |= allowed < wanted
        return allowed

    def cut(self, work: Work, data: Data) -> Data:
        """Return as much of some data as is allowed."""
        return data[: self.take(work, len(data))]
