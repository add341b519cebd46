"""A telling word's factor is what the model predicts for that word alone, and only whole words are listed."""

import sys
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp

import tallybayes as tb

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")

# Model-written phrases, by class.
ENGLISH = [
    ["claim your prize!", "free entry", "win (cash) now", "txt back", "£ 100 award"],
    ["see you soon", "at lunch?", "crossing guard", "on my way :)", "ok, mum"],
    ["invoice due", "pay by friday", "the refund", "officer iii (acting)", "my account"],
]
CHINESE = [
    ["高考志愿", "考研复习", "大学招生", "（英语）", "留学"],
    ["基金分红", "期货市场", "银行理财", "收益：", "私募"],
    ["足球比赛", "火箭队", "“冠军”", "主场", "教练"],
]
FAMILIES = ["text", "text-binary", "text-bernoulli", "text-complement", "characters"]
UNKNOWN = "ǂǂ"  # No text has these letters.
slow = pytest.mark.slow


def corpus(phrases=ENGLISH, classes=3, rows=300):
    """Return texts of three phrases, most of which are their class's, and the classes."""
    random = np.random.default_rng(0)
    y = random.choice(classes, rows, p=np.arange(2, classes + 2) / np.arange(2, classes + 2).sum())
    sources = np.where(random.random((3, rows)) < 0.75, y, random.integers(classes, size=(3, rows))).T
    gap = " " if phrases is ENGLISH else ""
    return [gap.join(random.choice(phrases[k]) for k in own) for own in sources], y


def log_odds(model, rows):
    """Return each class's log odds against all the others, by row and class, from the public predictions."""
    logs = model.predict_log_proba(rows)
    if isinstance(model, tb.MultiLabelNaiveBayes):
        return logs - np.log(-np.expm1(logs))
    others = [logsumexp(np.delete(logs, k, axis=1), axis=1) for k in range(logs.shape[1])]
    return logs - np.transpose(others)


def listed(model):
    """Return each word in the summary's plain data: its column, its class's index, itself and its factor."""
    data, index = model.summary().to_dict(), {str(label): k for k, label in enumerate(model.classes_)}
    if "labels" in data:
        found = ((label, each) for label, own in data["labels"].items() for each in own["telling"])
        return [(w["column"], index[label], w["value"], w["factor"]) for label, w in found if w["factor"]]
    return [
        (column["column"], index[label], *each)
        for column in data["columns"]
        for label, words in column.get("telling", {}).items()
        for each in words.items()
    ]


def check_factors(model, row=lambda column, text: text):
    """Compare every factor with predictions, from the start that the caption names. Return the words."""
    columns, classes, words, factors = zip(*listed(model), strict=True)
    start = "" if "compared with an empty text" in " ".join(str(model.summary()).split()) else UNKNOWN
    before = log_odds(model, [row(column, start) for column in columns])
    after = log_odds(model, [*map(row, columns, words)])
    assert np.log(factors) == pytest.approx((after - before)[np.arange(len(words)), classes], abs=1e-5)
    assert set(classes) == set(range(len(model.classes_)))
    return set(words)


def fitted(kind, X, y, **options):
    if "tags" in kind:
        tags = [[k, (k + 1) % (max(y) + 1)][: 1 + (row % 7 == 0)] for row, k in enumerate(y.tolist())]
        return tb.MultiLabelNaiveBayes(tune="tuned" in kind, **options).fit(X, tags)
    return (tb.TunedNaiveBayes if kind == "tuned" else tb.NaiveBayes)(**options).fit(X, y)


KINDS = ["plain", "tags", pytest.param("tuned", marks=slow), pytest.param("tuned tags", marks=slow)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("family", FAMILIES)
def test_a_factor_is_what_the_word_alone_gives(kind, family):
    options = {"ngrams": 3} if family != "characters" and "tuned" not in kind else {}
    words = check_factors(fitted(kind, *corpus(), families=family, **options))
    whole = {word.strip("!?,()") for phrases in ENGLISH for phrase in phrases for word in phrase.split()}
    assert all(each.isalnum() and each in whole for word in words for each in word.split())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("tokenizer", [None, "jieba"])
def test_a_chinese_word_brings_its_characters_with_it(kind, classes, tokenizer):
    words = check_factors(fitted(kind, *corpus(CHINESE, classes), families="text", tokenizer=tokenizer))
    assert any("私募" in word for word in words)
    assert all(len(word) > 1 and word.replace(" ", "").isalpha() for word in words - {"队"})


@pytest.mark.parametrize("kind", KINDS)
def test_beside_other_columns_those_are_empty(kind):
    (texts, y), random = corpus(rows=600), np.random.default_rng(1)
    X = {
        "note": texts,
        "title": [random.choice(ENGLISH[k if random.random() < 0.7 else 0]) for k in y],
        "size": np.where((y == 0) & (random.random(600) < 0.5), np.nan, y + random.normal(size=600)),
        "shop": random.choice(["north", "south"], 600),
    }
    model = fitted(kind, X, y, families={"note": "text", "title": "text"})
    check_factors(model, lambda column, text: dict.fromkeys(X) | {column: text})
    assert sorted(bag.column for bag in model.summary().bags) == ["note", "title"]
    assert "other columns are empty" in str(model.summary())


@slow
def test_a_word_that_is_not_enough_alone_is_listed_with_its_true_factor(mixed):
    model = tb.MultiLabelNaiveBayes().fit(*mixed(300))
    assert "dough" in check_factors(model, lambda column, text: {column: text})
    assert min(factor for *_, factor in listed(model)) < 1 and "factor below 1" in str(model.summary())


def test_priors_that_were_set_weigh_the_other_classes():
    check_factors(fitted("plain", *corpus(), families="text", priors={0: 0.9, 1: 0.09, 2: 0.01}))


@pytest.mark.parametrize("kind", KINDS)
def test_the_columns_of_mail_have_a_list_each(kind):
    texts, y = corpus(classes=2, rows=200)
    mail = [
        f"From: ann@{'ab'[k if row % 4 else 0]}shop.example\nSubject: {text}\n\n{text}\n".encode()
        for row, (text, k) in enumerate(zip(texts, y, strict=True))
    ]
    model = fitted(kind, mail, y)
    check_factors(model, lambda column, text: {column: text})


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("family", ["bag", "bag-bernoulli"])
def test_a_key_of_a_bag_is_listed_as_it_is_written(kind, family):
    texts, y = corpus()
    model = fitted(kind, {"keys": [text.split() for text in texts]}, y, families=family)
    assert "(cash)" in check_factors(model, lambda column, key: {column: {key: 1} if key else {}})


@pytest.mark.parametrize(
    "model",
    [
        tb.NaiveBayes(families="multinomial"),
        tb.NaiveBayes(families="bernoulli"),
        tb.ComplementNB(),
        tb.BernoulliNB(),
        tb.MultiLabelNaiveBayes(families="multinomial", tune=False),
        pytest.param(tb.MultiLabelNaiveBayes(families="multinomial"), marks=slow),
        pytest.param(tb.TunedNaiveBayes(families="multinomial"), marks=slow),
    ],
    ids=repr,
)
def test_a_count_is_compared_with_a_row_of_zeros(model):
    random, y = np.random.default_rng(0), np.arange(300) % 3
    X = sparse.csr_matrix(random.poisson(np.where(np.arange(1001) % 300 == y[:, None], 2, 0.005)))
    model.fit(X, [[k] for k in y.tolist()] if isinstance(model, tb.MultiLabelNaiveBayes) else y)
    _, classes, columns, factors = zip(*listed(model), strict=True)
    rows = sparse.eye(1002, 1001, format="csr")[[*map(int, columns), 1001]]
    *after, before = log_odds(model, rows)
    assert np.log(factors) == pytest.approx((after - before)[np.arange(len(columns)), classes], abs=1e-5)
    assert {(0, "300"), (1, "1"), (2, "902")} <= set(zip(classes, columns, strict=True))


@pytest.mark.parametrize("kind", ["plain", "tags"])
def test_an_encoder_is_not_asked_and_is_said_to_be_left_out(kind):
    asked = []

    def encoder(texts):
        asked.extend(texts)
        return [[len(text), text.count("e")] for text in texts]

    model = fitted(kind, *corpus(), families="text", encoder=encoder)
    asked.clear()
    assert listed(model) == listed(fitted(kind, *corpus(), families="text")) != []
    assert "encoder makes of a text is left out" in str(model.summary()) and not asked


def test_without_smoothing_a_factor_may_be_endless():
    model = tb.NaiveBayes(families="text", alpha=0).fit(["prize now", "lunch now"] * 2, ["spam", "ham"] * 2)
    assert "spam: prize ×∞\n" in str(model.summary())


def test_a_list_says_each_thing_once():
    others = ["at", "near", "by", "for", "with"]
    texts = [f"crossing guard {word} school" for word in others] + [f"my refund {word}" for word in others]
    texts += [f"{word} refund" for word in others]
    model = tb.NaiveBayes(families="text", ngrams=2).fit(texts * 4, ([0] * 5 + [1] * 10) * 4)
    words = [word for *_, word, _ in listed(model)]
    assert [each for each in words if "crossing" in each or "guard" in each] == ["crossing guard"]
    assert [each for each in words if "refund" in each] == ["refund"]


def test_a_phrase_does_not_dangle_and_scraps_come_last():
    texts = ["licensing and inspection", "the sheriff's deputy", "parks and trails", "the roads and bridges"]
    model = tb.NaiveBayes(families="text", ngrams=2).fit(texts * 20, [0, 0, 1, 1] * 20)
    words = [word for _, k, word, _ in listed(model) if k == 0]
    assert {"licensing", "inspection"} <= set(words)
    assert not any("and" in word.split() for word in words) and "s" not in words[:-1]


def test_a_word_that_hardly_moves_the_odds_is_not_listed():
    texts = ["hello prize"] * 550 + ["there prize"] * 450 + ["hello lunch"] * 500 + ["there lunch"] * 500
    model = tb.NaiveBayes(families="text").fit(texts, [0] * 1000 + [1] * 1000)
    assert [word for *_, word, _ in listed(model)] == ["prize", "lunch"]


def test_a_summary_does_without_a_tokenizer_that_is_absent_or_refuses_lone_words(monkeypatch):
    chinese = fitted("plain", *corpus(CHINESE), families="text", tokenizer="jieba")
    own = tb.NaiveBayes(families="text", tokenizer=lambda text: text.split(":")[1].split())
    own.fit(["a:free prize", "b:late lunch"] * 2, [0, 1] * 2)
    monkeypatch.setitem(sys.modules, "rjieba", None)
    for model, common, cause in ((chinese, "私募", "jieba. extra"), (own, "prize", "out of range")):
        with pytest.warns(tb.Note, match=f"telling words of column .* are left out.*{cause}"):
            assert common in str(model.summary())


def test_pictures_and_words_that_end_in_a_mark_are_whole():
    model = tb.NaiveBayes(families="text").fit(["😂 हिंदी 𠀀 été", "plain"] * 2, [0, 1] * 2)
    assert {word for _, k, word, _ in listed(model) if k == 0} == {"😂", "हिंदी", "𠀀", "été"}


@slow
@pytest.mark.parametrize("kind", ["plain", "tags"])
def test_thousands_of_classes_each_get_words_in_little_memory(kind):
    y = np.arange(3000).repeat(2)
    model = fitted(kind, [" ".join(f"w{k}x{j}" for j in range(8)) for k in y], y, families="text")
    model.predict(["w0x0"])
    tracemalloc.start()
    (bag,) = model.summary().bags
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert all(f"w{k}x" in " ".join(words) for k, words in enumerate(bag.factors))
    assert peak < 400e6  # The scores of all the words in all the classes would take 576 MB.


@pytest.mark.parametrize("kind", ["plain", "tags"])
def test_the_page_and_the_notebook_have_the_words_and_their_caption(kind, read, tmp_path):
    model = fitted(kind, *corpus(), families="text")
    model.report(tmp_path / "page.html")
    factor = next(factor for *_, word, factor in listed(model) if word == "invoice")
    for page in ((tmp_path / "page.html").read_text("utf-8"), model._repr_html_()):
        assert f"invoice ×{factor:.3g}" in read(page) and "compared with an empty text" in read(page)
