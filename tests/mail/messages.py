"""Model-written mail for the tests."""

import mailbox
import random
from contextlib import closing
from email.message import EmailMessage

WORDS = {
    "ham": [
        "meeting",
        "notes",
        "agenda",
        "review",
        "budget",
        "lunch",
        "team",
        "project",
        "Friday",
        "please",
        "check",
        "thanks",
    ],
    "spam": [
        "claim",
        "free",
        "prize",
        "cash",
        "winner",
        "bonus",
        "cheap",
        "loans",
        "verify",
        "account",
        "offer",
        "today",
    ],
}


def message(body="Hello\nFrom here on", subject="Hi", **content):
    made = EmailMessage()
    made["From"], made["Subject"], made["Message-ID"] = "Zoë <zoe@example.org>", subject, "<1@example.org>"
    made.set_content(body, **content)
    return made


def messages_of(kind, count, seed=0):
    draw = random.Random(f"{kind}{seed}")
    for number in range(count):
        words = " ".join(draw.choices(WORDS[kind], k=8))
        yield f"From: a@example.org\nSubject: Note\nMessage-ID: <{seed}.{number}@x>\n\n{words}\n".encode()


def fill(box, messages):
    """Add messages to a mailbox, or to the mbox at a path."""
    with closing(box if isinstance(box, mailbox.Mailbox) else mailbox.mbox(box)) as opened:
        for each in messages:
            opened.add(each)
