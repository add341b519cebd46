"""Word errors and notes for a person who types a row, and who neither trains the model nor programs."""

import re

from tallybayes._errors import CellError, InputError

_QUOTE = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_CLAUSE = re.compile(rf"((?:{_QUOTE}|.)+?)(\. |; |, or |\.?$)", re.DOTALL)
# Such a clause names an option or a call, or advises on training.
_FOR_PROGRAMMERS = re.compile(r"[`{]|\b(?:family|(?:re)?train|encoder|Parquet|Dask)\b", re.IGNORECASE)


def plain_words(message: str) -> str:
    """Return a message's first clause, which says what is wrong, and the advice that anyone can follow."""
    kept = [
        (clause, end)
        for number, (clause, end) in enumerate(_CLAUSE.findall(message))
        if not (number and _FOR_PROGRAMMERS.search(re.sub(_QUOTE, "", clause)))
    ]
    if not kept:
        return message
    text = "".join(clause + end for clause, end in kept[:-1]) + kept[-1][0]
    return text[0].upper() + text[1:] + "." * (not text.endswith("?"))


def problem_of(error: InputError) -> str:
    """Return an error in plain words, without its place in the request."""
    return plain_words(
        error.problem if isinstance(error, CellError) else re.sub(r"^row \d+: ", "", str(error))
    )
