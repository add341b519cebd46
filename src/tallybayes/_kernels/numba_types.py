"""Turn the annotations of kernels into Numba's types, to which vectors of floats are added."""

from operator import add, iadd, mul, sub, truediv
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable


class _Lanes(types.Type):
    def __init__(self, dtype: str, count: int) -> None:
        self.element, self.count = ir.DoubleType() if dtype == "float64" else ir.FloatType(), count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(kind.element, kind.count))


def _define_operator(operation: Any, instruction: str) -> None:
    """Make an arithmetic operator work on two vectors, lane by lane."""

    @type_callable(operation)
    def result(_: Any) -> Any:
        return lambda left, right: left if isinstance(left, _Lanes) and left == right else None

    @lower_builtin(operation, _Lanes, _Lanes)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # This allows fused multiply-add and nothing else: NaN and infinity keep their meaning.
        return getattr(builder, instruction)(*arguments, flags=["contract"])


for _pair in {add: "fadd", iadd: "fadd", sub: "fsub", mul: "fmul", truediv: "fdiv"}.items():
    _define_operator(*_pair)


def numba_type(hint: Any) -> Any:
    """Return the type that an annotation such as `Floats` stands for."""
    kind = hint.__metadata__[0]
    if kind.lanes:
        return _Lanes(kind.dtype, kind.lanes)
    number = getattr(types, kind.dtype)
    # A read-only parameter also takes a writable array.
    return (
        types.Array(number, kind.dimensions, kind.order, readonly=not kind.written)
        if kind.dimensions
        else number
    )
