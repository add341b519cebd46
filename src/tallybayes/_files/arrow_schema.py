"""The Arrow schema that a Parquet file may carry, as a FlatBuffer laid out by Arrow's Schema.fbs."""

from base64 import b64decode
from struct import error, unpack_from

LIST_VIEWS = (25, 26)  # the codes of ListView and LargeListView
HEADER, FIELDS = 2, 1  # the slots of a message's schema, and of a schema's fields
NAME, TYPE, CHILDREN = 0, 2, 5  # the slots of a field


def list_view_columns(encoded: str) -> list[str]:
    """The columns that hold a list view at any depth. A damaged schema is left for Polars to refuse."""

    def number(code: str, at: int) -> int:
        return int(unpack_from("<" + code, data, at)[0])

    def follow(at: int) -> int:
        return at + number("I", at)

    def slot(table: int, index: int) -> int:
        """Where a table holds a value, or 0 if it has none."""
        layout, entry = table - number("i", table), 4 + 2 * index
        offset = number("H", layout + entry) if entry < number("H", layout) else 0
        return offset and table + offset

    def tables(at: int) -> list[int]:
        start = follow(at)
        return [follow(start + 4 + 4 * each) for each in range(number("I", start))] if at else []

    def has_view(field: int) -> bool:
        return data[slot(field, TYPE)] in LIST_VIEWS or any(map(has_view, tables(slot(field, CHILDREN))))

    try:
        data = b64decode(encoded).removeprefix(b"\xff" * 4)[4:]
        fields = tables(slot(follow(slot(follow(0), HEADER)), FIELDS))
        names = [follow(slot(field, NAME)) for field in fields if has_view(field)]
        return [data[at + 4 : at + 4 + number("I", at)].decode() for at in names]
    except (error, ValueError, IndexError, RecursionError):
        return []
