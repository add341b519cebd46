"""Name some files as data, to be read when a method needs them."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from tallybayes._atomic import FilePath
from tallybayes._dataset.base import FileArguments
from tallybayes._errors import InputError

if TYPE_CHECKING:
    import polars as pl


class Files(FileArguments):
    """Names some files, as `read` does. Any method that takes `X`, or `X` and `y`, takes it in their place.

    It holds the arguments of `read` as attributes, and no rows.

    Examples
    --------
    >>> import tallybayes as tb
    >>> tb.read("examples/penguins.csv", label="species").to_polars().shape
    (344, 8)
    """

    def to_polars(self) -> "pl.DataFrame":
        """Read all the rows into memory.

        Returns
        -------
        polars.DataFrame
            Every column, with the label's. Cells are as they were written, so those of a CSV are strings.
            Rows of mailboxes, flat folders and files of lines get their class in the column ``label``.
        """
        from tallybayes._dataset.files import FileDataset

        return FileDataset(self).to_polars()


def read(
    *paths: FilePath | Iterable[FilePath],
    label: str | int | None = None,
    id: str | int | None = None,
    weight: str | None = None,
    class_name: str | None = None,
    label_separator: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    scheduler: str | None = None,
) -> Files:
    """Use files as data, just as the commands do. They are streamed, so they may be larger than memory.

    Parameters
    ----------
    *paths : str, path or a list of them
        Tables, texts, mailboxes or folders. ``"-"`` is standard input, which can be read only once.
    label : str or int, optional
        The label column, by name or by position from 1. By default it is the one that the model was
        trained on, or else the one named ``label``.
    id : str or int, optional
        A column of IDs, by name or by position, by which each row is learned once. By default it is the
        model's own, if the files have it. Mail needs none, since a message is its own ID.
    weight : str, optional
        A column of sample weights.
    class_name : str, optional
        The class of every row, for files without a label column. By default a mailbox, a flat folder
        or a text file of lines is a class named after it.
    label_separator : str, optional
        What stands between a row's labels, for `MultiLabelNaiveBayes`.
    header : bool, optional
        Whether the first row holds names. Without them, columns are called ``"1"``, ``"2"`` and so on.
    delimiter, encoding : str, optional
        The character between cells, and the text encoding, where the guess is wrong.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 1.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then read the files.

    Returns
    -------
    Files
        Nothing has been read yet. Pass it as `X`, and leave out `y`.

    Examples
    --------
    >>> import tallybayes as tb
    >>> data = tb.read("examples/penguins.csv", label="species")
    >>> model = tb.NaiveBayes().fit(data)
    >>> model.evaluate(data).accuracy > 0.95
    True
    """
    groups = [[each] if isinstance(each, str | os.PathLike) else each for each in paths]
    try:
        names = tuple(os.fsdecode(path) for group in groups for path in group)
    except TypeError:
        raise InputError(
            "read takes the names of files. A table in memory can be passed as X itself."
        ) from None
    if not names:
        raise InputError("read was given no file. Give it the name of at least one.")
    label, id, weight, class_name, label_separator, sheet = (
        None if each is None else str(each)
        for each in (label, id, weight, class_name, label_separator, sheet)
    )
    return Files(
        names, label, weight, class_name, label_separator, header, delimiter, encoding, sheet, scheduler, id
    )
