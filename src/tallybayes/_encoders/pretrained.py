"""Find a sentence-transformers model on this machine, and run it as data: no code of its own is run."""

import hashlib
import json
import logging
import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from tallybayes._errors import EncoderError, note, quoted, require

_HUB_NAME = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)
_COMMIT, _DIGEST = re.compile(r"[0-9a-f]{40}"), re.compile(r"[0-9a-f]{64}")
_FILES = ("*.json", "*.safetensors", "*.txt", "*.model")  # None of these holds code or a pickle.
_MODULES = re.compile(
    r"sentence_transformers(\.[a-z][a-z_]*)+\.(Transformer|StaticEmbedding|Pooling|Dense|LayerNorm|Normalize)"
)
_LOADING = {
    "use_safetensors": True,
    "attn_implementation": None,  # A model's own choice may be a kernel, which is code on the hub.
    "allow_all_kernels": False,
    "dtype": "float32",  # With fewer digits, a text's vector would vary too much with its batch.
}
_OTHERWISE = "Choose another or, in Python, load it yourself and pass it as `encoder=`."
_MOST_TOKENS, _TOKEN_LETTERS = 512, 16  # No more of a text is read, and few tokens are longer.


class Pretrained(NamedTuple):
    """Names a model on the hub with its commit, or a folder with the digest of its files."""

    name: str
    revision: str

    @classmethod
    def named(cls, name: str, download: bool) -> "Pretrained":
        """Return the model that a user names. If `download`, one that this machine lacks is fetched."""
        if os.path.isdir(folder := os.path.abspath(os.path.expanduser(name))) and name:
            return cls(folder, _digest(Path(folder)))
        whole = name if "/" in name else f"sentence-transformers/{name}"
        if not _HUB_NAME.fullmatch(whole):
            raise EncoderError(
                f"`encoder=` is {quoted(name, 200)}, which is neither a folder nor the name of a model, "
                "such as sentence-transformers/all-MiniLM-L6-v2."
            )
        if snapshot := _any_cached(whole):
            return cls(whole, snapshot.name)
        if not download:
            raise EncoderError(f"The encoder {whole} is not on this machine. {_how_to_fetch(whole, 'main')}")
        return cls(whole, _downloaded(whole).name)

    def checked(self) -> "Pretrained":
        """Raise ValueError unless the name and the revision are well formed, as a file's may not be."""
        on_hub = _HUB_NAME.fullmatch(self.name) and _COMMIT.fullmatch(self.revision)
        if not (on_hub or (self.is_folder and self.name.isprintable())):
            raise ValueError("the name or the revision of its encoder is impossible")
        return self

    @property
    def is_folder(self) -> bool:
        return bool(_DIGEST.fullmatch(self.revision))

    def __str__(self) -> str:
        return f"{self.name} at revision {self.revision[:12]}"

    def folder(self) -> Path:
        """Return where this very revision lies, or say how to get it. Nothing is downloaded."""
        if not self.is_folder:
            if snapshot := _cached(*self):
                return snapshot
            raise EncoderError(f"The model's encoder, {self}, is not on this machine. {_how_to_fetch(*self)}")
        found = os.path.isabs(self.name) and os.path.isdir(self.name)
        if found and _digest(Path(self.name)) == self.revision:
            return Path(self.name)
        raise EncoderError(
            f"The folder of the model's encoder, {self.name}, {'has changed' if found else 'is absent'}. "
            "Put it back as it was, or train again. If it has moved, open the model in Python with "
            "load(path, encoder=folder), and save it."
        )


def _how_to_fetch(name: str, revision: str) -> str:
    files = " ".join(f'--include "{each}"' for each in _FILES)
    return f"Fetch it with: hf download {name} --revision {revision} {files}"


def _any_cached(name: str) -> Path | None:
    """Return the folder of `main`, or else of the latest revision that was fetched by its commit."""
    require("huggingface_hub", "encoder", EncoderError)
    from huggingface_hub.constants import HF_HUB_CACHE

    snapshots = Path(HF_HUB_CACHE, "models--" + name.replace("/", "--"), "snapshots").glob("*")
    commits = [each.name for each in sorted(snapshots, key=os.path.getmtime, reverse=True)]
    return next(filter(None, (_cached(name, revision) for revision in ["main", *commits])), None)


def _cached(name: str, revision: str) -> Path | None:
    """Return the folder in the hub's cache that holds a revision."""
    hub = require("huggingface_hub", "encoder", EncoderError)
    try:
        folder = hub.snapshot_download(name, revision=revision, allow_patterns=_FILES, local_files_only=True)
    except (OSError, ValueError):
        return None
    return Path(folder) if _has_weights(folder) else None


def _has_weights(folder: str) -> bool:
    return any(Path(folder).rglob("*.safetensors"))


def _downloaded(name: str) -> Path:
    with _quietly():
        import huggingface_hub as hub

        try:
            hub.hf_hub_download(name, "modules.json")  # Another kind of model may be very large.
            note(f"Downloading the encoder {name}, which later runs will find on this machine.")
            folder = hub.snapshot_download(name, allow_patterns=[*_FILES])
        except Exception as error:  # The hub's client passes on the errors of its own dependencies.
            raise EncoderError(
                f"The encoder {name} is no folder here, and cannot be downloaded. Check that it names a "
                f"sentence-transformers model, and that the hub can be reached: {_gist(error)}."
            ) from None
    if not _has_weights(folder):
        raise EncoderError(f"The encoder {name} has no weights in safetensors. {_OTHERWISE}")
    return Path(folder)


def _gist(error: Exception) -> str:
    """Return the first sentence of a library's error. The others advise what our user cannot do."""
    return " ".join(str(error).split()).partition(". ")[0].rstrip(".")[:200] or type(error).__name__


def _digest(folder: Path) -> str:
    """Return a digest of the files that a model is loaded from."""
    if not (folder / "modules.json").is_file():
        raise EncoderError(
            f"The folder {folder} has no modules.json, so it holds no encoder. Give `encoder=` a folder "
            "that sentence-transformers has saved."
        )
    digest = hashlib.sha256()
    paths = (path for depth in ("", "*/") for each in _FILES for path in folder.glob(depth + each))
    for name in sorted(path.relative_to(folder).as_posix() for path in paths if path.is_file()):
        if not any(part.startswith(".") for part in name.split("/")):
            with open(folder / name, "rb") as file:
                digest.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


@contextmanager
def _quietly() -> Iterator[None]:
    """Import the libraries, and keep their warnings, logs and bars from the user while the block runs."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            require("sentence_transformers", "encoder", EncoderError)
            from transformers.utils import logging as bars

        shown = bars.is_progress_bar_enabled()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="(?!tallybayes)")
            bars.disable_progress_bar()
            try:
                yield
            finally:
                if shown:
                    bars.enable_progress_bar()
    finally:
        logging.disable(level)


def _check_modules(folder: Path) -> None:
    """Refuse a model whose loading would import what it names, or read a pickle."""
    for module in json.loads((folder / "modules.json").read_bytes()):
        if not _MODULES.fullmatch(module["type"]):
            raise ValueError(f"it needs the code of {quoted(module['type'])}")
        own = folder / module["path"]
        if any(own.glob("pytorch_model*.bin")) and not any(own.glob("model*.safetensors")):
            raise ValueError("its weights are a pickle, and not safetensors")


@lru_cache(maxsize=2)
def loaded(pretrained: Pretrained) -> Callable[[list[str]], Any]:
    """Return the function that encodes a list of texts with a model."""
    folder = pretrained.folder()
    with _quietly():
        from sentence_transformers import SentenceTransformer

        try:
            _check_modules(folder)
            model = SentenceTransformer(
                str(folder), local_files_only=True, trust_remote_code=False, model_kwargs=dict(_LOADING)
            )
            if {"image", "audio", "video"}.intersection(model.modalities):
                raise ValueError("it would open the addresses in texts, to read them as pictures or sound")
        except Exception as error:  # A damaged file raises whatever its reader does.
            fetch = "" if pretrained.is_folder else f" Is it incomplete? {_how_to_fetch(*pretrained)}"
            problem = f"Cannot load the encoder {pretrained.name}: {_gist(error)}."
            raise EncoderError(f"{problem} {_OTHERWISE}{fetch}") from None
    if model.transformers_model is not None:
        model.max_seq_length = min(model.max_seq_length or _MOST_TOKENS, _MOST_TOKENS)
    letters = _TOKEN_LETTERS * min(model.max_seq_length or _MOST_TOKENS, _MOST_TOKENS)

    def encode(texts: list[str]) -> Any:
        starts = [text.strip()[:letters].encode(errors="replace").decode() for text in texts]
        return model.encode(starts, show_progress_bar=False)

    return encode
