"""Judge one message for a mail filter."""

from typing import Any

from tallybayes._mail.verdict import verdict_of
from tallybayes._model.model import Model
from tallybayes._tasks.records import answers, message_record


def judged(model: Model, message: bytes) -> tuple[Any, str]:
    """Return a message's prediction, and the value of the header that tells it.

    Where the model gives no class or label, the header has its word for unsure, with the highest probability.
    """
    (answer,) = answers(model, [message_record(model, message)], None, None)
    prediction, probabilities = answer["prediction"], answer["probabilities"]
    labels = [
        str(each) for each in (prediction if model.multilabel else [prediction]) if model.has_class(each)
    ]
    given = {label: probabilities[label] for label in labels}
    unsure = "unsure" if model.settings.unsure is None else str(model.settings.unsure)
    return prediction, verdict_of(given or {unsure: max(probabilities.values())})
