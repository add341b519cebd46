"""Train a model on some data, teach it more, and have it forget."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from tallybayes._dataset.base import Dataset
from tallybayes._errors import InputError, collecting_notes, doubt, listing, note, quoted
from tallybayes._formats import counted
from tallybayes._model.model import NO_TEXT, Model
from tallybayes._tasks.budgets import FOLDS, budget_of, keep_budget, promise_of, ranked_batch, ranked_in_folds
from tallybayes._tasks.changes import Change, forgetting, learning
from tallybayes._tasks.folds import fold_models
from tallybayes._tasks.overlap import Overlap, learned_share
from tallybayes._tasks.ranking import Ranked
from tallybayes._tasks.thresholds import Budget
from tallybayes._tasks.training import Choosing, Training, blank_model

_FEWEST_CHECKED = 20  # Fewer rows are single lessons, whose repeats say little.
_WITHOUT_ID = " If it learned a row without an ID, forget that without one."
_CHOOSE_AGAIN = "Choose it again with `choose_threshold`, or train again."

# Such a function teaches the model of a fold what the whole model knows besides the data.
Finish = Callable[[Model], object]


@dataclass
class Outcome:
    """Says what learning or forgetting did."""

    rows: dict[str, int]  # The rows are counted by what became of them, such as "new" or "known".
    by_ids: bool  # This says whether IDs had a part in that.
    budget: list[str] = field(default_factory=list)  # These sentences tell of a threshold that was chosen.


def train(data: Dataset, training: Training, whole: bool = True) -> Model:
    """Return a new model of the data. Unless `whole`, these rows are only the first of several batches."""
    return train_and_tell(data, training, whole)[0]


def train_and_tell(
    data: Dataset,
    training: Training,
    whole: bool = True,
    more: Callable[[Model, Dataset], Finish | None] | None = None,
) -> tuple[Model, Outcome]:
    """Return a new model, and what was done. Given the model and the bound data, `more` may teach it more."""
    model = blank_model(data := data.coded(), training, whole)
    change, bound = learning(model, data, training.n_jobs)
    outcome = _learned(change)
    change.apply(model)
    finish = more(model, bound) if more else None
    if training.min_count:
        model.prune(training.min_count)
    review(model)
    model.about = model.about._replace(id=model.about.id or bound.id_column)
    if training.like is None:
        model.about = model.about._replace(trained_rows=float(model.row_count))
        for name in () if model.text_columns else training.counting.text_options():
            note(f"`{name}=` has no effect: {NO_TEXT}")
    if whole:
        doubt(model.settings.misspelt(model.labels), training.strict and training.like is None)
        if len(model.classes) == 1 and not model.multilabel:
            note(
                f"Every row has the label {quoted(model.classes[0])}, so the model can predict nothing else."
            )
    if model.settings.budget is not None and training.choosing is not Choosing.UNWANTED:
        try:
            outcome.budget = _choose_in_training(model, data, training, finish)
        except InputError as refusal:
            if whole and training.choosing is Choosing.NEEDED:
                raise
            _note_broken_promise(model, str(refusal))
    return model, outcome


def _choose_in_training(model: Model, data: Dataset, training: Training, finish: Finish | None) -> list[str]:
    budget = budget_of(model)
    with collecting_notes():  # Training on all the rows has given the notes.
        folded, models = fold_models(data, replace(training, strict=False), FOLDS)
        for each in models.values():
            if finish:
                finish(each)
            if training.min_count:
                each.prune(training.min_count)
        ranked = ranked_in_folds(budget, folded, models, training.n_jobs)
    return keep_budget(model, ranked, budget)


def update(model: Model, data: Dataset, n_jobs: int | None, min_count: float = 0) -> Outcome:
    """Teach a model more rows, and choose its threshold again if its budget needs that."""
    with model.lock.planning:
        change, bound = learning(model, data, n_jobs)
        outcome, repeated = _learned(change), _note_overlap(model, change)
        ranked, why_not = None, "The batch has too few new rows to choose it again."
        due = model.settings.budget is not None and (
            bool(min_count) or not model.about.after_moving(change.share_of(model)).promised
        )
        if due and repeated:
            why_not = "The batch repeats learned rows, so it cannot choose it again."
        elif due and change.new >= Budget.of(model.settings.budget).fewest_rows():
            ranked, why_not = _ranked(model, bound, n_jobs, min_count)

        def learn_and_prune() -> None:
            before = model.about.trained_rows or float(model.row_count) or None
            model.about = model.about._replace(id=model.about.id or bound.id_column, trained_rows=before)
            change.apply(model)
            if min_count:
                model.prune(min_count)

        if min_count or not model.about.trained_rows or (change.had_ids and not model.about.id):
            model.transaction(learn_and_prune)
        else:
            change.apply(model)
        try:
            outcome.budget = keep_budget(model, ranked, budget_of(model)) if ranked else []
        except InputError as refusal:
            why_not = str(refusal)
        if due and not outcome.budget:
            _note_broken_promise(model, f"{why_not} `tallybayes retrain` chooses it from all the rows.")
        return outcome


def _ranked(model: Model, data: Dataset, n_jobs: int | None, min_count: float) -> tuple[Ranked | None, str]:
    try:
        return ranked_batch(model, data, n_jobs, min_count), ""
    except InputError as refusal:
        return None, str(refusal)


def _note_broken_promise(model: Model, why: str) -> None:
    note(f"{promise_of(model)} The threshold stays as it was. {why}")


def _learned(change: Change) -> Outcome:
    return Outcome({"new": change.new, "moved": change.moved, "known": change.known}, change.had_ids)


def _note_overlap(model: Model, change: Change) -> bool:
    """Note if many of the rows that count as new seem to be in the model, and return whether so."""
    unlisted = model.row_count - model.memory.ledger.rows
    if model.about.is_older and change.new and change.had_ids and unlisted > 0:
        note(
            f"The model knows no IDs for {counted(unlisted, 'row')}, so any of those that come again count "
            "twice. Run `tallybayes retrain` once, and it will know them."
        )
    if share := change.new >= _FEWEST_CHECKED and learned_share(model, change.sample):
        fix = "Train again with `id=`, so that each row counts once."
        if change.had_ids:
            fix = "It learned them under other IDs, or none. Train it again on rows with these IDs."
        elif model.about.id:
            fix = f"Give the rows their IDs, in the column {quoted(model.about.id)} or with `id=`."
        note(
            f"The model had learned {Overlap(change.new, 0, share)} before, and now counts them again. {fix}"
        )
    return bool(share)


def forget(model: Model, data: Dataset, n_jobs: int | None) -> Outcome:
    """Take rows out of a model. Those that it is known not to hold are passed over, with a note."""
    with model.lock.planning:
        change, promised = forgetting(model, data, n_jobs), model.about.promised
        unknown = len(change.passed_over) + change.known
        outcome = Outcome(
            {"forgotten": change.subtracted, "unknown": unknown}, bool(change.struck or unknown)
        )
        change.apply(model)
    may_lack_ids = change.had_ids and model.has_rows_without_ids
    note_passed_over(len(change.passed_over), _WITHOUT_ID if may_lack_ids else "")
    if promised and not model.about.promised:
        note(f"{promise_of(model)} {_CHOOSE_AGAIN}")
    return outcome


def note_passed_over(rows: int, advice: str = "") -> None:
    if rows:
        note(f"Passed over {counted(rows, 'row')} that the model never learned, or has forgotten.{advice}")


@contextmanager
def noting_new_labels(model: Model) -> Iterator[None]:
    """Note the labels that a model gains within the block, since a new label may be a slip."""
    known = model.classes
    yield
    if model.classes is not known and (new := sorted(set(model.labels).difference(known))):
        one, several = ("label", "labels") if model.multilabel else ("class", "classes")
        note(f"Learned the new {several if len(new) > 1 else one} {listing(new)}.")


def review(model: Model) -> None:
    """Note what is odd in a model's counts of categories. A text may be spelt in any way."""
    with model.lock.reading():
        texts = set(model.text_columns)
        for block in (block for block in model.blocks if not texts.issuperset(block.columns)):
            for remark in block.family.remarks(block.tally, block.columns):
                note(remark)
