"""One table of cases, on which the library, the commands and the server give the same results and refusals.

A row is a tuple of its cells and then its label. The texts are model-written or generated.
"""

import random
from dataclasses import replace
from fractions import Fraction

import pytest
from faces.expected import Recipe
from faces.steps import Case, Configure, Forget, Learn, Merge, Predict, Reasons

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")

DAYS = Recipe(
    "NaiveBayes",
    {"sky": "categorical", "wind": "gaussian", "plan": "text"},
    [
        ("sun", 1.5, "walk and picnic", "go"),
        ("sun", 4.25, "long walk", "go"),
        ("cloud", 2.5, "picnic", "go"),
        ("sun", None, "walk walk swim", "go"),
        ("rain", 9.5, "read and cook", "stay"),
        ("rain", 6.5, None, "stay"),
        (None, 7.75, "long read", "stay"),
        ("cloud", 5.5, "shop and walk", "wait"),
        ("rain", 3.5, "shop", "wait"),
    ],
)
TAGS = Recipe(
    "MultiLabelNaiveBayes",
    {"shop": "categorical", "heat": "gaussian", "text": "text"},
    [
        ("baker", 21.5, "knead the dough", ["bread"]),
        ("baker", 220.5, "bake the dough", ["bread", "oven"]),
        ("baker", 190.5, "bake a loaf of dough", ["bread", "oven"]),
        ("grocer", 180.5, "bake a cake", ["oven"]),
        ("smith", 25.5, "sharpen a knife", []),
        (None, 60.5, "wash the knife", []),
    ],
    {"tune": False},
)
COUNTS = Recipe(
    "MultinomialNB",
    dict.fromkeys(["cash", "lunch", "noon"], "multinomial"),
    [(3, 0, 1, "spam"), (2, 1, 0, "spam"), (0, 2, 1, "ham"), (0, 1, 3, "ham"), (1, 2, 2, "ham")],
)
# No cell tells the classes apart, so a row gets the prior: 18 of 20.
NINE_IN_TEN = Recipe(
    "NaiveBayes",
    {"colour": "categorical", "size": "categorical"},
    [("red", "big", "a")] * 18 + [("red", "big", "b")] * 2,
)
NINE_IN_TEN_TAGS = replace(
    NINE_IN_TEN,
    kind="MultiLabelNaiveBayes",
    rows=[("red", "big", ["a"])] * 18 + [("red", "big", [])] * 2,
    options={"tune": False},
)


def relabelled(recipe, **labels):
    return replace(recipe, rows=[(*row[:-1], labels.get(row[-1], row[-1])) for row in recipe.rows])


def tickets(count, seed, several=False):
    """Return generated rows, enough to tune on. A label shows in the words, the channel and the amount."""
    draw, rows = random.Random(seed), []
    topics = {"billing": ["invoice", "refund"], "login": ["password", "locked"], "post": ["parcel", "late"]}
    for _ in range(count):
        labels = draw.sample([*topics], draw.choice([0, 1, 1, 2]) if several else 1)
        words = draw.choices(["my", "the", "is", "help", "please", "why", "late", "refund"], k=4)
        words += [draw.choice(topics[label]) for label in labels]
        channel = draw.choice(["phone", "mail", "chat", *["chat"] * 5 * ("login" in labels)])
        amount = draw.randrange(40) + 25 * ("billing" in labels) + 0.5
        rows.append((channel, amount, " ".join(words), labels if several else labels[0]))
    return rows


_TICKET = {"channel": "categorical", "amount": "gaussian", "text": "text"}
TUNED = Recipe("TunedNaiveBayes", _TICKET, tickets(120, 0))
TUNED_TAGS = Recipe("MultiLabelNaiveBayes", _TICKET, tickets(120, 0, several=True), {"tune": True})

FINE, FOUL = ("sun", 2.5, "picnic walk"), ("rain", 8.5, "read")
DOUBTFUL = ("cloud", None, "and")
DOUGH, KNIFE = ("baker", 200.5, "bake dough"), ("smith", 30.5, "knife")
INVOICE, LOCKED = ("mail", 60.5, "invoice refund"), ("chat", 5.5, "password locked")
BOTH = ("chat", 55.5, "invoice password locked")
UNSURE_IS_A_CLASS = "'unsure' is a class"
CANNOT_FORGET = "Cannot forget"


CASES = {
    # Predictions
    "plain": Case(DAYS, Predict((*FINE, "go"), (*FOUL, "stay"), ("rain", 4.5, "shop shop", "wait"))),
    "missing and unseen cells give no evidence": Case(
        DAYS,
        Predict(("fog", None, "zebra", "go"), (None, 8.5, None, "stay"), exactly={"go": Fraction(4, 9)}),
    ),
    "smoothing and priors": Case(
        DAYS.but(alpha=0.5, priors={"go": 0.125, "stay": 0.125, "wait": 0.75}),
        Predict((*DOUBTFUL, "wait"), (*FINE, "go")),
    ),
    "tuned": Case(TUNED, Predict((*INVOICE, "billing"), (*LOCKED, "login"), (None, None, "parcel", "post"))),
    "tags": Case(
        TAGS, Predict((*DOUGH, ["oven", "bread"]), (*KNIFE, []), ("baker", None, "knead", ["bread"]))
    ),
    "tuned tags": Case(
        TUNED_TAGS, Predict((*BOTH, ["login", "billing"]), ("phone", 5.5, "help please why my", []))
    ),
    "drop-in": Case(COUNTS, Predict((2, 0, 0, "spam"), (1, 1, 2, "ham"))),
    **{
        kind: Case(
            replace(COUNTS, kind=kind), Learn((3, 1, 0, "spam")), Predict((3, 0, 0, "spam"), (0, 2, 2, "ham"))
        )
        for kind in ("BernoulliNB", "CategoricalNB", "ComplementNB", "GaussianNB")
    },
    # Policies
    "a threshold favours its class": Case(
        DAYS.but(thresholds={"stay": 0.1}), Predict((*DOUBTFUL, "stay"), (*FINE, "go"))
    ),
    "a threshold holds its class back": Case(
        DAYS.but(thresholds={"go": 0.9}), Predict((*DOUBTFUL, "wait"), (*FINE, "go"))
    ),
    "costs": Case(
        DAYS.but(costs={"stay": {"go": 20, "wait": 20}}), Predict((*DOUBTFUL, "stay"), (*FINE, "go"))
    ),
    "min_confidence": Case(DAYS.but(min_confidence=0.8), Predict((*DOUBTFUL, "unsure"), (*FOUL, "stay"))),
    "a tuned model's policy": Case(
        TUNED.but(min_confidence=0.8, unsure="ask"), Predict(("mail", None, None, "ask"), (*LOCKED, "login"))
    ),
    "a row that gives no evidence is unsure": Case(
        DAYS.but(min_confidence=0.4), Predict(("fog", None, "sleep", "unsure"), ("sun", None, "sleep", "go"))
    ),
    "a tuned model's offsets and stray letters are no evidence": Case(
        TUNED.but(min_confidence=0.01), Predict(("fax", None, "dental clinic", "unsure"), (*LOCKED, "login"))
    ),
    "a tag's threshold": Case(TAGS.but(thresholds={"bread": 0.999}), Predict((*DOUGH, ["oven"]))),
    "18 of 20 reaches a class's threshold of 0.9": Case(
        NINE_IN_TEN.but(thresholds={"a": 0.9}), Predict(("red", "big", "a"), exactly={"a": Fraction(9, 10)})
    ),
    "18 of 20 reaches a min_confidence of 0.9": Case(
        NINE_IN_TEN.but(min_confidence=0.9), Predict(("red", "big", "a"), exactly={"a": Fraction(9, 10)})
    ),
    "18 of 20 reaches a tag's threshold of 0.9": Case(
        NINE_IN_TEN_TAGS.but(thresholds={"a": 0.9}),
        Predict(("red", "big", ["a"]), exactly={"a": Fraction(9, 10)}),
    ),
    "18 of 20 misses a class's higher threshold": Case(
        NINE_IN_TEN.but(thresholds={"a": 0.900001}), Predict(("red", "big", "b"))
    ),
    "18 of 20 misses a tag's higher threshold": Case(
        NINE_IN_TEN_TAGS.but(thresholds={"a": 0.900001}), Predict(("red", "big", []))
    ),
    "a threshold is a probability": Case(DAYS.but(thresholds={"go": 1.5}), refused="1.5"),
    # The unsure label is never a class
    "a class named unsure, with no min_confidence": Case(
        DAYS, Learn(("fog", 5.5, "think", "unsure"), ("fog", 6.5, "think", "unsure"))
    ),
    "a class named unsure, with another unsure label": Case(
        relabelled(DAYS, stay="unsure").but(min_confidence=0.8, unsure="ask"),
        Predict((*FOUL, "unsure"), (*DOUBTFUL, "ask")),
    ),
    "a class named unsure is not fitted": Case(
        relabelled(DAYS, stay="unsure").but(min_confidence=0.8),
        refused=UNSURE_IS_A_CLASS,
    ),
    "a class named unsure is not tuned": Case(
        relabelled(TUNED, post="unsure").but(min_confidence=0.8),
        refused=UNSURE_IS_A_CLASS,
    ),
    "a class named unsure is not learned": Case(
        DAYS.but(min_confidence=0.8),
        Learn((*FINE, "go"), (*FOUL, "unsure"), refused=UNSURE_IS_A_CLASS),
    ),
    "a class named unsure is not merged in": Case(
        DAYS.but(min_confidence=0.8),
        Merge(relabelled(DAYS, stay="unsure"), refused=UNSURE_IS_A_CLASS),
    ),
    "a class named unsure is not saved with a later min_confidence": Case(
        relabelled(DAYS, stay="unsure"),
        Configure({"min_confidence": 0.8}, refused=UNSURE_IS_A_CLASS),
        Configure({"min_confidence": 0.8, "unsure": "ask"}),
        Predict((*DOUBTFUL, "ask")),
    ),
    # Reasons
    "reasons": Case(DAYS, Reasons((*FINE, "go"), (*FOUL, "stay"), ("sun", None, "zebra", "go"), top=3)),
    "reasons against come last": Case(DAYS, Reasons(("sun", 8.5, "read read walk", "stay"), top=9)),
    "reasons are for the policy's class": Case(
        DAYS.but(thresholds={"stay": 0.1}), Reasons((*DOUBTFUL, "stay"), top=2)
    ),
    "an unsure row's reasons": Case(DAYS.but(min_confidence=0.8), Reasons((*DOUBTFUL, "go"), top=2)),
    "reasons for a chosen class": Case(DAYS, Reasons((*FINE, "stay"), (*FOUL, "stay"), top=9, label="stay")),
    "reasons for a chosen tag": Case(TAGS, Reasons((*DOUGH, ["bread"]), top=3, label="bread")),
    "a tuned model's reasons": Case(TUNED, Reasons((*INVOICE, "billing"), (*LOCKED, "login"), top=2)),
    "a drop-in's reasons": Case(
        COUNTS,
        Reasons((2, 0, 1, "spam"), (1, 1, 2, "ham"), top=2),
    ),
    "the tags take turns at reasons": Case(
        TAGS,
        Reasons((*DOUGH, ["oven", "bread"]), ("baker", None, "knead", ["bread"]), top=3),
        Reasons((*DOUGH, ["oven", "bread"]), top=1),
    ),
    "the tuned tags take turns at reasons": Case(
        TUNED_TAGS,
        Reasons((*BOTH, ["login", "billing"]), top=3),
    ),
    # Learning, forgetting and merging
    "learning and forgetting": Case(
        DAYS,
        Learn(("fog", 8.5, "nap and read", "stay"), (None, None, "nap", "wait")),
        Predict(("fog", None, "nap", "stay")),
        Forget(("fog", 8.5, "nap and read", "stay"), DAYS.rows[0]),
    ),
    "a class comes and goes": Case(
        DAYS,
        Learn(("snow", 0.5, "sledge", "ski"), ("snow", 3.5, "sledge", "ski")),
        Predict(("snow", 1.5, "sledge", "ski")),
        Forget(("snow", 0.5, "sledge", "ski"), ("snow", 3.5, "sledge", "ski"), *DAYS.rows[-2:]),
    ),
    "a tuned model's class comes and goes": Case(
        TUNED,
        Learn(("fax", 9.5, "new zebra", "zoo")),
        Forget(("fax", 9.5, "new zebra", "zoo"), TUNED.rows[0]),
    ),
    "a tag comes and goes": Case(
        TAGS,
        Learn((*KNIFE, ["steel"]), ("smith", 900.5, "forge", ["steel", "oven"]), (*KNIFE, [])),
        Forget((*KNIFE, ["steel"]), ("smith", 900.5, "forge", ["steel", "oven"]), TAGS.rows[-1]),
    ),
    "a tuned tag comes and goes": Case(
        TUNED_TAGS,
        Learn(("fax", 9.5, "late zebra", ["zoo", "post"])),
        Forget(("fax", 9.5, "late zebra", ["zoo", "post"]), TUNED_TAGS.rows[0]),
    ),
    "a drop-in learns and forgets": Case(COUNTS, Learn((4, 0, 0, "spam")), Forget(COUNTS.rows[2])),
    "merging": Case(DAYS, Merge(relabelled(DAYS, wait="shop"))),
    "merging tags": Case(TAGS, Merge(TAGS.but((*KNIFE, ["steel"]), ("smith", 900.5, "forge", ["steel"])))),
    "models that differ do not merge": Case(
        DAYS,
        Merge(DAYS.but(alpha=2), refused="cannot be merged: alpha"),
    ),
    # Forgetting too much
    "a row is forgotten only once": Case(
        DAYS, Forget(DAYS.rows[3]), Forget(DAYS.rows[0], DAYS.rows[3], refused=CANNOT_FORGET)
    ),
    "a word that was never learned": Case(
        DAYS, Forget(("sun", None, "zebra", "go"), refused=f"{CANNOT_FORGET}.*in column 'plan'")
    ),
    "more rows than a class has": Case(DAYS, Forget(*DAYS.rows[-2:] * 2, refused=CANNOT_FORGET)),
    "a class that was never learned": Case(DAYS, Forget((*FINE, "ski"), refused=f"{CANNOT_FORGET}.*'ski'")),
    "a tuned model forgets too much": Case(TUNED, Forget(*TUNED.rows[:30] * 5, refused=CANNOT_FORGET)),
    "a row is forgotten with its own tags": Case(
        TAGS,
        Forget((*TAGS.rows[0][:-1], []), refused=CANNOT_FORGET),
        Forget((*TAGS.rows[0][:-1], ["bread", "steel"]), refused=CANNOT_FORGET),
    ),
    "a drop-in forgets too much": Case(COUNTS, Forget((9, 0, 0, "ham"), refused=CANNOT_FORGET)),
    # Labels that are unknown, or spelt in another way
    "a drop-in takes no new class": Case(
        COUNTS,
        Learn((1, 0, 0, "spam"), (4, 0, 0, "spma"), refused="'spma'"),
    ),
    "a drop-in forgets no unknown class": Case(COUNTS, Forget((1, 0, 0, "spma"), refused="'spma'")),
    "priors by class admit no new one": Case(
        DAYS.but(priors={"go": 0.5, "stay": 0.25, "wait": 0.25}), Learn((*FINE, "ski"), refused="'ski'")
    ),
    "a number spelt as a string": Case(
        relabelled(DAYS, go=1, stay=2, wait=3),
        Learn((*FINE, "1"), meaning=1),
        Learn((*FOUL, "2.0"), meaning=2),
        Forget((*FOUL, "2"), meaning=2),
    ),
    "a string spelt as a number": Case(
        relabelled(DAYS, go="1", stay="2", wait="3"), Learn((*FINE, 1), meaning="1")
    ),
    "a drop-in's number spelt as a string": Case(
        relabelled(COUNTS, ham=0, spam=1), Learn((4, 0, 0, "1"), meaning=1)
    ),
    "an accent apart from its letter": Case(
        relabelled(DAYS, wait="caf\xe9"),
        Learn((*FINE, "cafe\u0301"), meaning="caf\xe9"),
    ),
    "a tag's accent apart from its letter": Case(
        TAGS.but((*DOUGH, ["caf\xe9"]), (*KNIFE, ["caf\xe9"])),
        Learn((*DOUGH, ["cafe\u0301"]), meaning=["caf\xe9"]),
    ),
    "a label in another case is a new class, with a note": Case(
        DAYS,
        Learn((*FINE, "Go"), (*FOUL, "Go"), note="'Go', 'go' are different classes"),
    ),
    # Bad cells
    **{
        f"a bad cell, in {name}": Case(
            recipe,
            Predict(recipe.rows[0], bad, refused=place),
            Learn(recipe.rows[0], bad, refused=place),
            Forget(recipe.rows[0], bad, refused=place),
        )
        for name, recipe, bad, place in [
            ("a plain model", DAYS, ("sun", "gale", "walk", "go"), "row 2, column 'wind'.*'gale'"),
            ("a tuned model", TUNED, ("mail", 1e200, "help", "post"), "row 2, column 'amount'.*range"),
            ("a tag model", TAGS, ("baker", "hot", "bake", ["bread", "oven"]), "row 2, column 'heat'.*'hot'"),
        ]
    },
    "a bad cell, in a drop-in": Case(
        COUNTS, Learn(COUNTS.rows[0], (1, -2, 0, "ham"), refused="row 2, column 'lunch'")
    ),
    "a bad cell, in the first rows": Case(
        DAYS.but(("sun", "gale", "walk", "go")), refused="row 10, column 'wind'.*'gale'"
    ),
}


def each_face_of_each_case():
    for name, case in CASES.items():
        for face in case.faces():
            yield pytest.param(case, face, id=f"{name}-{face}")


@pytest.mark.parametrize("case, face", list(each_face_of_each_case()))
def test_case(case, face, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case.run(face, request)
