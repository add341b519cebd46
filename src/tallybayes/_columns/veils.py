"""Put a veil in place of a name whose rows are all forgotten: a hash, by which it is known if it returns."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Sequence

from tallybayes._types import Label

_VEIL = re.compile(r"\(forgotten [0-9a-f]{16}\)")


def is_veil(name: Label) -> bool:
    return isinstance(name, str) and bool(_VEIL.fullmatch(name))


def veil(name: Label) -> str:
    """Return a name's veil. That of a veil is itself."""
    if is_veil(text := name if isinstance(name, str) else str(name)):
        return text
    return f"(forgotten {hashlib.blake2b(text.encode(errors='surrogatepass'), digest_size=8).hexdigest()})"


def veiled_but(names: Iterable[Label], shown: Iterable[Label]) -> list[Label]:
    """Return some names, with veils in place of all but the `shown` ones."""
    shown = set(shown)
    return [name if name in shown else veil(name) for name in names]


def unveiled(names: Sequence[Label], known: Iterable[Label]) -> list[Label]:
    """Return some names, with the `known` ones in place of their veils."""
    behind = {veil(name): name for name in known} if any(map(is_veil, names)) else {}
    return [behind.get(name, name) for name in names]


def renaming(classes: Iterable[Label], lost: Collection[str]) -> Callable[[Label], Label]:
    """Return a function that lifts the veils of the `classes`, and puts on those of the `lost` ones."""
    present = {veil(label): label for label in classes}

    def rename(label: Label) -> Label:
        if (hidden := veil(label)) in present:
            return present[hidden] if is_veil(label) else label
        return hidden if hidden in lost else label

    return rename
