"""What a model has learned, as data."""

from tallybayes._display.summary import ModelSummary
from tallybayes._model.model import Model
from tallybayes._multilabel.summary import MultiLabelSummary


def summary_of(model: Model) -> ModelSummary | MultiLabelSummary:
    with model.lock.reading():
        return MultiLabelSummary(model) if model.multilabel else ModelSummary(model)
