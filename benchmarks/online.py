"""Learn one message and then predict one, as a spam filter does, at several sizes of vocabulary."""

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
    return [f"{words:,}", duration(own), *(f"{duration(peer)} ({peer / own:.1f}× ours)" for peer in peers)]


def main():
    arguments = parser(__doc__).parse_args()
    lines = [measure(words) for words in (10_000, 100_000, 1_000_000)]
    method = (
        f"`benchmarks/online.py`. {machine('river')} One step learns a generated message of {LENGTH} words "
        "and predicts another, from raw text. The target is 0.3 ms at 100,000 words, and no growth with the "
        "vocabulary. scikit-learn's vocabulary is fixed in advance; the others can grow."
    )
    header = ["Vocabulary", "tallybayes", "river", "scikit-learn `partial_fit`"]
    publish("online", f"{method}\n\n{markdown(header, lines)}", arguments.write)


if __name__ == "__main__":
    main()
