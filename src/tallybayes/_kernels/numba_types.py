"""Turn the annotations of kernels into Numba's types."""

from typing import Any

from numba import types


def numba_type(hint: Any) -> Any:
    """Return the type that an annotation such as `Floats` stands for."""
    kind = hint.__metadata__[0]
    if isinstance(kind, types.Type):
        return kind
    number = getattr(types, kind.dtype)
    # A read-only parameter also takes a writable array.
    return (
        types.Array(number, kind.dimensions, kind.order, readonly=not kind.written)
        if kind.dimensions
        else number
    )
