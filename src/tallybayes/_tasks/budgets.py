"""Keep a budget as a setting: choose its threshold from the rows that a model learns, fold by fold.

Each row is scored by a model that has learned the other folds, and that was tuned without it. Such scores
are only much like those that new rows will get, so the test is stricter than that of held-out rows.
"""

from functools import partial

from tallybayes._dataset.base import Dataset
from tallybayes._errors import collecting_notes, quoted
from tallybayes._model.model import Model
from tallybayes._tasks.copies import find_copies
from tallybayes._tasks.counting import RowCounter
from tallybayes._tasks.folds import FoldModels, folds_for, taught_by_folds
from tallybayes._tasks.ranking import Ranked, rank
from tallybayes._tasks.repeats import without_known
from tallybayes._tasks.thresholds import Budget, for_model, set_threshold

FOLDS = 5
_RISKS = (0.005, 0.02, 0.05)  # The first of these that the rows can meet is taken, or else the usual one.


def budget_of(model: Model) -> Budget:
    """Return the budget that a model has as a setting, or refuse one that does not suit it."""
    return for_model(Budget.of(model.settings.budget), model)


def ranked_in_folds(budget: Budget, data: Dataset, models: FoldModels, n_jobs: int | None) -> Ranked:
    """Rank each row of the folded data by the model that has not learned it."""
    work = partial(rank, budget.name, budget.positive, models.copies, data.split_by == "group")
    return data.total(partial(models.scored, work, n_jobs))


def ranked_batch(model: Model, data: Dataset, n_jobs: int | None, min_count: float) -> Ranked:
    """Rank each new row of the bound data by the model as it would be once it had learned the other folds."""
    data = without_known(data, model.memory.ledger)
    with collecting_notes():  # Learning the rows has given the notes.
        copies = find_copies(data, RowCounter(model, 1))
        data = data.folded(folds := folds_for(data, FOLDS, model.about, copies, in_time=False))
        models = taught_by_folds(model.copy(), data, folds, n_jobs)
        models.copies = copies
        for each in models.values() if min_count else ():
            each.prune(min_count)
        classes = max(len(each.classes) for each in models.values())
        return ranked_in_folds(budget_of(model), data.for_scoring(classes), models, n_jobs)


def keep_budget(model: Model, ranked: Ranked, budget: Budget) -> list[str]:
    """Give the model the threshold that keeps a budget on rows ranked in folds, and say so, or else raise."""
    stricter = (budget._replace(risk=risk) for risk in _RISKS)
    met = (each for each in stricter if each.step_in(ranked) is not None)
    rule, cost = set_threshold(model, ranked, next(met, budget))
    model.about = model.about._replace(cross_validated=True)
    return [f"{rule} That keeps {budget}, by cross-validation.", cost]


def promise_of(model: Model) -> str:
    """Say what the model's budget is and whether it is still promised, or return "" if it has none."""
    if model.settings.budget is None:
        return ""
    budget = Budget.of(model.shown_settings.budget)
    subject = f"The budget, {budget}{'' if budget.positive is None else f' for {quoted(budget.positive)}'},"
    if model.about.promised:
        return f"{subject} is promised."
    cause = "the threshold was not chosen for the model as it is now"
    if model.about.moved is not None:
        cause = f"the counts have moved by {model.about.moved:.0%} since the threshold was chosen"
    return f"{subject} is no longer promised: {cause}."
