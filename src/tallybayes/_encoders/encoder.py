"""Give each text its vector once, and tell one encoder from another."""

import hashlib
import os
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tallybayes._encoders.cache import CACHE
from tallybayes._encoders.pretrained import Pretrained, loaded
from tallybayes._errors import EncoderError, InputError, quoted
from tallybayes._limits import DIMENSIONS, MAGNITUDE
from tallybayes._progress import progress
from tallybayes._types import Array

# Saved models know their encoder by its vector for this text, which therefore never changes.
_PROBE = "Please tell me why my 2 new cards were not sent: the price is good, but I need help today! 谢谢。"
_PROBE_TOLERANCE = 0.01  # Rounding moves no number of a vector by this share of its largest.
_STEP = 256  # The encoder is given so many texts at a time.

Function = Callable[[list[str]], Any]


@dataclass(frozen=True, eq=False)
class Encoder:
    """Stands for a model or a function. It holds no weights and no vectors, so it is cheap to pickle."""

    source: Pretrained | Function | None  # None stands for a function that a model file could not hold.
    dimensions: int = 0  # This and the probe's vector are known once the encoder is `measured`.
    probe: tuple[float, ...] = ()
    # A function may change from one model to the next, so each model has its own vectors in the cache.
    salt: bytes = field(default_factory=lambda: os.urandom(16), repr=False)

    @classmethod
    def of(cls, option: Any, download: bool) -> "Encoder":
        """Return the encoder that a user gives: a name, a folder or a function."""
        if isinstance(option, str | os.PathLike):
            return cls(Pretrained.named(os.fsdecode(option), download))
        if hasattr(option, "encode") and not isinstance(option, bytes):
            return cls(option.encode)  # A loaded model can be called too, but not with texts.
        if not callable(option):
            raise InputError(
                f"encoder must be a model's name, a folder or a function of texts, not {quoted(option)}."
            )
        return cls(option)

    @property
    def option(self) -> str | Function | None:
        """What a user would give for this encoder."""
        return self.source.name if isinstance(self.source, Pretrained) else self.source

    def __str__(self) -> str:
        return str(self.source) if isinstance(self.source, Pretrained) else "a function"

    def stored(self) -> dict[str, Any]:
        """Return the encoder as JSON can hold it. A function has no name."""
        named = self.source._asdict() if isinstance(self.source, Pretrained) else {}
        return named | {"dimensions": self.dimensions, "probe": [*self.probe]}

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> "Encoder":
        """Read what `stored` returned, or raise ValueError."""
        source = Pretrained(stored["name"], stored["revision"]).checked() if "name" in stored else None
        size, probe = stored["dimensions"], tuple(map(float, stored["probe"]))
        if type(size) is not int or not 0 < size <= DIMENSIONS or len(probe) not in (0, size):
            raise ValueError("the size of its encoder's vectors is impossible")
        return cls(source, size, probe)

    def measured(self, texts: Iterable[str]) -> "Encoder":
        """Return this encoder with its vector for the probe, or else with the size of one of `texts`'."""
        # A function may only look up ready-made vectors. Any other fault of its own will come again below.
        with suppress(Exception) if callable(self.source) else nullcontext():
            probe = self._probed()
            return replace(self, dimensions=len(probe), probe=tuple(probe.tolist()))
        text = next((text for text in texts if _has_meaning(text)), _PROBE)
        return replace(self, dimensions=len(self._of_one(text)), probe=())

    def matches(self, other: "Encoder") -> bool:
        """Say whether two encoders give the same vectors. A folder may be a copy of a model on the hub."""
        one, two = self.source, other.source
        alike = isinstance(one, Pretrained) and isinstance(two, Pretrained) and one.is_folder == two.is_folder
        if alike and one.revision != two.revision:  # type: ignore[union-attr]
            return False
        return self.dimensions == other.dimensions and _are_close(self.probe, other.probe)

    def replaced(self, option: Any) -> "Encoder":
        """Return the same encoder where a user now gives it, or refuse another."""
        own = isinstance(option, str) and option == self.option
        given = self if own else replace(Encoder.of(option, download=False), dimensions=self.dimensions)
        if self.probe and not own:
            given = replace(given, dimensions=0).measured(())
        if not self.matches(given):
            raise EncoderError(
                f"The model's encoder is {self}, and `encoder=` gives another: {given}. Give the one that it "
                "was trained with, or train again."
            )
        return replace(given, probe=self.probe)

    def check_present(self) -> None:
        """Refuse an encoder whose files this machine lacks, without loading them."""
        if isinstance(self.source, Pretrained):
            self.source.folder()

    def warm(self) -> None:
        """Load and check the encoder now, and not when it meets its first text."""
        self.check_present()
        self._function()
        self._check_probe()

    def _function(self) -> Function:
        assert self.source is not None
        return loaded(self.source) if isinstance(self.source, Pretrained) else self.source

    def _check_probe(self) -> None:
        """Refuse the encoder if its vectors are not those that the model has counted."""
        if self.probe and not _are_close(self.probe, self._probed()):
            raise EncoderError(
                f"The model's encoder, {self}, now gives other vectors than it gave in training. Restore it "
                "and its libraries as they were, or train again."
            )

    def prepare(self, texts: Iterable[str]) -> None:
        """Encode the new ones among some texts in large batches, so that `vectors` will find them."""
        by_key = {self._key(text): text for text in texts if _has_meaning(text)}
        if not (keys := CACHE.lacking(by_key)):
            return
        self._check_probe()
        keys.sort(key=lambda key: -len(by_key[key]))  # Texts of like length need little padding.
        with progress(f"Encoding {len(keys):,} texts", len(keys), unasked=len(keys) > _STEP) as advance:
            for start in range(0, len(keys), _STEP):
                if len(keys) > _STEP:
                    advance(start)
                self._made({key: by_key[key] for key in keys[start : start + _STEP]})

    def vectors(self, texts: Sequence[str]) -> Array:
        """Return a row for each text. That of one without meaning is NaN."""
        out = np.full((len(texts), self.dimensions), np.nan)
        for start in range(0, len(texts), _STEP):
            step = enumerate(texts[start : start + _STEP], start)
            keys = {row: self._key(text) for row, text in step if _has_meaning(text)}
            found = CACHE.find(keys.values())
            if new := {key: texts[row] for row, key in keys.items() if key not in found}:
                self._check_probe()
                found |= self._made(new)
            for row, key in keys.items():
                out[row] = _unpacked(found[key])
        return out

    def _key(self, text: str) -> bytes:
        salt = self.source.revision.encode() if isinstance(self.source, Pretrained) else self.salt
        return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16, key=salt).digest()

    def _probed(self) -> Array:
        return replace(self, dimensions=0)._of_one(_PROBE)

    def _of_one(self, text: str) -> Array:
        key = self._key(text)
        return _unpacked((CACHE.find([key]) or self._made({key: text}))[key])

    def _made(self, texts: dict[bytes, str]) -> dict[bytes, bytes]:
        """Return the packed vectors of some texts by their keys. Another thread may just have made some."""
        with CACHE.encoding:
            found = CACHE.find(texts)
            if not (new := {key: text for key, text in texts.items() if key not in found}):
                return found
            matrix = self._checked(self._function()([*new.values()]), [*new.values()])
            CACHE.add(made := {key: _packed(row) for key, row in zip(new, matrix, strict=True)})
        return found | made

    def _checked(self, result: Any, texts: list[str]) -> Array:
        """Return what an encoder gave for some texts as a matrix, or say what is wrong with it."""
        try:
            matrix = np.asarray(result)
        except (TypeError, ValueError, RuntimeError):
            matrix = np.asarray(None)
        if matrix.dtype.kind not in "fiub" or matrix.ndim != 2 or len(matrix) != len(texts):
            got = f"an array of shape {matrix.shape}" if matrix.ndim else quoted(result)
            raise EncoderError(
                "The encoder must return a row of numbers for each text of a list, all of one length. For a "
                f"list of {len(texts)}, it returned {got}."
            )
        if not 0 < (size := matrix.shape[1]) <= DIMENSIONS or self.dimensions not in (0, size):
            wanted = f"{self.dimensions:,}, as before" if self.dimensions else f"from 1 to {DIMENSIONS:,}"
            raise EncoderError(f"The encoder returned {size:,} numbers for a text. It must return {wanted}.")
        if not (sound := (np.abs(matrix, dtype=float) <= MAGNITUDE).all(axis=1)).all():
            raise InputError(
                f"The encoder's vector for {quoted(texts[sound.argmin()])} holds NaN or a number out of "
                f"range. It must return numbers within ±{MAGNITUDE:g}."
            )
        return matrix if matrix.dtype == np.float32 else matrix.astype(float)


def _has_meaning(text: str) -> bool:
    """Say whether a text has a letter, a digit or a picture. A lone "-" or "?" only stands for a blank."""
    return any(letter.isalnum() or unicodedata.category(letter) == "So" for letter in text)


def _packed(vector: Array) -> bytes:
    """Return a vector's bytes, and then the letter of its type."""
    return vector.tobytes() + vector.dtype.char.encode()


def _unpacked(packed: bytes) -> Array:
    return np.frombuffer(packed[:-1], chr(packed[-1]))


def _are_close(one: Any, other: Any) -> bool:
    if len(one) != len(other):
        return False
    tolerance = _PROBE_TOLERANCE * max(np.abs(one).max(initial=0), _PROBE_TOLERANCE)
    return bool(np.allclose(one, other, rtol=0, atol=tolerance))
