"""Save and open the model file: a zip of a JSON manifest, arrays and a checksum. Opening it runs no code."""

import hashlib
import io
import json
import math
import os
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from tallybayes._access import barriers_of
from tallybayes._atomic import FilePath, replacing
from tallybayes._columns.labels import EVERY_ROW, sorted_classes
from tallybayes._columns.schema import Schema
from tallybayes._columns.veils import renaming
from tallybayes._encoders.encoder import Encoder
from tallybayes._errors import InputError, quoted
from tallybayes._families import FAMILIES, dropins, tuned_evidence, tuned_sum, tuned_tables, tuned_text
from tallybayes._families.base import CALLABLE, Family
from tallybayes._families.gridded import Columnless
from tallybayes._families.meaning import Meaning
from tallybayes._limits import MANIFEST_BYTES, UNPACKED_GROWTH
from tallybayes._model.about import MULTILABEL, About
from tallybayes._model.block import Block, restored_block
from tallybayes._model.memory import Memory
from tallybayes._model.migration import migrate
from tallybayes._model.model import Model
from tallybayes._model.multilabel import check_label_settings
from tallybayes._model.periods import Periods
from tallybayes._model.settings import Settings, storable
from tallybayes._tallies.base import checked
from tallybayes._types import Array, Label, Names

FORMAT, VERSION = "tallybayes", 3
_MANIFEST, _CHECKSUM = "manifest.json", "sha256"
_HASHES = ("memory/contents.npy", "memory/sample.npy", "memory/forgotten.npy")  # These do not shrink.
_FREE_CELLS = 2**22  # Past this, no table may be larger than what the file stores to fill it.
# An unsound value in a model file raises one of these errors, and a broken archive one of the others.
UNSOUND = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)
_DAMAGE = (*UNSOUND, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)

# A model file names each block's family by one of these kinds.
KINDS: dict[str, type[Family[Any]]] = {
    **FAMILIES,
    "meaning": Meaning,
    "tuned-binned": tuned_tables.Binned,
    "tuned-categorical": tuned_tables.TunedCategorical,
    "tuned-date": tuned_tables.TunedDate,
    "tuned-pairs": tuned_tables.Pairs,
    "tuned-sum": tuned_sum.TunedSum,
    "tuned-text": tuned_text.TunedText,
    "tuned-weighted": tuned_tables.Weighted,
    "tuned-offsets": tuned_tables.Offsets,
    "multilabel-text": tuned_evidence.LabelText,
    "multilabel-characters": tuned_evidence.LabelCharacters,
    "multilabel-bag": tuned_evidence.LabelBag,
    "multilabel-columns": tuned_evidence.LabelColumns,
    "multilabel-categorical": tuned_evidence.LabelCategories,
    "multilabel-binned": tuned_evidence.LabelBins,
    "multilabel-weights": tuned_evidence.LabelWeights,
    "scikit-learn-gaussian": dropins.DropInGaussian,
    "scikit-learn-multinomial": dropins.DropInMultinomial,
    "scikit-learn-complement": dropins.DropInComplement,
    "scikit-learn-bernoulli": dropins.DropInBernoulli,
    "scikit-learn-categorical": dropins.DropInCategorical,
}


class _Refusal(InputError):
    """A file cannot be opened, for a reason other than damage."""


def save(model: Model, path: FilePath) -> None:
    """Write a model to a file, wholly or not at all."""
    with model.lock.reading():
        model.check()
        members, barriers = _members(model), model.about.barriers
    members[_CHECKSUM] = checksum(members)
    with replacing(path, barriers) as file, zipfile.ZipFile(file, "w") as archive:
        room = UNPACKED_GROWTH
        for name, content in members.items():
            # Names and letters shrink by half or more. Wide numbers would only be slower to open.
            narrow = name[-4:] != ".npy" or (_array(content).itemsize <= 2 and name not in _HASHES)
            if deflated := narrow and len(content) <= room:
                room -= len(content)
            method = zipfile.ZIP_DEFLATED if deflated else zipfile.ZIP_STORED
            # The members are undated, so that equal models give equal files.
            archive.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)


def checksum(members: Mapping[str, bytes]) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(set(members) - {_CHECKSUM}):
        digest.update(f"{name}\n{len(members[name])}\n".encode())
        digest.update(members[name])
    return digest.hexdigest().encode()


def _members(model: Model) -> dict[str, bytes]:
    classes = [None if label is EVERY_ROW else storable(label) for label in model.classes]
    if not classes and len(model.schema.names) > _FREE_CELLS:
        raise InputError(
            "The model holds no rows, and is too wide to be saved without any. Let it learn some."
        )
    arrays, blocks = {"weights": model.weights}, []
    kinds = {family: kind for kind, family in KINDS.items()}
    for number, block in enumerate(model.blocks):
        options = _set_aside(
            block.family.veiled(block.tally, model.classes).options(), f"{number}/options/", arrays
        )
        tally = _set_aside(block.tally.state(), f"{number}/", arrays)
        kind, columns = kinds[type(block.family)], _listed(block.columns)
        blocks.append({"family": kind, "options": options, "columns": columns, "tally": tally})
    id_labels, memory = model.memory.stored()
    _set_aside(memory, "memory/", arrays)
    rename = renaming(model.labels, model.about.lost)
    # A matrix's columns that have only numbers are known by those.
    label_columns = [rename(each) if isinstance(each, str) else each for each in model.about.label_columns]
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "columns": _listed(model.schema.names),
        "named": model.schema.named,
        "schema": model.schema.stored(),
        "classes": classes,
        "row_count": float(model.row_count),
        "periods": sorted(model.periods.items()),
        "id_labels": [*map(storable, id_labels)],
        "settings": model.settings.renamed(rename).stored(),
        "about": model.about._replace(label_columns=label_columns or ()).stored(),
        "blocks": blocks,
    }
    members = {_MANIFEST: json.dumps(manifest).encode()}
    if len(members[_MANIFEST]) > MANIFEST_BYTES:
        raise InputError(
            f"The model's categories pass the limit of {MANIFEST_BYTES >> 20} MiB. "
            "A column may be an ID or a text: give it the family 'ignore' or 'text'."
        )
    for name, array in arrays.items():
        np.save(buffer := io.BytesIO(), np.ascontiguousarray(array), allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    return members


def _set_aside(values: dict[str, Any], folder: str, arrays: dict[str, Array]) -> dict[str, Any]:
    """Move the arrays among `values` to a folder of `arrays`, and return the rest."""
    arrays |= {folder + key: value for key, value in values.items() if isinstance(value, np.ndarray)}
    return {key: value for key, value in values.items() if not isinstance(value, np.ndarray)}


def _listed(names: Names) -> int | list[Any]:
    return len(names) if isinstance(names, range) else list(names)


def load(path: FilePath, tokenizer: Callable[[str], Any] | None = None, encoder: Any = None) -> Model:
    """Open a model file of any format, or refuse it by name. A model's own functions must be passed in."""
    with open(path, "rb") as file:
        try:
            model = _model(_unpack(file), tokenizer)
        except _Refusal as refusal:
            raise InputError(f"{os.fspath(path)} {refusal}") from None
        except _DAMAGE as error:
            raise InputError(
                f"{os.fspath(path)} is damaged, or is not a tallybayes model ({str(error)[:200]}). "
                "Check the name, restore the file from a copy, or train again."
            ) from None
    model.about = model.about.behind(barriers_of(path))
    _give_encoder(model, encoder, os.fspath(path))
    return model


def _give_encoder(model: Model, given: Any, path: str) -> None:
    """Give a model that has just been opened its encoder as the user now names it, if the user does."""
    if (own := model.about.encoder) is None:
        if given is not None:
            raise InputError(f"{path} was trained without an encoder. Leave `encoder=` out, or train again.")
    elif given is not None:
        model.about = model.about._replace(encoder=(encoder := own.replaced(given)))
        for block in model.blocks:
            if isinstance(block.family, Meaning):
                block.family = replace(block.family, encoder=encoder)
    elif own.source is None:
        raise InputError(
            f"{path} was trained with an encoder of your own, which the file does not hold. "
            "Open it in Python with load(path, encoder=...)."
        )


def _unpack(file: Any) -> dict[str, bytes]:
    with zipfile.ZipFile(file) as archive:
        entries = archive.infolist()
        growth = sum(entry.file_size for entry in entries) - os.fstat(file.fileno()).st_size
        if growth > UNPACKED_GROWTH or archive.getinfo(_MANIFEST).file_size > MANIFEST_BYTES:
            raise _Refusal("unpacks to more than a model file may. Use the file as tallybayes saved it.")
        if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
            raise ValueError("it is compressed in an unknown way")
        # The reads are bounded, since an entry may hold more than it declares.
        return {entry.filename: archive.open(entry).read(entry.file_size + 1) for entry in entries}


def _array(content: bytes) -> Array:
    """Read a .npy file. Unlike numpy.load, this sets no memory aside on the word of a header."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if fortran or dtype.kind not in "fiub":
        raise ValueError("an array is not of plain numbers")
    return np.frombuffer(content, dtype, math.prod(shape), stream.tell()).reshape(shape)


def _names(listed: Any, most: int) -> Names:
    if type(listed) is int and 0 <= listed <= most:
        return range(listed)
    if not all(type(name) in (str, int) for name in listed) or len(set(listed)) < len(listed):
        raise ValueError("its columns are repeated, or are not names")
    return tuple(listed)


def _classes(listed: list[Any], multilabel: bool) -> list[Label]:
    if multilabel and listed:
        if listed[0] is not None:
            raise ValueError("it lacks the counts of all its rows")
        return [EVERY_ROW, *_classes(listed[1:], False)]
    if listed != sorted_classes(set(listed)) or not all(type(k) in (str, int, float, bool) for k in listed):
        raise ValueError("its classes are repeated or out of order")
    return listed


def _read(names: Names, blocks: list[Block]) -> Names:
    if names and len(blocks) == 1 and blocks[0].columns is names:
        return names  # This costs nothing, however wide a sparse matrix is.
    return [column for block in blocks for column in block.columns]


def _with_arrays(manifest: dict[str, Any], members: dict[str, bytes]) -> dict[str, dict[str, Array]]:
    """Put each block's arrays back among its options and its tally, and return all the arrays by folder."""
    folders: defaultdict[str, dict[str, Array]] = defaultdict(dict)
    for name, content in members.items():
        if name.endswith(".npy"):
            folder, _, key = name.removesuffix(".npy").rpartition("/")
            folders[folder][key] = _array(content)
    for number, block in enumerate(manifest["blocks"]):
        block["options"] |= folders[f"{number}/options"]
        block["tally"] |= folders[str(number)]
    return folders


def _model(members: dict[str, bytes], tokenizer: Any) -> Model:
    manifest = json.loads(members[_MANIFEST])
    if manifest["format"] != FORMAT or type(manifest["version"]) is not int or manifest["version"] < 1:
        raise ValueError("its manifest is of another format")
    if manifest["version"] > VERSION:
        raise _Refusal(
            f"was saved by a newer tallybayes, in format {manifest['version']}, and this release "
            f"reads up to format {VERSION}. Upgrade tallybayes."
        )
    if members[_CHECKSUM] != checksum(members):
        raise ValueError("its checksum does not match, so it was altered")
    folders = _with_arrays(manifest, members)
    migrate(manifest, folders[""]["weights"])
    cells = max(_FREE_CELLS, sum(map(len, members.values())))

    about = About.restored(manifest["about"])
    multilabel = about.estimator == MULTILABEL
    classes = _classes(manifest["classes"], multilabel)
    names = _names(manifest["columns"], cells)
    blocks = []
    for stored in manifest["blocks"]:
        columns = _names(stored["columns"], cells)
        if len(columns) * len(classes) > 8 * cells:
            raise ValueError("it has fewer counts than columns")
        family = _family(stored["family"], stored["options"], tokenizer, about.encoder)
        width = 0 if isinstance(family, Columnless) else 1 if family.one_column_per_block else len(columns)
        if len(columns) != width or (family.multilabel and not multilabel):
            raise ValueError("a family does not suit its block")
        own = names if columns == names else columns
        blocks.append(restored_block(family, own, len(classes), stored["tally"]))
        if isinstance(family, tuned_evidence.LabelColumns):
            family.check_words(blocks[-1].tally, own)
    # A label's complement is found by subtraction, which infinite sums would turn into NaN.
    if multilabel and classes and any(block.tally.overflowed() is not None for block in blocks):
        raise ValueError("its sums pass the largest float")
    schema = Schema.restored(names, _read(names, blocks), bool(manifest["named"]), manifest["schema"])
    weights = checked(folders[""], "weights", np.float64, (len(classes),))
    # `Model.check` is left to the next change or save, so that a model which fails it can still be mended.
    settings = Settings.restored(manifest["settings"])
    settings.prior(classes, weights)
    if multilabel:
        check_label_settings(settings)
    memory = Memory.restored(_classes(manifest["id_labels"], False), folders["memory"], multilabel)
    periods = Periods(dict(manifest["periods"]))
    if not all(type(n) is type(rows) is int and rows > 0 and math.isfinite(n) for n, rows in periods.items()):
        raise ValueError("its periods are impossible")
    model = Model(
        schema, blocks, settings, about, classes, weights, manifest.get("row_count"), periods, memory
    )
    if not 0 <= model.row_count < np.inf:
        raise ValueError("its number of rows is impossible")
    return model


def _family(kind: str, options: dict[str, Any], tokenizer: Any, encoder: Encoder | None) -> Family[Any]:
    if kind not in KINDS:
        raise _Refusal(f"uses the family {quoted(kind)}, which is unknown here. Upgrade tallybayes.")
    if options.get("tokenizer") == CALLABLE:
        if not callable(tokenizer):
            raise _Refusal(
                "was trained with a tokenizer of your own, which the file does not hold. "
                "Open it in Python with load(path, tokenizer=...)."
            )
        options["tokenizer"] = tokenizer
    if KINDS[kind] is Meaning:
        if encoder is None or encoder.dimensions != options["dimensions"]:
            raise ValueError("its encoder does not suit its vectors")
        options["encoder"] = encoder
    for field in fields(KINDS[kind]):
        if field.type in (float, float | None) and (number := options.get(field.name)) is not None:
            math.fabs(number)  # This raises unless it is a number that a float can hold.
    return KINDS[kind](**options)
