"""Define the command that stands in the delivery path, and so passes its message on whatever fails."""

import shutil
import sys
from typing import Any, NoReturn

from typer import Exit

from tallybayes._cli import flags as f
from tallybayes._cli.stopping import complain, discard_output
from tallybayes._errors import InputError

_TEMPORARY_FAILURE = 75  # Mail servers keep a message after this status, and try again.


class FilterCommand(f.StrictCommand):
    """Passes the message on even if the command's own flags are wrong."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            if isinstance(error, Exit) or sys.stdin.isatty():
                raise
            _pass_on(b"", getattr(error, "format_message", error.__str__)())


def filter_message(model: f.ModelFile, settings: f.Deciding) -> None:
    """Copy one message from standard input to standard output, with its class in a header."""
    start = b""
    try:
        from tallybayes._mail.allowance import MESSAGE_BYTES
        from tallybayes._mail.verdict import with_verdict

        start = sys.stdin.buffer.read(MESSAGE_BYTES)
        marked = with_verdict(start, _verdict(model, settings, start))
    except BaseException as error:  # This includes a signal to stop.
        _pass_on(start, str(error) if isinstance(error, InputError) else f"It was stopped by {error!r}.")
    _pass_on(marked, None)


def _pass_on(start: bytes, failure: str | None) -> NoReturn:
    """Write a message's start and the rest of standard input, and exit."""
    if failure:
        complain(f"The message is passed on unchanged. {failure}")
    try:
        sys.stdout.buffer.write(start)
        shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except OSError as error:
        discard_output()
        complain(failure := f"The message could not be passed on: {error.strerror or error}.")
    sys.exit(_TEMPORARY_FAILURE if failure else 0)


def _verdict(model: str, settings: f.Deciding, message: bytes) -> str:
    """Judge a message in another process, so that this one outlives even a crash or a lack of memory."""
    import multiprocessing

    answers, sender = multiprocessing.Pipe(duplex=False)
    multiprocessing.Process(target=_judge, args=(model, settings, message, sender), daemon=True).start()
    sender.close()
    try:
        verdict, failure = answers.recv()
    except EOFError:
        raise InputError(
            "The process that judges the message was killed. Check that it has memory."
        ) from None
    if failure:
        raise InputError(failure)
    return str(verdict)


def _judge(model: str, settings: f.Deciding, message: bytes, sender: Any) -> None:
    try:
        from tallybayes._cli import options
        from tallybayes._tasks.filtering import judged

        sender.send((judged(options.loaded(model, settings), message)[1], None))
    except Exception as error:
        sender.send((None, str(error) if isinstance(error, InputError | OSError) else f"{error!r}."))
