"""The forms of one word give one token, and the words that writers keep apart stay apart."""

import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tallybayes import MultiLabelNaiveBayes, NaiveBayes, TunedNaiveBayes
from tallybayes._columns.tokens import BUILT_IN, pinned_categories, spelling_fold, tokenize
from tallybayes._display.odds import Odds
from tallybayes._display.shading import pieces

# Each entry lists the spellings of one word.
ALIKE = [
    "iade İade İADE i\u0307ade IADE",
    "ışık IŞIK Işık",
    "kırık KIRIK",
    "ìš i\u0307\u0300š",
    "οδός ΟΔΟΣ Οδός οδοσ ὁδός",
    "Μάιος ΜΑΪΟΣ",
    "πρωτεΐνη ΠΡΩΤΕΪΝΗ",
    "جائزة جَائِزَةٌ جـائـزة جائزه جايزه ﺟﺎﺋﺰﺓ ﺟ\ufe76ﺎﺋﺰﺓ",
    "إلى الى الي إِلَىٰ",
    "آخر اخر أخر ٱخر",
    "لا ﻻ",
    "کیف كيف",
    "می\u200cخواهم میخواهم ميخواهم",
    "خانۀ خانه\u0654 خانه",
    "مؤسسه موسسه",
    "2024 ٢٠٢٤ ۲۰۲۴ २०२४ ২০২৪ ๒๐๒๔ ２０２４",
    "שלום שָׁלוֹם \ufb2aל\ufb4bם",
    "װאס וואס",
    "ܫܠܡܐ ܫܠܳܡܳܐ",
    "hoà hòa HÒA",
    "thuỷ thủy THỦY",
    "khoẻ khỏe",
    "uỷ ủy",
    "hoạt họat",
    "quý qúy",
    "giá gía",
    "free fr\xadee \u200ffree\u200e f\u2060ree",
    "ещё еще ЕЩЁ ещё\u0301",
    "замок за\u0301мок замо\u0301к за\u0300мок",
    "вино вѝно вино\u0300",
    "україна украї\u0301на",
    "știință ştiinţă ȘTIINȚĂ",
    "straße STRASSE STRAẞE",
    "cœur coeur CŒUR",
    "അവൻ അവന്\u200d",
    "হঠাৎ হঠাত্\u200d",
]
APART = [
    "ma má mà mả mã mạ",
    "hoa hòa hóa hỏa họa",
    "thuy thủy thúy",
    "año ano",
    "río rió rio",
    "schon schön",
    "su şu",
    "ile île",
    "कल काल कील कुल कूल",
    "জল জাল",
    "അവൻ അവന്",
    "ไม ไม่ ไม้",
    "はは ばば ぱぱ",
    "мой мои",
    "їх іх",
    "ѓавол гавол",
    "ѝ и",
    "сѐ се",
    "کی کے",
    "بھائی بہائی",
    "گل کل",
    "ބަތް ބިތް",
]


def tokens_of(text, tokenizer=BUILT_IN):
    tokens = tokenize([text], "text", tokenizer, 1)
    return tuple(map(tokens.word, range(len(tokens.spans))))


def with_normal_forms(spellings):
    return [*spellings, *(unicodedata.normalize(form, each) for each in spellings for form in ("NFC", "NFD"))]


@pytest.mark.parametrize("spellings", ALIKE)
def test_the_spellings_of_a_word_give_one_token(spellings):
    forms = with_normal_forms(spellings.split())
    (tokens,) = {tokens_of(f"({form})") for form in forms}
    assert len(tokens) == 1
    assert len({tokens_of(form, "jieba 3") for form in forms}) == 1


@pytest.mark.parametrize("words", APART)
def test_different_words_stay_apart(words):
    assert len(set(map(tokens_of, words.split()))) == len(words.split())


def test_an_apostrophe_that_unicode_calls_a_letter_is_cut_as_the_others_are():
    assert tokens_of("мʼясо") == tokens_of("м'ясо") == tokens_of("м’ясо")
    assert tokens_of("oʻzbek") == tokens_of("o'zbek") == tokens_of("o‘zbek")


def test_accents_move_only_in_vietnamese_syllables():
    words = "põe ações kiválóan canóa zoé poésie toàn mùa"
    assert tokens_of(words) == tuple(words.split())


def test_every_letter_gives_the_token_of_its_other_cases_and_normal_forms():
    categories = pinned_categories()
    known = set(map(chr, (categories != b"U").nonzero()[0].tolist()))  # Later versions add some capitals.
    for letter in map(chr, (categories == b"L").nonzero()[0].tolist()):
        if letter.upper() != letter.lower() or unicodedata.decomposition(letter):
            forms = with_normal_forms([letter, letter.upper(), letter.lower()])
            if known.issuperset("".join(forms)):
                assert len(set(map(spelling_fold, forms))) == 1, ascii(letter)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.text(sorted({*"".join(ALIKE + APART), *" .=\0\n\u0338中"}), max_size=20), max_size=4))
def test_a_batch_is_cut_as_each_text_is_when_it_is_folded_whole(texts):
    tokens = tokenize(texts, "text", BUILT_IN, 1)
    for row, text in enumerate(texts):
        cut = tuple(map(tokens.word, range(*tokens.bounds[row : row + 2])))
        assert cut == tokens_of(spelling_fold(text), "built-in 2")


USUAL, UNUSUAL = "ışık οδός جائزة thuỷ еще", "IŞIK ΟΔΟΣ جَـائِزَه THỦY ещё"
TEXTS, LABELS = [USUAL, "kapı σπίτι موعد nhà дом"] * 40, ["yes", "no"] * 40


@pytest.mark.filterwarnings("ignore::tallybayes.Note")
@pytest.mark.parametrize(
    "model",
    [
        NaiveBayes(families="text", ngrams=2),
        NaiveBayes(families="text-bernoulli", tokenizer="jieba"),
        NaiveBayes(families="characters"),
        TunedNaiveBayes(families="text"),
        MultiLabelNaiveBayes(families="text", tune=False),
        MultiLabelNaiveBayes(families="text"),
    ],
    ids=repr,
)
def test_every_kind_of_model_reads_another_spelling_as_the_one_that_it_learned(model):
    model.fit(TEXTS, [[label] for label in LABELS] if isinstance(model, MultiLabelNaiveBayes) else LABELS)
    usual, unusual, unknown = model.predict_proba([USUAL, UNUSUAL, "zzz"]).tolist()
    assert usual == unusual != unknown


def test_a_stop_word_stops_all_its_spellings():
    model = NaiveBayes(families="text", stop_words=UNUSUAL.split()).fit(TEXTS, LABELS)
    assert model.predict_proba([USUAL])[0] == pytest.approx([0.5, 0.5])


def shaded(model, text):
    (explanation,) = model.explain(text)
    odds = Odds(explanation)
    found = pieces(odds.passages[0], odds)
    assert "".join(piece.text for piece in found) == text
    return [piece.text for piece in found if piece.log_odds]


@pytest.mark.parametrize("family", ["text", "characters"])
def test_each_spelling_is_shaded_as_it_was_written(family):
    model = NaiveBayes(families=family).fit([" ".join(each.split()[0] for each in ALIKE), "zzz"], [0, 1])
    forms = [form.lstrip("\u200f") for each in ALIKE for form in with_normal_forms(each.split())]
    for start in range(0, len(forms), 100):
        assert shaded(model, ", ".join(forms[start : start + 100])) == forms[start : start + 100]


def test_a_word_is_not_shaded_inside_a_stop_word_that_lacks_its_accent():
    model = NaiveBayes(families="text", stop_words=["ele"]).fit(["é bom", "mau"], [0, 1])
    assert shaded(model, "ele é bom") == ["é", "bom"]


def test_a_token_of_marks_alone_leaves_the_other_words_shaded():
    model = NaiveBayes(families="text", tokenizer=str.split).fit(["win ـــ cash", "lunch"], [0, 1])
    assert shaded(model, "win ـــ cash ـــ") == ["win", "cash"]


@pytest.mark.slow
def test_ascii_does_not_wait_for_the_rules_of_spelling():
    program = (
        "import sys; from tallybayes._columns.tokens import *; tokenize(['Plain text'], 0, BUILT_IN, 1); "
        "sys.exit('tallybayes._columns.orthography' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
