"""Worked examples from textbooks. The expected values were computed apart, with exact fractions or SciPy."""

import io
from fractions import Fraction

import numpy as np
import polars as pl
import pytest

from tallybayes import NaiveBayes, load

# Li Hang, Statistical Learning Methods, example 4.1.
LI_HANG = """X1,X2,label
1,S,-1 1,M,-1 1,M,1 1,S,1 1,S,-1 2,S,-1 2,M,-1 2,M,1 2,L,1 2,L,1 3,L,1 3,M,1 3,M,1 3,L,1 3,L,-1"""

SPAM_KEYWORDS = "优惠,中奖,会议,标签 1,1,0,1 1,0,0,1 0,0,1,0 0,0,1,0 1,1,0,1"

# Nine of R. A. Fisher's irises.
IRIS = """sepal_length,sepal_width,petal_length,petal_width,species
5.1,3.5,1.4,0.2,setosa 4.9,3.0,1.4,0.2,setosa 4.7,3.2,1.3,0.2,setosa
6.4,3.2,4.5,1.5,versicolor 6.9,3.1,4.9,1.5,versicolor 5.5,2.3,4.0,1.3,versicolor
6.3,3.3,6.0,2.5,virginica 5.8,2.7,5.1,1.9,virginica 7.1,3.0,5.9,2.1,virginica"""

# Zhou Zhihua, Machine Learning, watermelon data set 3.0.
WATERMELON = """色泽,根蒂,敲声,纹理,脐部,触感,密度,含糖率,好瓜
青绿,蜷缩,浊响,清晰,凹陷,硬滑,0.697,0.46,是 乌黑,蜷缩,沉闷,清晰,凹陷,硬滑,0.774,0.376,是
乌黑,蜷缩,浊响,清晰,凹陷,硬滑,0.634,0.264,是 青绿,蜷缩,沉闷,清晰,凹陷,硬滑,0.608,0.318,是
浅白,蜷缩,浊响,清晰,凹陷,硬滑,0.556,0.215,是 青绿,稍蜷,浊响,清晰,稍凹,软粘,0.403,0.237,是
乌黑,稍蜷,浊响,稍糊,稍凹,软粘,0.481,0.149,是 乌黑,稍蜷,浊响,清晰,稍凹,硬滑,0.437,0.211,是
乌黑,稍蜷,沉闷,稍糊,稍凹,硬滑,0.666,0.091,否 青绿,硬挺,清脆,清晰,平坦,软粘,0.243,0.267,否
浅白,硬挺,清脆,模糊,平坦,硬滑,0.245,0.057,否 浅白,蜷缩,浊响,模糊,平坦,软粘,0.343,0.099,否
青绿,稍蜷,浊响,稍糊,凹陷,硬滑,0.639,0.161,否 浅白,稍蜷,沉闷,稍糊,凹陷,硬滑,0.657,0.198,否
乌黑,稍蜷,浊响,清晰,稍凹,软粘,0.36,0.37,否 浅白,蜷缩,浊响,模糊,平坦,硬滑,0.593,0.042,否
青绿,蜷缩,沉闷,稍糊,稍凹,硬滑,0.719,0.103,否"""

# Tom Mitchell, Machine Learning, after Quinlan.
TENNIS = """Outlook,Temperature,Humidity,Wind,label
Sunny,Hot,High,Weak,No Sunny,Hot,High,Strong,No Overcast,Hot,High,Weak,Yes Rain,Mild,High,Weak,Yes
Rain,Cool,Normal,Weak,Yes Rain,Cool,Normal,Strong,No Overcast,Cool,Normal,Strong,Yes Sunny,Mild,High,Weak,No
Sunny,Cool,Normal,Weak,Yes Rain,Mild,Normal,Weak,Yes Sunny,Mild,Normal,Strong,Yes
Overcast,Mild,High,Strong,Yes Overcast,Hot,Normal,Weak,Yes Rain,Mild,High,Strong,No"""

# Manning, Raghavan and Schütze, Introduction to Information Retrieval, table 13.1. Spaces are written _.
CHINA = """text,label Chinese_Beijing_Chinese,yes Chinese_Chinese_Shanghai,yes Chinese_Macao,yes
Tokyo_Japan_Chinese,no"""
CHINA_QUERY = ["Chinese Chinese Chinese Tokyo Japan"]

IRIS_JOINTS = {"virginica": 0.02790531, "versicolor": 1.096591e-6, "setosa": 0}
EXAMPLES = {
    "li hang 4.1": (LI_HANG, {"alpha": 0}, [2, "S"], {"-1": Fraction(1, 15), "1": Fraction(1, 45)}),
    "li hang 4.2": (LI_HANG, {"prior_alpha": 1}, [2, "S"], {"-1": Fraction(28, 459), "1": Fraction(5, 153)}),
    "spam keywords": (SPAM_KEYWORDS, {}, [1, 0, 1], {"0": 0.05625, "1": 0.0384}),
    "iris": (IRIS, {}, [5.6, 2.8, 4.9, 2.0], IRIS_JOINTS),
    "watermelon": (
        WATERMELON,
        {"alpha": 0},
        ["青绿", "蜷缩", "浊响", "清晰", "凹陷", "硬滑", 0.697, 0.46],
        {"是": 0.05237872, "否": 6.858424e-5},
    ),
    "tennis": (
        TENNIS,
        {"alpha": 0},
        ["Sunny", "Cool", "High", "Strong"],
        {"No": Fraction(18, 875), "Yes": Fraction(1, 189)},
    ),
    "china": (
        CHINA,
        {"families": "text"},
        CHINA_QUERY,
        {"yes": Fraction(81, 268912), "no": Fraction(8, 59049)},
    ),
    "china, bernoulli": (
        CHINA,
        {"families": "text-bernoulli"},
        CHINA_QUERY,
        {"yes": Fraction(81, 15625), "no": Fraction(16, 729)},
    ),
}


def frame_of(table):
    return pl.read_csv(io.StringIO("\n".join(table.split()).replace("_", " ")))


def assert_joints(model, query, expected):
    joints = np.exp(model.predict_joint_log_proba([query]))[0]
    found = dict(zip(map(str, model.classes_), joints, strict=True))
    assert found == pytest.approx({label: float(joint) for label, joint in expected.items()}, rel=1e-6, abs=0)


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_library_gives_the_books_figures(name):
    table, options, query, expected = EXAMPLES[name]
    frame = frame_of(table)
    assert_joints(NaiveBayes(**options).fit(frame[:, :-1], frame[:, -1]), query, expected)


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_command_line_gives_the_books_figures(name, cli):
    table, options, query, expected = EXAMPLES[name]
    frame = frame_of(table)
    frame.write_csv("table.csv")
    flags = [f"--{name.replace('_', '-').replace('families', 'family')}={v}" for name, v in options.items()]
    cli("train", "table.csv", "--label", frame.columns[-1], "-o", "model", *flags)
    assert_joints(load("model"), query, expected)


@pytest.mark.parametrize("name", ["spam keywords", "iris"])
def test_a_column_of_row_numbers_changes_nothing(name, cli):
    table, _, query, expected = EXAMPLES[name]
    frame = frame_of(table).with_row_index("n", 1)
    with pytest.warns(UserWarning, match="'n' is left out: it looks like an identifier"):
        assert_joints(NaiveBayes().fit(frame[:, :-1], frame[:, -1]), query, expected)
    frame.write_csv("table.csv")
    assert "identifier" in cli("train", "table.csv", "--label", frame.columns[-1], "-o", "model").err
    assert_joints(load("model"), query, expected)


def test_a_gaussian_density():
    model = NaiveBayes(families="gaussian").fit([[95], [100], [105]], ["a"] * 3)
    assert_joints(model, [90], {"a": 0.01079819})


def test_a_word_seen_in_none_of_thirty_messages():
    assert_joints(NaiveBayes(families="bernoulli").fit([[0]] * 30, ["a"] * 30), [1], {"a": Fraction(1, 32)})
