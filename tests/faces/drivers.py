"""The library, the commands and the server behind one set of methods, with labels as strings."""

import copy
import csv
import io
import json
import re
import warnings
from contextlib import ExitStack, contextmanager, nullcontext
from inspect import signature
from pathlib import Path
from typing import NamedTuple

import pytest

import tallybayes as tb

MODEL = "model.tb"
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
_TAKING_OPTIONS = (tb.read, tb.NaiveBayes, tb.MultiLabelNaiveBayes, tb.NaiveBayes.choose_threshold)
OPTION = re.compile(
    rf"\b(?:{'|'.join(name for each in _TAKING_OPTIONS for name in signature(each).parameters)})="
)


class Refusal(Exception):
    """A face turned the input down as a user's mistake."""


class Reason(NamedTuple):
    column: str
    value: str
    log_odds: float
    label: str | None  # only a tag model names one


class Face:
    """A subclass makes a model, changes it, asks it, and at last leaves it in the file `MODEL`."""

    foreign = None  # the pattern of another face's words, which this one's messages must not hold

    def __init__(self, recipe, request):
        self.recipe, self.request = recipe, request
        self.refusing, self.notes = False, []

    @contextmanager
    def expecting(self, refusal=None, note=None):
        """Check that the block is refused, or makes a note, with a message that matches a pattern."""
        self.refusing, self.notes = refusal is not None, []
        with pytest.raises(Refusal, match=refusal) if refusal else nullcontext() as caught:
            yield
        self.refusing = False
        assert note is None or any(re.search(note, each) for each in self.notes), self.notes
        for message in [*self.notes, str(caught.value) if caught else ""] if self.foreign else ():
            assert not self.foreign.search(message), message

    def close(self):
        pass


def _totals(summary):
    """Return a summary's rows, and those of each class."""
    classes = summary.get("classes") or summary["labels"]
    return summary["rows"], {label: own["rows"] for label, own in classes.items()}


def _spelt(prediction):
    return [*map(str, prediction)] if isinstance(prediction, list) else str(prediction)


class Library(Face):
    foreign = FLAG

    @contextmanager
    def _listening(self):
        with warnings.catch_warnings(record=True, action="always", category=tb.Note) as caught:
            try:
                yield
            except tb.InputError as error:
                raise Refusal(str(error)) from None
            finally:
                self.notes += [str(each.message) for each in caught if each.category is tb.Note]

    def fit(self):
        with self._listening():
            self.model = self.recipe.fit()

    def learn(self, rows):
        with self._listening():
            self.model.partial_fit(*self.recipe.labelled(rows))

    def forget(self, rows):
        with self._listening():
            self.model.forget(*self.recipe.labelled(rows))

    def merge(self, recipe):
        with self._listening():
            self.model = self.model.merge(recipe.fit())

    def configure(self, options):
        with self._listening():
            copy.deepcopy(self.model).set_params(**options).save(MODEL)
        self.model = tb.load(MODEL)

    def predict(self, rows):
        X, classes = self.recipe.table(rows), [*map(str, self.model.classes_)]
        with self._listening():
            return [
                (_spelt(prediction), dict(zip(classes, chances, strict=True)))
                for prediction, chances in zip(
                    self.model.predict(X), self.model.predict_proba(X), strict=True
                )
            ]

    def reasons(self, rows, top, label):
        with self._listening():
            frame = self.model.reasons(self.recipe.table(rows), top=top, label=label)
        found = [[] for _ in rows]
        for each in frame.iter_rows(named=True):
            found[each["row"]].append(Reason(*map(each.get, Reason._fields)))
            assert each["rank"] == len(found[each["row"]])
        return found

    def totals(self):
        return _totals(self.model.summary().to_dict())

    def close(self):
        self.model.save(MODEL)


def _write_csv(path, header, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        cells = (["|".join(cell) if isinstance(cell, list) else cell for cell in row] for row in rows)
        csv.writer(file).writerows([header, *cells])
    return path


def _flags(options):
    """Yield the flags that say what an estimator's options do."""
    for name, value in options.items():
        if name == "costs":
            pairs = [(true, *each) for true, own in value.items() for each in own.items()]
            yield f"--costs={_write_csv('costs.csv', ['true', 'predicted', 'cost'], pairs)}"
        elif name == "tune":
            yield "--tune" if value else "--no-tune"
        elif name == "priors":
            yield "--priors=" + ",".join(f"{label}={share}" for label, share in value.items())
        else:
            flag = {"families": "family", "thresholds": "threshold"}.get(name, name.replace("_", "-"))
            items = [f"{key}={own}" for key, own in value.items()] if isinstance(value, dict) else [value]
            yield from (f"--{flag}={item}" for item in items)


class Commands(Face):
    foreign = OPTION

    def _run(self, *arguments, refusable=True):
        def saved():
            return Path(MODEL).read_bytes() if Path(MODEL).exists() else None

        before, fails = saved(), self.refusing and refusable
        result = self.request.getfixturevalue("cli")(*arguments, fails=fails)
        self.notes += re.findall(r"^note: (.*)", result.err, re.MULTILINE)
        if fails:
            assert saved() == before
            raise Refusal(result.err.split("error: ", 1)[1])
        return result.out

    def _write(self, *arguments):
        self._saved = json.loads(self._run(*arguments, "--json"))

    def _labelled(self, rows):
        return _write_csv("rows.csv", [*self.recipe.families, "label"], rows), "--label=label"

    def _training(self, recipe):
        options = recipe.options | {"families": recipe.families, "tune": recipe.tuned}
        separator = {"label_separator": "|"} if recipe.tags else {}
        return "train", *self._labelled(recipe.rows), *_flags(options | separator)

    def fit(self):
        if self.recipe.drop_in:  # which only the library makes
            self.recipe.fitted.save(MODEL)
            self._write("merge", MODEL, "-o", MODEL)
        else:
            self._write(*self._training(self.recipe), "-o", MODEL)

    def learn(self, rows):
        self._write("update", MODEL, *self._labelled(rows))

    def forget(self, rows):
        self._write("forget", MODEL, *self._labelled(rows))

    def merge(self, recipe):
        self._run(*self._training(recipe), "-o", "shard.tb", refusable=False)
        self._write("merge", MODEL, "shard.tb", "-o", MODEL)

    def _predicted(self, rows, *flags):
        columns = [*self.recipe.families]
        path = _write_csv("asked.csv", columns, [row[: len(columns)] for row in rows])
        return csv.DictReader(io.StringIO(self._run("predict", MODEL, path, *flags)))

    def predict(self, rows):
        if not self.recipe.tags:
            return [
                (each.pop("prediction"), {name[2:]: float(cell) for name, cell in each.items()})
                for each in self._predicted(rows)
            ]
        ranks = range(1, len(self._saved["classes"]) + 1)
        return [
            (
                [*filter(None, each["prediction"].split("|"))],
                {each[f"class_{rank}"]: float(each[f"p_{rank}"]) for rank in ranks},
            )
            for each in self._predicted(rows, f"--top={len(ranks)}")
        ]

    def reasons(self, rows, top, label):
        return [
            [
                Reason(
                    *each[f"reason_{n}"].split(" = "), float(each[f"log_odds_{n}"]), each.get(f"label_{n}")
                )
                for n in range(1, top + 2)
                if each.get(f"reason_{n}")
            ]
            for each in self._predicted(rows, f"--reasons={top}", *[f"--for={label}"] * bool(label))
        ]

    def totals(self):
        return self._saved["rows"], self._saved["classes"]


class Server(Face):
    """It makes no model, so it serves the library's."""

    def fit(self):
        self.recipe.fitted.save(MODEL)
        start, self._running = self.request.getfixturevalue("client"), ExitStack()
        self.request.addfinalizer(self.close)
        self._client = self._running.enter_context(start(MODEL, learn=True))

    def _post(self, route, rows, **fields):
        response = self._client.post(route, json={"rows": self.recipe.records(rows), **fields})
        answer = response.json()
        self.notes += answer.get("notes", [])
        if response.status_code == 422:
            place = re.search(r"row (\d+), column '(\w+)'", answer["error"])
            assert not place or (answer["row"], answer["column"]) == (int(place[1]), place[2])
            raise Refusal(answer["error"])
        assert response.status_code == 200, answer
        return answer

    def learn(self, rows):
        assert self._post("/learn", rows, labels=[row[-1] for row in rows])["rows"] == self.totals()[0]

    def forget(self, rows):
        assert self._post("/forget", rows, labels=[row[-1] for row in rows])["rows"] == self.totals()[0]

    def predict(self, rows):
        answers = self._post("/predict", rows)["predictions"]
        return [(_spelt(each["prediction"]), each["probabilities"]) for each in answers]

    def reasons(self, rows, top, label):
        answers = self._post("/predict", rows, reasons=top, **{"for": label})["predictions"]
        return [[Reason(*map(each.get, Reason._fields)) for each in own["reasons"]] for own in answers]

    def totals(self):
        return _totals(self._client.get("/model").json())

    def close(self):
        self._running.close()


FACES = {"library": Library, "commands": Commands, "server": Server}
