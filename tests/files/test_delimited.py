import csv
import gzip
import io
import pickle
import random

import polars as pl
import pytest

from tallybayes._errors import InputError
from tallybayes._files import delimited, reader
from tallybayes._files.dialect import CsvDialect

CLEAN = 'name,size,label\nZoë,1.5,yes\n"Lee, Bo",20,no\nCy,3,yes\n'
ROWS = [["Zoë", "1.5", "yes"], ["Lee, Bo", "20", "no"], ["Cy", "3", "yes"]]
HEADER, BODY = CLEAN.split("\n", 1)

SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace("Lee;", "Lee,"),
    "tabs": CLEAN.replace(",", "\t").replace("Lee\t", "Lee,"),
    "sep line": "sep=|\n" + CLEAN.replace(",", "|").replace("Lee|", "Lee,"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode("utf-8-sig")),
    "titles": "Report, 2024\n# exported today\n,,\n" + CLEAN,
    "two-row header": "Details,Values,\n" + CLEAN,
    "units": f"{HEADER}\n,kg,\n{BODY}",
    "units, all dashes": f"{HEADER}\n,-,\n{BODY}",
    "blank rows": "\n" + CLEAN.replace("no\n", "no\n\n   \n") + "\n,,\n,,\n",
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing cells": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "padded quotes": CLEAN.replace('"Lee, Bo"', ' "Lee, Bo" '),
    "tabs beside quotes": CLEAN.replace('"Lee, Bo"', '\t"Lee, Bo"\t'),
    "aligned": 'name   size  label\nZoë     1.5  yes\n"Lee, Bo" 20 no\n Cy \t 3  yes \n',
    "aligned, with spaces in cells": "name  size  label\nZoë  1.5  yes\nLee, Bo  20  no\nCy   3  yes\n",
    "orange": f"{HEADER}\nstring,c,yes no\nmeta,,class\n{BODY}",
    "surveymonkey": f"{HEADER}\nOpen-Ended Response,,Response\n{BODY}",
    "qualtrics": f"{HEADER}\nWho?,How big?,Well?\n" + ",".join(['"{""ImportId"":""Q""}"'] * 3) + f"\n{BODY}",
    "markdown": "name|size|label\n:--|--:|---\nZoë|1.5|yes\nLee, Bo|20|no\nCy|3|yes\n",
    "psql": "name|size|label\n----+----+-----\nZoë|1.5|yes\nLee, Bo|20|no\nCy|3|yes\n(3 rows)\n",
    "repeated header": CLEAN.replace("Cy", f"\ufeff{HEADER}\nCy"),
    "totals": CLEAN + "Total,24.5,\n",
    "fence": f"```csv\n{CLEAN}```\n",
}


@pytest.fixture(params=["Python", "Polars"])
def either_parser(request, monkeypatch):
    monkeypatch.setattr(delimited, "TINY_BYTES", 0 if request.param == "Polars" else 2**20)


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("hints", [{"label": " LABEL"}, {"expected": ["size", "name"]}, {"label": "3"}])
@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_alike_however_it_was_saved(read, form, hints):
    reading = read(SAVED[form], **hints)
    assert (reading.source.columns, reading.rows) == (["name", "size", "label"], ROWS)


def test_a_clean_file_needs_no_note(read):
    assert read(CLEAN, label="label").notes == ""


def random_table(seed, rows):
    draw = random.Random(seed)
    pieces = ["a", "é", '"', ",", "\n", "\r\n", " ", "\\", "word"]
    return [
        [f"r{i}", *("".join(draw.choices(pieces, k=draw.randrange(5))) for _ in "ab")] for i in range(rows)
    ]


def written(rows, **style):
    text = io.StringIO()
    csv.writer(text, **style).writerows([["id", "a", "label"], *rows])
    return text.getvalue()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_what_the_csv_module_writes_comes_back_in_any_batches(read, monkeypatch, seed):
    monkeypatch.setattr(reader, "BATCH_BYTES", [37, 300, 1000][seed % 3])
    rows = random_table(seed, 150)
    reading = read(written(rows, quoting=seed % 2, delimiter=",;\t|"[seed % 4]), label="label")
    assert reading.rows == rows
    pieces = pickle.loads(pickle.dumps(reading.source.partitions()))
    assert len(pieces) > 1
    whole = pl.concat(batch.frame for piece in pieces for batch in piece())
    assert [list(row) for row in whole.fill_null("").rows()] == rows


@pytest.mark.parametrize("backslashes", [False, True])
def test_a_cut_falls_between_records_whatever_the_quotes(backslashes):
    draw, dialect = random.Random(0), CsvDialect(b",", backslashes=backslashes)
    for _ in range(400):
        data = b"".join(draw.choices([b'"', b",", b"\n", b"abc", b" ", b"\r\n", b"\\"], k=600))
        starts = {offset for offset, _ in dialect.records(data)}
        assert dialect.last_record_end(data[: draw.randrange(len(data))]) in starts


@pytest.mark.usefixtures("either_parser")
def test_stray_quotes_are_text(read):
    texts = ['"Open', 'a 5" disk', '"Hi" she said', 'another 3" one', "plain"]
    reading = read("text,label\n" + "".join(f"{text},x\n" for text in texts), label="label")
    assert reading.column("text") == texts
    assert "line 2" in reading.notes


def test_late_stray_quotes_swallow_no_row(read):
    reading = read("label,text\n" + "x,plain words\n" * 30_000 + 'x,"Open\ny,"a"\nz,5"\n', label="label")
    assert reading.rows[-3:] == [["x", '"Open'], ["y", "a"], ["z", '5"']]


@pytest.mark.parametrize("cell", ['"Hi" she "said"', '"a "b" c"'])
def test_a_cell_deep_in_a_file_keeps_its_inner_quotes(read, monkeypatch, cell):
    monkeypatch.setattr(reader, "BATCH_BYTES", 2**17)
    plain = 'x,"plain, words"\n' * 20_000
    reading = read(f"label,text\n{plain}y,{cell}\n{plain}", label="label")
    assert reading.rows[19_999:20_001] == [["x", "plain, words"], ["y", cell]]
    assert "line 20,002" in reading.notes


@pytest.mark.parametrize("delimiter", [",", "\t", " "])
def test_a_header_from_r_is_one_cell_short(read, delimiter):
    content = '"x" "label"\n"1" 1.5 "a"\n"2" 2.5 "b"\n'.replace(" ", delimiter)
    reading = read(content, label="label")
    assert reading.source.columns == ["1", "x", "label"]
    assert reading.rows == [["1", "1.5", "a"], ["2", "2.5", "b"]]


def test_commas_in_sentences_are_not_taken_for_a_short_header(read):
    with pytest.raises(InputError, match="has 3 cells, not 2"):
        read("label,text\na,well, yes\nb,oh, no\n", label="label")


def test_a_second_header_names_the_choices_of_a_question(read):
    reading = read("id,Pets,,label\n,Cat,Dog,\n1,Cat,,a\n2,,Dog,b\n3,Cat,Dog,a\n", label="label")
    assert (reading.source.columns, reading.column("id")) == (["id", "Pets", "Dog", "label"], ["1", "2", "3"])
    assert read("Q1,Q2,Q3\nYour age,Your pay,Happy\n30,5,y\n40,6,n\n", label="Q3").column("Q3") == ["y", "n"]


@pytest.mark.parametrize(
    ("below", "rows"),
    [
        ("ResponseID,Do you cycle?", 20),
        ("ResponseID,Do you cycle?\nstring,nominal", 20),
        ("R_x,no", 21),
        ("R_99,maybe", 21),
    ],
)
def test_rows_of_questions_or_types_are_no_data_but_odd_answers_are(read, below, rows):
    body = "".join(f"R_{i},{'yes' if i % 2 else 'no'}\n" for i in range(20))
    assert len(read(f"V1,Q1\n{below}\n{body}", label="Q1").rows) == rows


@pytest.mark.parametrize(
    ("first", "doubted"),
    [
        ("mauve,star,c", True),
        ("Response,square,a", False),
        ("why not?,square,a", False),
        ("a b,d,t\nm,,", False),
    ],
)
def test_a_first_row_of_rare_values_is_data(read, first, doubted):
    body = "red,square,a\nblue,circle,b\n" * 10 + "red,d,t\n" * first.count("\n")
    reading = read(f"colour,shape,label\n{first}\n{body}", label="label")
    assert reading.rows[0] == first.split("\n")[0].split(",")
    assert ("kept as data" in reading.notes) == doubted


@pytest.mark.parametrize(
    "header",
    [
        "id,Rate us,,label\n,1,2,Response",
        "id,a,b,label\n编号,甲,乙,类别",
        "id,a,b,label\nint,int,int,string",
        "id,a,b,label\nWho,Age,Pay,Do you cycle?",
    ],
)
def test_a_second_header_makes_no_class(read, header):
    body = "".join(f"{900 + i},1,{i % 3},{'ab'[i % 2]}\n" for i in range(20))
    assert read(f"{header}\n{body}", label="label").column("label") == ["a", "b"] * 10


def test_aligned_columns_may_have_decimal_commas_but_no_gaps(read):
    assert read("x label\n1,5 a\n2,5 b\n", "t.txt", label="label").rows == [["1,5", "a"], ["2,5", "b"]]
    for full in (3, 300):
        with pytest.raises(InputError, match=rf"line {full + 2}: .* Write \? in each empty cell"):
            read(
                "name     age  label\n" + "Ann Lee  30   a\n" * full + "Ann Lee       b\n",
                "t.txt",
                label="label",
            )


def test_texts_may_all_start_with_a_hash(read):
    assert read("#good day\ta\n#bad day\tb\n#ok\ta\n", "t.tsv", label="2").column("2") == ["a", "b", "a"]


def test_orange_declares_the_label_and_the_families(read):
    source = read("a\tb\tz\tgo\nd\tc\tc\td\n\t\tignore\tclass\n1\t2\t3\tyes\n", "data.tab").source
    assert source.label == "go"
    assert source.families == {"a": "categorical", "b": "gaussian", "z": "ignore", "go": "categorical"}
    assert len(read("a,b\nd,c\nc,m\nd,w\n", label="b").rows) == 3


def test_integers_are_parsed_where_that_loses_nothing(read, small_batches):
    rows = [f"{i},00{i}\n" for i in range(3000)]
    rows[1500:1500] = ["a,b\n", "?,5\n"]
    source = read("a,b\n" + "".join(rows), label="b").source
    source.expect_numbers(["a"])
    frames = [batch.frame for batch in source.batches()]
    assert frames[0].dtypes == [pl.Int64, pl.String]
    cells = [str(cell) for frame in frames for cell in frame["a"]]
    assert cells == [row.partition(",")[0] for row in rows if row != "a,b\n"]


def test_data_is_not_taken_for_totals_or_units(read):
    assert len(read("kind,x,label\nmin,5,0\nmax,7,1\nsum,2,1\n", label="label").rows) == 3
    assert len(read("a,b\nheavy,\n1,2\n3,4\n5,6\n", expected=["a", "b"]).rows) == 4


def test_unquoted_tab_separated_text_keeps_every_line(read):
    texts = ['"Open', "plain", 'shut"', '"Hi" she said']
    assert read("".join(f"ham\t{text}\n" for text in texts), label="1").column("2") == texts


@pytest.mark.usefixtures("either_parser")
def test_backslashes_may_escape_quotes(read):
    assert read('text,label\n"say \\"hi\\", Bo",x\n', label="label").rows == [['say "hi", Bo', "x"]]


def test_ragged_rows_are_named(read, small_batches):
    start = "a,b,label\n" + '1,"two\nlines",x\n' * 1000
    with pytest.raises(InputError, match=r"line 2,002: .* has 4 cells, not 3"):
        read(start + "1,2,3,x\n", label="label")
    reading = read(start + "1,2\n", label="label")
    assert reading.rows[-1] == ["1", "2", ""]
    assert "line 2,002" in reading.notes


@pytest.mark.usefixtures("either_parser")
def test_a_row_of_missing_cells_inside_a_table_is_a_row(read):
    assert read("a,b\n,\n1,2\n", expected=["a", "b"]).rows == [["", ""], ["1", "2"]]
    assert read("a\n\n1\n\n2\n", expected=["a"]).rows == [[""], ["1"], [""], ["2"]]


@pytest.mark.parametrize("hints", [{"label": "3"}, {"expected": ["1", "2"]}, {"expected": ["size", "name"]}])
def test_a_file_without_a_header_keeps_its_first_row(read, hints):
    reading = read(BODY, **hints)
    assert (reading.source.columns, reading.rows) == (["1", "2", "3"], ROWS)
    assert "`header=False`" in reading.notes


def test_the_user_has_the_last_word_on_the_header(read):
    assert read(BODY, label="3", header=True).rows == ROWS[1:]
    assert read(CLEAN, label="3", header=False).rows[1:] == ROWS
    assert "`header=False`" in read("a,b\nc,d\ne,f\n", label="2").notes


def test_names_are_unique_and_labels_unaltered(read):
    labels = ["NA", "None", "01", "1", "+", "1,5"]
    reading = read(" a ;a;;a_2;label\n" + "".join(f"007;2;3;4;{cell}\n" for cell in labels), label="label")
    assert reading.source.columns == ["a", "a_3", "3", "a_2", "label"]
    assert reading.rows == [["007", "2", "3", "4", cell] for cell in labels]


def test_a_wrong_label_gets_a_suggestion(read):
    with pytest.raises(InputError, match="Did you mean 'label'"):
        read(CLEAN, label="lable")
    with pytest.raises(InputError, match="from 1 to 3"):
        read(CLEAN, label="4")


def test_encodings_are_reported_and_can_be_given(read):
    chinese = "色泽,好瓜\n青绿,是\n乌黑,否\n浅白,否\n".encode("gbk")
    assert "gb18030" in read(chinese, label="好瓜").notes
    reading = read("a,label\nŁódź,x\n".encode("cp1250"), label="label", encoding="cp1250")
    assert (reading.rows, reading.notes) == ([["Łódź", "x"]], "")


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("北京 上海 广州 深圳", "gbk"),
        ("臺北 高雄 新竹", "big5"),
        ("東京 大阪 さいたま", "cp932"),
        ("서울 부산 대구", "cp949"),
        ("£5 €7 Łódź a\u200bb", "utf-8"),
        ("£5 €7", "utf-8"),
        ("miettimään sivumäärästä", "utf-8"),
        ("a\u200bb ✓ 🩷", "utf-8"),
        ("plain words", "utf-16-le"),
        ("café thé", "cp1252"),
        ("José María", "cp1252"),
        ("да нет", "cp1251"),
    ],
)
def test_a_few_repeated_words_tell_the_encoding(read, words, encoding):
    cells = words.split() * 300
    content = "id,word,label\n" + "".join(f"{i},{cell},yes\n" for i, cell in enumerate(cells))
    assert read(content.encode(encoding), label="label").column("word") == cells


@pytest.mark.parametrize("encoding", [None, "gb18030"])
def test_invalid_bytes_late_in_a_file_are_placed(read, encoding):
    with pytest.raises(InputError, match=r"line 300,002: .*`encoding=`"):
        read(b"a,label\n" + b"1234,x\n" * 300_000 + b"caf\xff,y\n", label="label", encoding=encoding)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["plain.csv", "packed.csv.gz"])
def test_a_sample_is_real_rows_from_throughout(read, small_batches, name):
    rows = [[str(i), 'two\n"lines", here' if i % 3 else "", "x"] for i in range(20_000)]
    content = written(rows).encode()
    source = read(gzip.compress(content) if name.endswith("gz") else content, name, label="label").source
    sample = source.sample(400).fill_null("")
    ids = sample["id"].cast(int)
    assert [list(row) for row in sample.rows()] == [rows[i] for i in ids]
    assert ids.n_unique() == 400
    assert (ids // 5000).value_counts()["count"].min() > 60
    assert source.sample(400).fill_null("").equals(sample)
    assert source.sample(10**5).height == len(rows)


def test_progress_rises_to_one(read, small_batches):
    shares = [batch.progress for batch in read(written(random_table(0, 2000)), label="a").source.batches()]
    assert shares == sorted(shares)
    assert shares[0] < 0.5 and shares[-1] == 1


@pytest.mark.parametrize(("before", "between"), [(3, 2), (3, 40), (5000, 5000)])
@pytest.mark.parametrize("delimiter", [",", ";", ", "])
def test_rows_between_two_stray_quotes_are_announced(read, before, between, delimiter):
    row = "fine,1,no\n"
    text = f't,n,y\n{row * before}"best ever,1,yes\n{row * between}screen is 15",2,no\n{row * 5}'
    notes = read(text.replace(",", delimiter), label="y").notes
    assert f"line {before + 2:,}: a quote opens a cell of {between + 2:,} lines" in notes


@pytest.mark.parametrize(
    "cell",
    [
        "Dear Bo,\nthanks,\nlove,\nyours,\nAl",
        "one, two\n" * 30,
        "Paid 1,000\nor 2,000\nor 3,000\nand\nno\nmore",
    ],
)
def test_text_of_many_lines_is_read_in_silence(read, cell):
    reading = read("text,y\n" + f'"{cell}",no\nfine,yes\n' * 5, label="y")
    assert (len(reading.rows), reading.notes) == (10, "")


@pytest.mark.parametrize("header", [None, True])
@pytest.mark.parametrize("first", ["I would like to know why my order is late", "Where is my order?"])
def test_one_odd_cell_and_a_rare_label_are_data(read, first, header):
    text = f"text,y\n{first},complaint\n" + "ok thanks,no\nall good,yes\n" * 30
    assert len(read(text, label="y", header=header).rows) == 61


def test_header_keeps_a_row_that_only_looks_like_a_second_one(read):
    body = "red,no\nblue,yes\n" * 10
    guessed = read(text := f"a,y\nWhich colour?,Do you agree?\n{body}", label="y")
    assert len(guessed.rows) == 20
    assert "give `header=True` to keep it" in guessed.notes
    assert len(read(text, label="y", header=True).rows) == 21
    assert len(read(f"a,y\nResponse,Response\n{body}", label="y", header=True).rows) == 20


@pytest.mark.parametrize(
    "option", [{"delimiter": 5}, {"delimiter": b","}, {"encoding": 8}, {"header": 0}, {"header": "no"}]
)
def test_an_option_of_the_wrong_type_is_named(read, option):
    with pytest.raises(InputError, match=f"{next(iter(option))} must be"):
        read(CLEAN, **option)
