"""Compile every kernel that is missing, as the first call of any does."""

from tallybayes._kernels import ahead, machine_code

ahead.compile_missing()
assert ahead.KERNELS and all(map(machine_code.read, ahead.KERNELS))
