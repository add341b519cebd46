"""A small encoder that knows the topic of each made-up word, and texts of such words."""

import zlib
from collections import Counter

import numpy as np

TOPICS = ("billing", "delivery", "login")
SIZE = 12


def topic_of(word):
    """Return a word's topic, which its spelling does not give away."""
    return zlib.crc32(word.encode(errors="replace")) % len(TOPICS)


def encode(texts):
    def vector(word):
        noise = np.random.default_rng(zlib.adler32(word.encode(errors="replace"))).normal(0, 0.4, SIZE)
        return noise + 2 * np.eye(SIZE)[topic_of(word)]

    return np.array([np.mean([*map(vector, text.split())], axis=0) for text in texts])


def tickets(rows, seed=0):
    """Return texts and their topics. Three of a text's four words are of its topic, and none comes twice."""
    random, labels = np.random.default_rng(seed), [row % len(TOPICS) for row in range(rows)]

    def word(topic):
        while topic_of(made := bytes(random.integers(97, 123, 8).tolist()).decode()) != topic:
            pass
        return made

    texts = [" ".join(map(word, [k, k, k, random.integers(len(TOPICS))])) for k in labels]
    return texts, [TOPICS[k] for k in labels]


class Counting:
    """Encodes as `encode` does, and counts its calls and the texts that it is given."""

    def __init__(self):
        self.seen, self.calls = Counter(), 0

    def __call__(self, texts):
        self.seen.update(texts)
        self.calls += 1
        return encode(texts)
