"""The flags that several commands share."""

from typing import Annotated

from typer import Argument, Option

ModelFile = Annotated[str, Argument(metavar="MODEL", help="A model file.")]
Data = Annotated[list[str], Argument(metavar="DATA", help="Files or folders; - is standard input.")]
ModelOut = Annotated[str, Option("-o", "--output", metavar="MODEL", help="The model file to write.")]
RowsOut = Annotated[
    str | None, Option("-o", "--output", metavar="FILE", help="A .csv, .tsv, .jsonl or .parquet to write.")
]
Raw = Annotated[bool, Option("--raw", help="Leave text that a spreadsheet would run as it is.")]
Keep = Annotated[list[str] | None, Option(metavar="COL", help="Copy this column to the output.")]
Label = Annotated[
    str | None, Option(metavar="COL", help="The label column: its name, or its position from 1.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]

Header = Annotated[bool | None, Option("--header/--no-header", help="Whether the first row holds names.")]
Delimiter = Annotated[str | None, Option(metavar="CHAR", help="The character between cells, if not guessed.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The text encoding, if not guessed.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")]

Families = Annotated[
    list[str] | None,
    Option("--family", "--families", metavar="COL=NAME", help="A column's family; NAME alone sets all."),
]
Levels = Annotated[list[str] | None, Option(metavar="COL=A,B,...", help="A column's full set of values.")]
Ngrams = Annotated[int | None, Option(metavar="N", help="The longest run of words in a token. [default: 1]")]
Tokenizer = Annotated[str | None, Option(metavar="jieba", help="Cut Chinese into words with jieba.")]
Tune = Annotated[bool, Option("--tune", help="Tune for accuracy and for probabilities that can be trusted.")]

Alpha = Annotated[float | None, Option(metavar="X", help="Smoothing; 0 is maximum likelihood. [default: 1]")]
PriorAlpha = Annotated[float | None, Option(metavar="X", help="Smoothing of the class prior. [default: 0]")]
Priors = Annotated[str | None, Option(metavar="CLASS=P,...", help="The class priors, or 'uniform'.")]
Ddof = Annotated[float | None, Option(metavar="N", help="Variances divide by n - ddof. [default: 1]")]
Costs = Annotated[str | None, Option(metavar="FILE", help="A CSV with the columns true, predicted, cost.")]

MinCount = Annotated[
    float | None, Option(min=0, metavar="N", help="Drop words counted fewer times than this.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Let the workers of this Dask scheduler read the files.")
]
Jobs = Annotated[int, Option("--n-jobs", metavar="N", help="The number of threads; -1 is all cores.")]
