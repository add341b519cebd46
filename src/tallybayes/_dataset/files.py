"""Read files as a dataset."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from tallybayes._columns.cells import folded
from tallybayes._columns.schema import Schema, by_column, find_column, match_names
from tallybayes._dataset.base import Dataset, FileArguments
from tallybayes._dataset.binding import Binding, matched_columns
from tallybayes._dataset.rows import Rows, check_separator
from tallybayes._dataset.stretches import FilePartition, Stretch, on_frames
from tallybayes._errors import InputError, listing, note, quoted, suggestion
from tallybayes._files import Hints, Source, expand_paths, open_source
from tallybayes._files.documents import class_named_after
from tallybayes._files.header import USUAL_LABEL, by_name_or_position
from tallybayes._mail.columns import MAIL_COLUMNS, MESSAGE, MESSAGE_ID
from tallybayes._model.about import About
from tallybayes._model.model import Model
from tallybayes._tallies.moments import Moments
from tallybayes._threads import check_polars
from tallybayes._types import Names, Result

if TYPE_CHECKING:  # Predicting has no need to import planning.
    from tallybayes._model.planning import CountingOptions


class FileDataset(Dataset):
    """Reads files. The first `bind` opens them, since a model's columns help to find their headers."""

    _keeps_all = False
    _followed: Sequence[Model] = ()

    def __init__(self, files: FileArguments, several_labels: bool | None = None) -> None:
        """Find the files. By default a model, a file or a separator says whether rows have several labels."""
        super().__init__()
        check_polars()
        self._files, self._several_labels = files, several_labels
        self._sources: list[Source] = []
        self._whole: list[Stretch] = []  # Once the dataset is bound, this holds each source whole.
        self._paths = expand_paths(list(files.paths))
        self.name = ", ".join("standard input" if path == "-" else path for path in files.paths[:3])
        if self._paths.count("-") > 1:
            raise InputError("Standard input can be read only once. Give - once.")
        if files.label is not None and files.class_name is not None:
            raise InputError("The rows have a label column or one class, not both. Give one of the two.")
        if files.scheduler is not None:
            from tallybayes._dataset.cluster import DaskRunner

            _check_reachable(self._paths)
            self._runner = DaskRunner(files.scheduler)

    def split(self, groups: Any, time: Any) -> Self:
        super().split(groups, time)
        if not (self._split is None or isinstance(self._split, str)):
            raise InputError(
                f"The rows are in files, so give the name of the column that holds the {self.split_by}."
            )
        return self

    def identified(self, ids: Any) -> Self:
        if ids is not None:
            raise InputError(
                "The rows are in files, so name the column of their IDs there, as in read(id=...)."
            )
        return self

    def following(self, *models: Model) -> Self:
        self._followed = models
        return self

    @property
    def _guide(self) -> Model | None:
        return self._followed[0] if self._followed else None

    def unfollowed(self) -> list[str]:
        """List the first file's columns that none of the followed models has, once the dataset is bound."""
        source, schemas = self._sources[0], [model.schema for model in self._followed]
        if not (schemas and source.has_header and all(each.named and not each.bag for each in schemas)):
            return []
        columns = self._features(source, True)
        known = {own for each in schemas for own in match_names(each.names, columns).values()}
        known |= {*MAIL_COLUMNS} if any(each.reads_mail for each in schemas) else set()
        return [name for name in columns if name not in known] if known else []

    @property
    def has_ids(self) -> bool:
        return any(each.binding.id or each.binding.message for each in self._whole)

    @property
    def all_have_ids(self) -> bool:
        return all(each.binding.id or each.binding.message for each in self._whole)

    @property
    def id_column(self) -> str | None:
        return self._whole[0].binding.id

    def keeping_all(self) -> Self:
        """Make `bind` keep every column that any of the files has."""
        self._keeps_all = True
        return self

    @property
    def columns(self) -> list[Any]:
        """Return the names of the columns, once the dataset is bound."""
        return list(self._whole[0].binding.columns)

    def bind(
        self, model: Model | None, *, labelled: bool = True, keep: Sequence[str] = (), scored: bool = True
    ) -> Self:
        guide = model or self._guide
        if not self._sources:
            self._sources = self._open(guide, labelled)
        bound = super().bind(model, scored=scored)
        schema = model.schema if model else self._own_schema()
        kept = _all_columns(self._sources) if self._keeps_all else [_find(self._sources[0], k) for k in keep]
        blocks = [block for block in (model.blocks if model else ()) if not isinstance(block.tally, Moments)]
        spelled = {*schema.verbatim, *(name for block in blocks for name in block.columns)}
        bound._whole = []
        for source in self._sources:
            binding = self._binding(source, schema, guide, labelled, kept)
            bound._whole.append(Stretch(source.name, binding, partial(source.batches, model is not None)))
            numbers = {own for name, own in binding.columns.items() if not (name in spelled or schema.bag)}
            roles = {*binding.kept.values(), binding.split, binding.id}
            source.expect_numbers(numbers - roles if model else ())
        return bound

    def _open(self, model: Model | None, labelled: bool) -> list[Source]:
        """Open the files. Files of lines are classes, unless their lines start with the same labels."""
        sources = self._runner.gather([self._opener(path, model, labelled) for path in self._paths], list)
        words = [source.first_words for source in sources if source.first_words is not None]
        again = [at for at, each in enumerate(sources) if each.first_words is not None and each.label]
        if len(words) > 1 and again and 2 * len(words[0].intersection(*words)) <= len(words[0].union(*words)):
            openers = [self._opener(self._paths[at], model, labelled, one_class=True) for at in again]
            for at, source in zip(again, self._runner.gather(openers, list), strict=True):
                sources[at] = source
        return sources

    def _opener(
        self, path: str, model: Model | None, labelled: bool, one_class: bool | None = False
    ) -> Callable[[], Source]:
        files, label = self._files, self._files.label
        unnamed = labelled and label is None and files.class_name is None
        if model is not None and unnamed:
            position = model.about.label_position if files.header is False else None
            label = model.about.label if position is None else str(position + 1)
        if not one_class and files.label is None and (labelled or model is None):
            named = model is not None and class_named_after(path) in map(str, model.labels)
            one_class = True if named or files.class_name is not None else None
        names, used = ((), ()) if model is None else (model.schema.names, model.schema.used)
        hints = Hints(
            files.header,
            files.delimiter,
            files.encoding,
            files.sheet,
            label,
            expected=(MESSAGE,) if model and model.schema.uses_message else tuple(map(str, used)),
            mail=model is not None and model.schema.reads_mail,
            usual_label=unnamed and not any(folded(str(name)) == USUAL_LABEL for name in names),
            one_class=one_class,
        )
        if files.scheduler is None:
            return partial(open_source, path, hints)
        return partial(open_source, os.path.realpath(path), hints, path)  # Workers run in other folders.

    def _features(self, source: Source, labelled: bool, used: Names = ()) -> list[str]:
        """List the columns that are evidence. One of weights or groups is not, unless a model `used` it."""
        roles = [self._files.weight, self._split if self.split_by == "group" else None]
        taken = {_find(source, name) for name in roles if name is not None}
        if taken and source.has_header:
            taken -= set(match_names(used, source.columns).values())
        if labelled or self._files.label is not None:
            taken.add(source.label or "")
        return [name for name in source.columns if name not in taken]

    def _own_schema(self) -> Schema:
        """Return a schema of the first file's columns."""
        first, *others = self._sources
        self._class_name(first, self._guide)
        unfollowed = self.unfollowed()
        if not (columns := tuple(name for name in self._features(first, True) if name not in unfollowed)):
            raise InputError(f"{first.name} has no column besides the label. If it has, give `delimiter=`.")
        schema = Schema(columns, columns, True)
        for source in others:
            if (own := self._features(source, True)) != list(columns):
                matched = set(matched_columns(source, own, schema, None).values())
                if extra := [name for name in own if name not in matched]:
                    note(f"{source.name}: left out {listing(extra)}, which {first.name} does not have.")
        return schema

    def _binding(
        self, source: Source, schema: Schema, model: Model | None, labelled: bool, kept: list[str]
    ) -> Binding:
        files, position = self._files, model.about.label_position if model else None
        class_name = self._class_name(source, model) if labelled else None
        id, features = self._id_column(source, model), self._features(source, labelled, schema.used)
        if id is not None and not match_names([id], schema.names):  # The model has never met this column.
            features = [name for name in features if name != id]
        binding = Binding(
            matched_columns(source, features, schema, position),
            self._kept_columns(source, kept),
            source.decimal_mark,
            kept_as_text=len(self._sources) > 1,
        )
        if not labelled:
            return binding
        several = self._several_labels if model is None else model.multilabel
        if several is None:
            several = files.label_separator is not None or any(each.several_labels for each in self._sources)
        check_separator(files.label_separator, several)
        return replace(
            binding,
            label=source.label if class_name is None else None,
            class_name=class_name,
            several_labels=several,
            label_separator=files.label_separator or (model.about.separator if model else None),
            label_repeats=bool(source.label_repeats),
            weight=source.weight if files.weight is None else _find(source, files.weight),
            split=self._split and _find(source, self._split),
            id=id,
            message=source.columns[0] if MESSAGE_ID in source.extras else None,
        )

    def _id_column(self, source: Source, model: Model | None) -> str | None:
        """Return the column of IDs that the user named, or else the model's own if the source has it."""
        if self._files.id is not None:
            name = by_name_or_position(self._files.id, source.columns) or _find(source, self._files.id)
            if name == source.label:
                raise InputError(
                    f"{quoted(name)} is the label column, so it cannot hold the IDs. Name another."
                )
            return name
        usual = model and model.about.id
        found = match_names([usual], _offered(source)).get(usual) if usual else None
        return None if found is None or found == source.label else str(found)

    def _kept_columns(self, source: Source, kept: list[str]) -> dict[str, Any]:
        """Return the source's name for each kept column. Where all are kept, it may lack some."""
        if self._keeps_all:
            return dict.fromkeys(kept) | {
                str(k): own for k, own in match_names(kept, _offered(source)).items()
            }
        return {name: _find(source, name) for name in kept}

    def _class_name(self, source: Source, model: Model | None) -> str | None:
        """Return the class of all the source's rows, or None if it has a label column."""
        if self._files.class_name is not None:
            if not self._files.class_name.strip():
                raise InputError("The name of the class is empty. Give it a name.")
            return self._files.class_name
        if source.label is None and source.class_name is None:
            raise InputError(
                "Name the label column with `label=`, or the class of all the rows with `class_name=`. "
                f"{source.name} has {listing(source.columns)}."
            )
        classes = model.labels if model else []
        if source.label is None and classes and source.class_name not in [*map(str, classes)]:
            raise InputError(
                f"{source.name} is named after no class of the model. Say which class its rows have, with "
                f"`class_name=`. {suggestion(source.class_name, classes)}"
            )
        return source.class_name if source.label is None else None

    def declared(self, options: "CountingOptions") -> "CountingOptions":
        source, columns = self._sources[0], self.columns
        evidence = [name for name in columns if name != self.id_column]
        families = dict.fromkeys(evidence, options.families) if isinstance(options.families, str) else {}
        families |= by_column(options.families, columns, "to give a family to")
        levels = by_column(options.levels, columns, "to give levels to")
        categories = [name for name in evidence if families.get(name, "categorical") == "categorical"]
        levels = {name: source.levels[name] for name in categories if name in source.levels} | levels
        free = [name for name in evidence if name in source.families and name not in levels]
        return replace(
            options, families={name: source.families[name] for name in free} | families, levels=levels
        )

    def about(self) -> About:
        source, label = self._sources[0], self._whole[0].binding.label
        position = None if label is None else source.columns.index(label)
        return super().about()._replace(label=label, label_position=position, weight=self._files.weight)

    def on_sample(self, work: Callable[[Rows], Result], most: Callable[[int], int]) -> Result:
        rows = most(len(self.columns))
        share = rows if len(self._sources) == 1 else max(100, rows // len(self._sources))
        jobs = [partial(source.sample, share) for source in self._sources]
        return self._runner.gather(jobs, partial(on_frames, work, self.name, self._whole))

    def _partitions(self) -> Sequence[Any]:
        if self._files.scheduler is None:
            return [FilePartition(self._whole)]
        coded = self._pass.schema is not None
        cut = self._runner.gather([partial(source.partitions, coded) for source in self._sources], list)
        return [
            FilePartition([whole._replace(batches=batches)], first=not number)
            for whole, own in zip(self._whole, cut, strict=True)
            for number, batches in enumerate(own)
        ]

    def to_polars(self) -> pl.DataFrame:
        frames = []
        for source in self._open(None, False):
            with closing(source):
                batches = [batch.frame for batch in source.batches()] or [source.sample(1)]
            name = self._files.class_name or source.class_name
            frames += batches if name is None else [each.with_columns(label=pl.lit(name)) for each in batches]
        return pl.concat(frames, how="diagonal_relaxed")


def _offered(source: Source) -> tuple[str, ...]:
    return (*source.columns, *source.extras)


def _all_columns(sources: list[Source]) -> list[str]:
    """List the sources' columns, each as it is spelled where it first appears."""
    names: list[str] = []
    for own in dict.fromkeys(map(_offered, sources)):
        known = set(match_names(names, own).values())
        names += [name for name in own if name not in known]
    return names


def _find(source: Source, name: str) -> str:
    return str(find_column(name, _offered(source), f"in {source.name}"))


def _check_reachable(paths: Sequence[str]) -> None:
    for path in paths:
        if path == "-" or (os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))):
            raise InputError(
                f"Workers cannot read {'standard input' if path == '-' else path}. "
                "Save the rows in a file that they can all reach, or leave out `scheduler=`."
            )
