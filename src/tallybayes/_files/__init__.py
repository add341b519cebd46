"""Read users' files as batches of cells as they were written, and write predictions."""

from tallybayes._files.decoding import decoded
from tallybayes._files.documents import expand_paths
from tallybayes._files.header import Hints
from tallybayes._files.output import open_output
from tallybayes._files.reader import Batch
from tallybayes._files.source import Source, open_source

__all__ = ["Batch", "Hints", "Source", "decoded", "expand_paths", "open_output", "open_source"]
