"""The compiled tokenizer and vocabulary, against plain Python."""

import hashlib
import unicodedata
from collections import Counter

import numpy as np
import pytest

from tallybayes import NaiveBayes, load
from tallybayes._columns.tokens import (
    BUILT_IN,
    UNSPACED,
    pinned_categories,
    pinned_fold,
    python_categories,
    tokenize,
)
from tallybayes._tallies.vocabulary import Vocabulary


def tokens_of(texts, ngrams=1, tokenizer=BUILT_IN):
    tokens = tokenize(texts, "text", tokenizer, ngrams)
    return [[tokens.word(n) for n in range(*tokens.bounds[i : i + 2])] for i in range(len(texts))]


def kind_of(character):
    category, point = unicodedata.category(character), ord(character)
    if 0xFE00 <= point < 0xFE10 or point == 0xFFFD:
        return "gap"
    if point >= 0x20000 or (category[0] in "LN" and any(low <= point <= high for low, high in UNSPACED)):
        return "ideograph"
    if category[0] in "LN" or character == "_":
        return "letter"
    return "mark" if category[0] == "M" else "sign" if category == "So" else "gap"


def plain_tokens(text, ngrams):
    units, previous = [], "gap"  # each unit starts with what joins it to the one before
    for character in unicodedata.normalize("NFKC", text).casefold():
        kind = kind_of(character)
        if (kind == "mark" and previous != "gap") or kind == previous == "letter":
            units[-1] += character
        elif kind in ("gap", "mark"):
            previous = "gap"
        else:
            units.append(character if kind == previous == "ideograph" else " " + character)
            previous = kind
    return Counter(
        "".join(units[end - length : end]).lstrip(" ")
        for end in range(1, len(units) + 1)
        for length in range(1, max(ngrams, 2) + 1)
        if length <= end and (length <= ngrams or units[end - 1][0] != " ")
    )


@pytest.mark.parametrize(
    "text, expected",
    [
        ("I won £5, OK?", "i won 5 ok"),
        ("ＦＲＥＥ Straße cafe\u0301", "free strasse café"),
        ("很好吃，值", "很 好 很好 吃 好吃 值"),
        ("买iPhone啦", "买 iphone 啦"),
        ("ｶﾞｲﾄﾞ", "ガ イ ガイ ド イド"),
        ("नमस्ते दुनिया", "नमस्ते दुनिया"),
        ("top👍👍", "top 👍 👍"),
        (b"bad \xff\xfe bytes", "bad bytes"),
    ],
)
def test_examples(text, expected):
    assert tokens_of([text]) == [expected.split()]


def random_texts(seed, count):
    random = np.random.default_rng(seed)
    common = list("aZ09_ .,\0\n\x7féß©ﬃİ中文かカก\u0301\u200d\ufe0f\ud800\udfff👍\U00020000\U0010ffff")
    return [
        "".join(
            common[random.integers(len(common))] if random.random() < 0.8 else chr(random.integers(0x22000))
            for _ in range(random.integers(40))
        )
        for _ in range(count)
    ]


@pytest.mark.parametrize("ngrams", [1, 2, 4])
def test_random_texts(ngrams):
    texts = random_texts(ngrams, 400)
    assert list(map(Counter, tokens_of(texts, ngrams, "built-in 1"))) == [
        plain_tokens(text, ngrams) for text in texts
    ]


@pytest.mark.parametrize(
    "invisible", "\xad\u034f\u180e\u200b\u200c\u200d\u200e\u202e\u2060\u2062\u3164\ufe0f\ufeff\U000e0041"
)
@pytest.mark.parametrize("tokenizer", ["built-in 2", "jieba 2", BUILT_IN, "jieba 3"])
def test_invisible_characters_change_nothing(invisible, tokenizer):
    text = "Free prize, cafe\u0301 我们喜欢"
    assert tokens_of([invisible.join(text)], 2, tokenizer) == tokens_of([text], 2, tokenizer)


def test_characters_newer_than_the_oldest_python():
    # A pink heart, a Cyrillic modifier that later versions fold to a letter, and a compatibility ideograph.
    assert tokens_of(["love it 🩷 a\U0001e030b \U0002f800"]) == [["love", "it", "🩷", "a", "b", "丽"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "tokenizer, end, digest",
    [("built-in 2", 0x110000, "a0447e163a366442"), ("built-in 3", 0x20000, "3ab97ab68f5db1e8")],
)
def test_every_character_is_cut_as_on_any_other_python(tokenizer, end, digest):
    tokens = tokenize([" ".join(f"a{chr(point)}\u0301" for point in range(end))], "text", tokenizer, 1, True)
    cut = tokens.letters[: tokens.spans[-1, 1]].tobytes()
    assert hashlib.sha256(cut).hexdigest()[:16] == digest


@pytest.mark.skipif(unicodedata.unidata_version != "14.0.0", reason="needs the Unicode of Python 3.11")
def test_the_pinned_categories_are_those_of_unicode_14():
    assert (pinned_categories() == python_categories()).all()


def test_the_second_version_differs_from_the_first_only_where_it_must():
    assigned = pinned_categories() != b"U"
    texts = [
        "".join(c for c in text if ord(c) < len(assigned) and assigned[ord(c)] and pinned_fold(c))
        for text in random_texts(0, 400)
    ]
    assert tokens_of(texts, 2, "built-in 2") == tokens_of(texts, 2, "built-in 1")


def test_the_vocabulary_numbers_words_as_a_dict_does():
    random = np.random.default_rng(0)
    words = ["".join("ab\0"[n] for n in random.integers(0, 3, random.integers(1, 26))) for _ in range(5000)]
    letters, spans, _ = tokenize(["x"], "text", lambda _: words, 1)
    vocabulary, numbers = Vocabulary(), {}
    learned = [numbers.setdefault(word, len(numbers)) for word in words[:3000]]
    assert list(vocabulary.learn(letters, spans[:3000])) == learned
    assert list(vocabulary.find(letters, spans)) == [numbers.get(word, -1) for word in words]


@pytest.mark.slow
def test_a_huge_token_is_a_word_and_a_huger_text_is_refused():
    giant = "a" * 10_000_000
    assert list(NaiveBayes().fit([giant, giant + "b"], [0, 1]).predict([giant + "b", giant])) == [1, 0]
    with pytest.raises(ValueError, match=r"row 2.*over the limit"):
        NaiveBayes().fit(["a", giant * 4], [0, 1])


def test_jieba():
    assert tokens_of(["我们喜欢北京，OK"], tokenizer="jieba 2") == [["我们", "喜欢", "北京", "ok"]]


def test_a_tokenizer_of_ones_own_is_taken_as_it_is_and_never_stored(tmp_path):
    assert tokens_of(["Hi, You!"], 2, str.split) == [["Hi,", "You!", "Hi, You!"]]
    NaiveBayes(tokenizer=str.split).fit(["a", "A"], [0, 1]).save(tmp_path / "model")
    with pytest.raises(ValueError, match="tokenizer="):
        load(tmp_path / "model")
    assert list(load(tmp_path / "model", tokenizer=str.split).predict(["A", "a"])) == [1, 0]
