"""Users' text as a terminal may safely show it, and messages on standard error."""

import re
import sys

# Control characters, the marks that reorder text, and surrogates, which cannot be encoded.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(value: object) -> str:
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def say(message: str) -> None:
    print(inert(message), file=sys.stderr)
