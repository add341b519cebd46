"""Read a text for its meaning, as the vector that an encoder gives it."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from tallybayes._columns.cells import as_text
from tallybayes._columns.table import Table
from tallybayes._encoders.encoder import Encoder
from tallybayes._families.vector import Vector
from tallybayes._types import Array, Name, Names


@dataclass(frozen=True)
class Meaning(Vector):
    """Stands in a second block on a text column, beside the family that counts its words."""

    name: ClassVar[str] = "meaning"
    shown: ClassVar[str] = "(meaning)"
    one_scale: ClassVar[bool] = True

    encoder: Encoder = field(kw_only=True)

    @property
    def constructor_name(self) -> None:
        return None

    def read(self, table: Table, columns: Names) -> Array:
        return self.encoder.vectors(texts_of(table, columns[0]))

    def options(self) -> dict[str, Any]:
        """Leave out the encoder, which a model names once for all its blocks."""
        return {name: value for name, value in super().options().items() if name != "encoder"}


def texts_of(table: Table, column: Name) -> list[str]:
    return [*map(as_text, table.texts(column))]
