"""Learn or forget one row and then predict one, as a spam filter does, in models of several sizes."""

from functools import partial

import numpy as np
from harness import duration, machine, markdown, parser, publish, race
from river import feature_extraction, naive_bayes
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from tallybayes import NaiveBayes

LENGTH = 20  # words in a message
STEPS = 100


def messages(numbers):
    return [" ".join(f"w{n}" for n in row) for row in numbers.reshape(-1, LENGTH)]


def measure(words):
    random = np.random.default_rng(0)
    texts = messages(random.permutation(2 * words) % words)
    labels = random.choice(["ham", "spam"], len(texts)).tolist()
    stream = messages(random.integers(words, size=(STEPS + 1) * LENGTH))
    steps = list(zip(stream, random.choice(["ham", "spam"], STEPS).tolist(), stream[1:], strict=False))

    ours = NaiveBayes().fit(texts, labels)
    vectorizer = CountVectorizer()
    batch = MultinomialNB().fit(vectorizer.fit_transform(texts), labels)
    bag, online = feature_extraction.BagOfWords(), naive_bayes.MultinomialNB()
    for text, label in zip(texts, labels, strict=True):
        online.learn_one(bag.transform_one(text), label)

    def with_tallybayes(text, label, query):
        return ours.partial_fit([text], [label]).predict_proba_one(query)["spam"]

    def with_river(text, label, query):
        online.learn_one(bag.transform_one(text), label)
        return online.predict_proba_one(bag.transform_one(query))["spam"]

    def with_scikit_learn(text, label, query):
        batch.partial_fit(vectorizer.transform([text]), [label])
        return batch.predict_proba(vectorizer.transform([query]))[0, 1]

    runners = [
        lambda run=run: [run(*step) for step in steps]
        for run in (with_tallybayes, with_river, with_scikit_learn)
    ]
    found, *expected = (runner() for runner in runners)
    np.testing.assert_allclose([found, found], expected, atol=1e-9)
    own, *peers = (seconds / STEPS for seconds in race(*runners, rounds=7))
    return [f"{words:,}", duration(own), *(f"{duration(peer)} ({peer / own:.2f}× ours)" for peer in peers)]


def words_model(size, random):
    rows = messages(random.permutation(2 * size) % size)
    return rows, messages(random.integers(size, size=STEPS * LENGTH)), "text"


def categories_model(size, random):
    def rows(codes):
        return [{"shop": f"s{code}", "colour": f"c{code % 7}"} for code in codes]

    return rows(random.permutation(2 * size) % size), rows(random.integers(size, size=STEPS)), "categorical"


def numbers_model(size, random):
    rows = [dict(enumerate(cells)) for cells in random.normal(size=(1000 + STEPS, size)).tolist()]
    return rows[STEPS:], rows[:STEPS], "gaussian"


def learn_and_forget(name, make, size):
    random = np.random.default_rng(0)
    rows, stream, family = make(size, random)
    model = NaiveBayes(families=family).fit(rows, random.choice(["ham", "spam"], len(rows)))
    expected = model.predict_proba(stream)

    def steps(method):
        for row, query in zip(stream, reversed(stream), strict=True):
            method([row], ["spam"]).predict_proba_one(query)

    # They take turns, so each round forgets what it has just learned.
    learning, forgetting = race(partial(steps, model.partial_fit), partial(steps, model.forget), rounds=7)
    np.testing.assert_allclose(model.predict_proba(stream), expected, atol=1e-9)
    ratio = f"{duration(forgetting / STEPS)} ({forgetting / learning:.1f}× learning)"
    return [f"{size:,} {name}", duration(learning / STEPS), ratio]


def main():
    arguments = parser(__doc__).parse_args()
    lines = [measure(words) for words in (10_000, 100_000, 1_000_000)]
    models = [
        *(("words", words_model, size) for size in (10_000, 1_000_000)),
        *(("categories", categories_model, size) for size in (1000, 100_000)),
        ("numeric columns", numbers_model, 10),
    ]
    parts = [
        f"`benchmarks/online.py`. {machine('river')} One step learns a generated message of {LENGTH} words "
        "and predicts another, from raw text. scikit-learn's vocabulary is fixed in advance; the others can "
        "grow.",
        markdown(["Vocabulary", "tallybayes", "river", "scikit-learn `partial_fit`"], lines),
        "The same step with other models, and with `forget` in place of `partial_fit`:",
        markdown(
            ["Model", "Learn, then predict", "Forget, then predict"],
            [learn_and_forget(*model) for model in models],
        ),
    ]
    publish("online", "\n\n".join(parts), arguments.write)


if __name__ == "__main__":
    main()
