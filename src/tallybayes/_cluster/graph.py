"""The pieces of a Dask graph that frames and files both use."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

from tallybayes._errors import require

Task = Any  # a Dask Delayed


def shared(value: Any) -> Task:
    """A value that each worker receives once, however many tasks use it."""
    return require("dask", "dask").delayed(value, traverse=False, pure=False)


def task(name: str, function: Callable[..., Any], *inputs: Task, **constants: Any) -> Task:
    """Dask would take the constants apart in search of tasks, so they are bound to the function."""
    call = require("dask", "dask").delayed(partial(function, **constants), name=name, pure=False)
    return call(*inputs, dask_key_name=f"{name}-{uuid4().hex}")


def tree(leaves: Sequence[Task], merge: Callable[[Any, Any], Any]) -> Task:
    """The leaves merged in pairs, in order. `merge` must not change its inputs: a retry reads them again."""
    if len(leaves) == 1:
        return leaves[0]
    half = len(leaves) // 2
    return task("merge", merge, tree(leaves[:half], merge), tree(leaves[half:], merge))
