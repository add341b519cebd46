"""Word errors and notes for a person who types a row, and who neither trains the model nor programs."""

import re
from itertools import takewhile

from tallybayes._errors import CellError, InputError

_QUOTE = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_SENTENCE = re.compile(rf"((?:{_QUOTE}|.)+?)(?:\. |\.?$)", re.DOTALL)
_CLAUSE = re.compile(rf"(?:{_QUOTE}|.)+?(?=; |, or |$)", re.DOTALL)
# Such a clause names an option or a call, or advises on training.
_FOR_PROGRAMMERS = re.compile(r"[`{]|\b(?:family|(?:re)?train|encoder|Parquet|Dask)\b", re.IGNORECASE)


def plain_words(message: str) -> str:
    """Return a message's first clause, which says what is wrong, and the advice that anyone can follow.

    A sentence ends before its first clause for programmers, since the later ones may depend on that.
    """
    kept = []
    for number, sentence in enumerate(_SENTENCE.findall(message)):
        clauses = _CLAUSE.findall(sentence)
        first = [] if number else [clauses.pop(0)]
        plain = takewhile(lambda clause: not _FOR_PROGRAMMERS.search(re.sub(_QUOTE, "", clause)), clauses)
        if text := "".join([*first, *plain]):
            kept.append(text[0].upper() + text[1:] + "." * (not text.endswith("?")))
    return " ".join(kept)


def problem_of(error: InputError) -> str:
    """Return an error in plain words, without its place in the request."""
    return plain_words(
        error.problem if isinstance(error, CellError) else re.sub(r"^row \d+: ", "", str(error))
    )
