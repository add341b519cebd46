"""Say what the factors of the telling words mean, in the same sentences on a page and in a terminal."""

from tallybayes._tasks.summary import ModelSummary


def units(model: ModelSummary) -> str:
    """Return what a model's bags hold: "words", "counts" or both."""
    return " and ".join(f"{unit}s" for unit in sorted({bag.unit for bag in model.bags}, reverse=True))


def caption(model: ModelSummary) -> list[str]:
    """Return the sentences by which a reader can check any factor against the model's predictions."""
    odds = "the label's odds" if model.multilabel else "the class's odds against all the others"
    texts = [bag for bag in model.bags if bag.unit == "word"]
    sentences = []
    if texts:
        empty = all(bag.from_empty for bag in texts)
        start = "an empty text" if empty else "a text in which the model knows nothing"
        sentences.append(
            f"When a word or phrase is the whole text, it multiplies {odds} by its factor, "
            f"compared with {start}."
        )
    if len(texts) < len(model.bags):
        sentences.append(
            f"When a count is 1 and the rest are 0, it multiplies {odds} by its factor, "
            "compared with a row of zeros."
        )
    if len(model.families) > min(bag.columns for bag in model.bags):
        sentences.append("The other columns are empty in both.")
    if any(word.factor < 1 for bag in model.bags for words in bag.by_class for word in words):
        sentences.append("One with a factor below 1 tells of its label only beside other words.")
    if any(bag.has_meaning for bag in texts):
        sentences.append("What the encoder makes of a text is left out, and comes on top.")
    return [*sentences, "The order allows for how often each was seen, so a rare one may come late."]
