"""Work out exponentials and logarithms of whole vectors, for which LLVM has no instructions."""

import math
from typing import Any

from llvmlite import ir

from tallybayes._kernels.compiler import inlined
from tallybayes._kernels.lanes import LANES, Vector, if_less, intrinsic, spread

_LOG2_E = 1 / math.log(2)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # A multiple of the first is exact.
# Adding it rounds to a whole number n, and leaves the exponent of 2 ** (n + 64) in the last bits.
# The 64 is taken out afterwards, so that the tiniest results fade to zero as they should.
_ROUNDER = 1.5 * 2.0**52 + 1023 + 64
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_BIAS = 1023  # A float stores its exponent plus this.
_ARTANH = tuple((2 / (power + 2), 2 / power) for power in range(17, 0, -4))  # The series of 2 artanh(s).


@intrinsic
def _as_exponent(builder: Any, lanes: Vector) -> Vector:
    """Return the numbers whose sign and exponent are the last twelve bits of these lanes."""
    bits = ir.VectorType(ir.IntType(64), LANES)
    return builder.bitcast(builder.shl(builder.bitcast(lanes, bits), bits([52] * LANES)), lanes.type)


@inlined
def exp(x: Any) -> Any:
    """Return the exponential of numbers up to 600, as 2 ** n * exp(r), where n is whole and r is small."""
    underflow = spread(-746.0)
    bounded = if_less(x, underflow, underflow, x)
    rounded = bounded * spread(_LOG2_E) + spread(_ROUNDER)
    n = rounded - spread(_ROUNDER)
    r = bounded - n * spread(_LN2_HIGH) - n * spread(_LN2_LOW)
    series = spread(0.0)
    for coefficient in _TAYLOR:
        series = series * r + spread(coefficient)
    return series * _as_exponent(rounded) * if_less(x, underflow, spread(0.0), spread(2.0**-64))


@intrinsic
def _stored_exponent(builder: Any, lanes: Vector) -> Vector:
    """Return the exponents of positive numbers as they are stored, with the bias."""
    bits = ir.VectorType(ir.IntType(64), LANES)
    return builder.sitofp(builder.lshr(builder.bitcast(lanes, bits), bits([52] * LANES)), lanes.type)


@inlined
def log1p(x: Any) -> Any:
    """Return log(1 + x) for finite x from 0, as n log(2) + 2 artanh(s), where n is whole and s is small."""
    one = spread(1.0)
    exponent = _stored_exponent((x + one) * spread(math.sqrt(2)))
    power = _as_exponent(exponent + spread(2.0**52))
    s = (x + (one - power)) / (x + (one + power))
    square = s * s
    series = spread(0.0)
    for higher, lower in _ARTANH:  # Taking two terms at a time halves the wait for each product.
        series = series * (square * square) + (spread(higher) * square + spread(lower))
    return (exponent - spread(_BIAS)) * spread(math.log(2)) + series * s
