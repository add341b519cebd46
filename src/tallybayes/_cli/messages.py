"""Messages on standard error."""

import sys

from tallybayes._display.formats import inert


def say(message: str) -> None:
    print(inert(message), file=sys.stderr)
