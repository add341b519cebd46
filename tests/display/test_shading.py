"""A shade stands for the same factor in every text, and the key under a text says which."""

import re

import tallybayes as tb


def shades(text):
    """Return the opacities of a text's words and of its key, by a model in which `a2` doubles the odds."""
    first = {"a1": 101, "a2": 200, "a10": 1000, "a100": 10_000, "a999": 99_900}
    second = dict.fromkeys(first, 100)
    texts = [
        " ".join(f"{side}{word[1:]} " * count for side, own in pair for word, count in own.items())
        for pair in (zip("ab", (first, second), strict=True), zip("ab", (second, first), strict=True))
    ]
    model = tb.NaiveBayes(families="text", alpha=0).fit(texts, ["yes", "no"])
    found = re.findall(r'background:#\w{6}(\w\w)"[^>]*>([^<]+)</', model.explain(text)[0]._repr_html_())
    return {word: int(opacity, 16) / 255 for opacity, word in found}


def test_a_word_has_the_same_shade_whatever_stands_beside_it():
    alone, together = shades("a1"), shades("a1 a2 a10 b2 a100 a999")
    assert alone["a1"] == together["a1"] < 0.03
    assert together["a1"] < together["a2"] == together["b2"] < together["a10"] < together["a100"]
    assert together["a100"] == together["a999"] < 0.51


def test_the_key_has_the_shades_of_its_factors():
    found = shades("a2 a10 a100 b2 b10")
    for word, key in {"a2": "×2", "a10": "×10", "a100": "×100+", "b2": "÷2", "b10": "÷10"}.items():
        assert found[word] == found[key]
