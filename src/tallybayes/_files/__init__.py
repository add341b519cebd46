"""Users' files in, as batches of rows; predictions out."""

from .output import open_output
from .reader import Batch, ReadOptions
from .source import Source, open_source

__all__ = ["Batch", "ReadOptions", "Source", "open_output", "open_source"]
