"""A sentence encoder in ONNX, from a folder or from Hugging Face.

A text's vector is the mean of its tokens' last states (Reimers and Gurevych, 2019), at length 1. Each text goes through
the network alone. A quantised network picks its scales from all that it is given at once, so in a batch a text's
vector would depend on the other texts.
"""

import hashlib
import math
import os
import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from types import ModuleType

import numpy as np

from rarefind.compute.progress import task
from rarefind.errors import InputError, option
from rarefind.extras import require

Embed = bool | str | os.PathLike[str] | None

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
TOKENIZER_FILE = "tokenizer.json"
NETWORK_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")  # by preference
WINDOW = 250  # tokens; with the special ones, within the 256 at which sentence-transformers cuts the default model
MOST_WINDOWS = 32  # of one text, some ten pages; those of a longer text are picked evenly, so it takes about a second
OPEN_MODELS = 4  # stay in memory
ONLY_FATAL = 4  # onnxruntime's log level; its errors reach us as exceptions as well

_opening = threading.Lock()


def model_name(embed: Embed) -> str | None:
    """The name or the absolute folder that the option `embed` stands for."""
    if embed is None or isinstance(embed, bool | np.bool_):
        return DEFAULT_MODEL if embed else None
    if not isinstance(embed, str | os.PathLike) or not os.fspath(embed):
        raise InputError(f"embed must be True, a text model's name or a folder, not {embed!r}")
    path = Path(embed).expanduser()
    if isinstance(embed, os.PathLike) or path.exists() or embed.startswith((".", "~")):
        return str(path.resolve())
    return embed


def embed_option(embed: bool | str) -> str:
    """The option as the user would type it. The command has a flag of its own for a model's name."""
    is_flag = option("embed").startswith("--")
    return option("embed_model" if is_flag and isinstance(embed, str) else "embed", embed)


class TextModel:
    """`files` has the SHA-256 of the tokenizer's file and of the network's. `revision` is empty for a folder."""

    def __init__(self, name: str, folder: Path, network: str, revision: str) -> None:
        onnxruntime = _library("onnxruntime")
        tokenizers = _library("tokenizers")
        self.name = name
        self.revision = revision
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the threads take a text each
        options.log_severity_level = ONLY_FATAL
        try:
            self.files = {file: _sha256(folder / file) for file in (TOKENIZER_FILE, network)}
            self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER_FILE)).compile()
            self._session = onnxruntime.InferenceSession(str(folder / network), options, ["CPUExecutionProvider"])
            self._input_names = [each.name for each in self._session.get_inputs()]
            self._output_name = self._session.get_outputs()[0].name
            self._opening_tokens, self._closing_tokens = self._special_tokens()
            self.width = len(self._mean_state(self._tokens("a")))
        except Exception as error:  # neither library's errors have a base class of their own
            raise InputError(
                f"the text model {name} is damaged or is no sentence encoder ({_first_line(error)}); "
                f"{_how_to_replace(folder, revision)}"
            ) from error

    def vector(self, text: str) -> np.ndarray:
        """A long text is split into even windows, whose means are averaged."""
        tokens = self._tokens(text)
        windows = np.array_split(tokens, max(1, math.ceil(len(tokens) / WINDOW)))
        if len(windows) > MOST_WINDOWS:
            windows = [windows[j] for j in np.linspace(0, len(windows) - 1, MOST_WINDOWS).astype(int)]
        try:
            total = np.sum([self._mean_state(window) for window in windows], axis=0)
        except Exception as error:
            raise InputError(
                f"the text model {self.name} failed on a text ({_first_line(error)}); choose another model"
            ) from error
        length = np.linalg.norm(total)
        if not 0 < length < math.inf:
            raise InputError(f"the text model {self.name} gave a text no usable vector; choose another model")
        return total / length

    def _tokens(self, text: str, *, add_special_tokens: bool = False) -> np.ndarray:
        encoding = self._tokenizer.encode(
            text, add_special_tokens=add_special_tokens, encode_special_tokens=True, padding=None, truncation=None
        )
        return np.array(encoding.ids, np.int64)

    def _special_tokens(self) -> tuple[np.ndarray, np.ndarray]:
        """What the tokenizer puts before and after a text, such as [CLS] and [SEP]."""
        bare = self._tokens("a")
        whole = self._tokens("a", add_special_tokens=True)
        start = whole.tolist().index(bare[0])
        return whole[:start], whole[start + len(bare) :]

    def _mean_state(self, tokens: np.ndarray) -> np.ndarray:
        ids = np.concatenate([self._opening_tokens, tokens, self._closing_tokens])[None]
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        [states] = self._session.run([self._output_name], {name: inputs[name] for name in self._input_names})
        return states.reshape(-1, states.shape[-1]).mean(axis=0, dtype=np.float32)  # a network may have pooled them


def open_model(name: str) -> TextModel:
    """The model of this name or in this folder. One that is not on this machine is downloaded."""
    return _open(name, NETWORK_FILES, revision="")


def reopen_model(name: str, revision: str, files: dict[str, str], width: int) -> TextModel:
    """The very model that a column was fitted with."""
    model = _open(name, [file for file in files if file != TOKENIZER_FILE], revision)
    if model.files != files or model.width != width:
        raise InputError(
            f"the text model {name} has changed since the detector was trained with it; "
            "restore its files, or train the detector again"
        )
    return model


def _open(name: str, networks: Sequence[str], revision: str) -> TextModel:
    with _opening:
        if Path(name).is_absolute():
            folder = Path(name)
            network = next((file for file in networks if (folder / file).is_file()), None)
            if network is None or not (folder / TOKENIZER_FILE).is_file():
                raise InputError(
                    f"there is no text model in {folder}; put its {TOKENIZER_FILE} and {networks[-1]} there"
                )
        else:
            folder, network = _from_hub(name, networks, revision)
            revision = folder.name
        states = [(folder / file).stat() for file in (TOKENIZER_FILE, network)]
        return _loaded(name, folder, network, revision, tuple((state.st_size, state.st_mtime_ns) for state in states))


@lru_cache(maxsize=OPEN_MODELS)
def _loaded(name: str, folder: Path, network: str, revision: str, stamps: tuple[tuple[int, int], ...]) -> TextModel:
    """`stamps` has a file that was replaced loaded again."""
    return TextModel(name, folder, network, revision)


def _from_hub(name: str, networks: Sequence[str], revision: str) -> tuple[Path, str]:
    """The model's folder in Hugging Face's cache, and its network's file. A copy that is there needs no connection."""
    hub = _library("huggingface_hub")
    _library("onnxruntime")  # without these two, a download would be in vain
    _library("tokenizers")

    def fetch(file: str, revision: str, *, is_local: bool) -> Path | None:
        try:
            return Path(hub.hf_hub_download(name, file, revision=revision or None, local_files_only=is_local))
        except (OSError, ValueError, hub.errors.HTTPError):
            return None

    def find(*, is_local: bool) -> tuple[Path, str] | None:
        tokenizer = fetch(TOKENIZER_FILE, revision, is_local=is_local)
        if tokenizer is None:
            return None
        folder = tokenizer.parent
        return next(((folder, file) for file in networks if fetch(file, folder.name, is_local=is_local)), None)

    found = find(is_local=True)
    if found is None:
        with task(f"Downloading {name}"):
            found = find(is_local=False)
    if found is None:
        raise InputError(
            f"cannot download {TOKENIZER_FILE} and an ONNX file of the text model {name} from Hugging Face; "
            f"check the name and the connection, or put the two in a folder and pass {embed_option('FOLDER')}"
        )
    return found


def _library(name: str) -> ModuleType:
    return require(name, extra="text", purpose="embedding text")


def _how_to_replace(folder: Path, revision: str) -> str:
    if revision:  # Hugging Face keeps a model in models--OWNER--NAME/snapshots/REVISION
        return f"delete {folder.parents[1]} to have it downloaded again, or choose another"
    return "copy its files again, or choose another"


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
