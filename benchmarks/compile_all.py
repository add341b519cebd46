"""Compile every kernel, which no single use of tallybayes needs."""

import importlib
import pkgutil

from tallybayes import _kernels
from tallybayes._kernels import compiler, counting

wrapper = counting.count_codes.__code__
modules = [
    importlib.import_module(f"{_kernels.__name__}.{module.name}")
    for module in pkgutil.iter_modules(_kernels.__path__)
]
kernels = {
    each for module in modules for each in vars(module).values() if getattr(each, "__code__", None) is wrapper
}
assert kernels
for kernel in kernels:
    compiler._compile(kernel.__wrapped__, cached=True)
