import numpy as np
import pytest

TOPICS = {
    "bread": ["dough", "yeast", "loaf", "crust"],
    "cake": ["icing", "sponge", "sugar", "layers"],
    "knives": ["blade", "sharpen", "steel", "handle"],
    "oven": ["preheat", "rack", "degrees", "fan"],
}
FILLER = ["how", "do", "i", "the", "my", "is", "why", "best", "way", "to", "a", "with"]


@pytest.fixture(scope="session")
def questions():
    """Makes generated texts and their labels. Most of a row's labels leave a word or two in its text."""

    def make(rows, seed=0):
        random, texts, labels = np.random.default_rng(seed), [], []
        for _ in range(rows):
            own = [
                label
                for label, share in zip(TOPICS, (0.4, 0.3, 0.2, 0.1), strict=True)
                if random.random() < share
            ]
            words = [*random.choice(FILLER, 4), random.choice(np.ravel([*TOPICS.values()]))]
            words += [word for label in own for word in random.choice(TOPICS[label], random.integers(1, 4))]
            texts.append(" ".join(random.permutation(words)))
            labels.append(own)
        return texts, labels

    return make


@pytest.fixture(scope="session")
def mixed(questions):
    """Makes a dict of columns, of a text, a number with gaps and a category, and their labels."""

    def make(rows, seed=0):
        (texts, labels), random = questions(rows, seed), np.random.default_rng(seed + 100)
        heat = [
            None if random.random() < 0.1 else random.normal(150 + 60 * ("oven" in own), 20) for own in labels
        ]
        shop = [
            random.choice(["baker", "smith", "grocer"], p=[0.1, 0.8, 0.1] if "knives" in own else None)
            for own in labels
        ]
        return {"text": texts, "heat": heat, "shop": list(map(str, shop))}, labels

    return make
