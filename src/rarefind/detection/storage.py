"""The model file: a line with the version, a line with a checksum, a line of JSON, and then the arrays' bytes.

The encoder and each member say themselves what to store, and check it when it comes back.
"""

import hashlib
import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from rarefind.compute.memory import require_memory
from rarefind.detection.arrays import Arrays, checked, prefixed, under
from rarefind.detection.format1 import as_format_2
from rarefind.detection.held_out import HeldOut
from rarefind.detection.members import MEMBERS
from rarefind.detection.members.forest import Forest
from rarefind.detection.model import Model
from rarefind.detection.novelty import Landmarks
from rarefind.detection.stack import Stack, WeighedMember
from rarefind.detection.survey import Survey
from rarefind.encoding.encoder import Encoder
from rarefind.errors import InputError
from rarefind.files import atomic_writer
from rarefind.learning.labels import as_label
from rarefind.learning.thresholds import RATES, check_threshold

VERSION = 2
FIRST_LINE = re.compile(rb"rarefind model ([1-9]\d{0,5})\r?\n")
LONGEST_HEAD_LINE = 80  # the checksum has 64 digits; a file of another kind is not read to its first line end
LOADING_COPIES = 4  # of the file's size: its bytes, its arrays, and the checks' scratch
NUMBER_TYPES = ("|b1", "<i4", "<i8", "<f4", "<f8")
WHAT_A_MODEL_HOLDS = (
    "A model file holds real data: the column and class names, the values of small categories, and the encoded values "
    "of up to about 2,000 training rows. Many-valued columns, such as card numbers and addresses, and the words of "
    "text are kept as digests, which cannot be read but do confirm a guess. It holds no value of a column set as the "
    "id, as the entity or as ignored. Share it as you would share the table."
)

Description = dict[str, Any]


def save_model(path: str | Path, model: Model, parameters: dict[str, Any]) -> None:
    description, arrays = _taken_apart(model)
    content = _pack({"parameters": parameters} | description, arrays)
    with atomic_writer(path, private=True) as file:
        file.write(f"rarefind model {VERSION}\n{hashlib.sha256(content).hexdigest()}\n".encode())
        file.write(content)


def load_model(path: str | Path) -> tuple[Model, dict[str, Any]]:
    """The model and its estimator's parameters. Nothing in the file is run, and no kernel sees it unchecked."""
    version, content = _read(Path(path).expanduser())
    try:
        description, arrays = _unpack(content)
        if version == 1:
            description, arrays = as_format_2(description, arrays)
        parameters = dict(description["parameters"])
        check_threshold(parameters.get("alert_rate"), parameters.get("threshold"))
        return _put_together(description, arrays), parameters
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise damaged(path, error) from error


def damaged(path: str | Path, error: Exception) -> InputError:
    return InputError(f"{path} is damaged ({error}); copy it again, or train the model again")


def is_model_file(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(FIRST_LINE.fullmatch(file.readline(LONGEST_HEAD_LINE)))


def _read(path: Path) -> tuple[int, bytes]:
    """The format's version, and the content that the checksum vouches for."""
    if not path.is_file():
        raise InputError(f"there is no model file {path}; `rarefind train` writes one")
    with path.open("rb") as file:
        first_line = FIRST_LINE.fullmatch(file.readline(LONGEST_HEAD_LINE))
        if not first_line:
            raise InputError(f"{path} is not a rarefind model; give the file that `rarefind train` or `save` wrote")
        version = int(first_line[1])
        if version > VERSION:
            raise InputError(
                f"{path} is a model of format {version}, and this rarefind reads up to format {VERSION}; "
                "upgrade rarefind"
            )
        require_memory(LOADING_COPIES * path.stat().st_size, f"Loading {path}", "use a larger machine")
        checksum = file.readline(LONGEST_HEAD_LINE).strip()
        content = file.read()
    if checksum != hashlib.sha256(content).hexdigest().encode():
        raise InputError(
            f"{path} was cut short or changed after it was written; copy it again, or train the model again"
        )
    return version, content


def _pack(description: Description, arrays: Arrays) -> bytes:
    arrays = {name: array.astype(array.dtype.newbyteorder("<")) for name, array in arrays.items()}
    listing = [[name, array.dtype.str, array.shape] for name, array in arrays.items()]
    line = json.dumps(description | {"arrays": listing}, default=_as_json)
    return b"".join([line.encode(), b"\n", *(array.tobytes() for array in arrays.values())])


def _as_json(value: Any) -> Any:
    """A parameter may be a NumPy number, a label given as bytes, or any collection of names."""
    if isinstance(value, bytes):
        return as_label(value)
    return value.tolist() if hasattr(value, "tolist") else list(value)


def _unpack(content: bytes) -> tuple[Description, Arrays]:
    offset = content.index(b"\n") + 1
    description = json.loads(content[:offset])
    arrays = {}
    for name, number_type, shape in description["arrays"]:
        if number_type not in NUMBER_TYPES or not all(type(length) is int and length >= 0 for length in shape):
            raise ValueError(f"{name} has an unknown type or shape")
        array = np.frombuffer(content, number_type, math.prod(shape), offset).reshape(shape)
        if not np.isfinite(array).all():
            raise ValueError(f"{name} is not finite")
        arrays[name] = array.astype(array.dtype.newbyteorder("="))
        offset += array.nbytes
    if offset != len(content):
        raise ValueError("the arrays do not fill the file")
    return description, arrays


def _taken_apart(model: Model) -> tuple[Description, Arrays]:
    stack = model.stack
    terms = [term._asdict() | {"member": term.member.name} for term in stack.others]
    description = {
        "encoder": model.encoder.to_dict(),
        "classes": model.classes.tolist(),
        "class_type": "U" if model.classes.dtype.kind == "U" else model.classes.dtype.name,
        "stack": {"forest_weight": stack.forest_weight, "others": terms, "intercept": stack.intercept},
        "best_cut": model.best_cut,
        "n_unlabeled": model.n_unlabeled,
        "usual": model.usual,
        "key_words": model.key_words,
        "warnings": model.warnings,
        "n_tests": len(model.tests),
        "test_notes": model.test_notes,
    }
    arrays = {"cuts": model.cuts, "n_labels": model.n_labels, "usual_row": model.usual_row}
    arrays |= prefixed("landmarks", model.landmarks.to_arrays())
    arrays |= prefixed("held_out", model.held_out._asdict())
    for number, test in enumerate(model.tests):
        arrays |= prefixed(f"test{number}", test._asdict())
    if model.survey:
        arrays |= prefixed("survey", model.survey.to_arrays())
    for member in [stack.forest, *(term.member for term in stack.others)]:
        arrays |= prefixed(member.name, member.to_arrays())
    return description, arrays


def _put_together(description: Description, arrays: Arrays) -> Model:
    encoder = Encoder.from_dict(description["encoder"])
    n_features = len(encoder.features_)
    classes = _stored_classes(description["classes"], np.dtype(description["class_type"]))
    stack = _stored_stack(description["stack"], arrays, n_features)
    if len(classes) != len(stack.is_interest):
        raise ValueError("the classes do not agree")
    tests = (under(f"test{number}", arrays) for number in range(description.get("n_tests", 0)))
    survey = under("survey", arrays)
    return Model(
        encoder=encoder,
        classes=classes,
        stack=stack,
        landmarks=Landmarks.from_arrays(under("landmarks", arrays), n_features),
        held_out=HeldOut.from_arrays(under("held_out", arrays), len(classes)),
        best_cut=_finite(description["best_cut"]),
        cuts=checked(arrays, "cuts", np.float64, len(RATES)),
        n_labels=checked(arrays, "n_labels", np.int64, len(classes)),
        n_unlabeled=int(description["n_unlabeled"]),
        usual={str(name): str(cell) for name, cell in description["usual"].items()},
        key_words=[[int(digest) % 2**32 for digest in digests] for digests in description.get("key_words", [])],
        usual_row=checked(arrays, "usual_row", np.float32, n_features),
        warnings=[str(warning) for warning in description["warnings"]],
        tests=[HeldOut.from_arrays(test, len(classes)) for test in tests],
        test_notes=[str(note) for note in description.get("test_notes", [])],
        survey=Survey.from_arrays(survey) if survey else None,
    )


def _stored_classes(labels: list[Any], class_type: np.dtype) -> np.ndarray:
    if class_type.kind not in "biufUO" or not all(isinstance(label, str | int | float) for label in labels):
        raise ValueError("the classes are of an unknown type")
    return np.array(labels, str if class_type.kind == "U" else class_type)


def _stored_stack(stored: Description, arrays: Arrays, n_features: int) -> Stack:
    kinds = {kind.name: kind for kind in MEMBERS}
    others = []
    for term in stored["others"]:
        name = term["member"]
        if name not in kinds:
            raise ValueError(f"this rarefind has no member {name!r}")
        numbers = {field: _finite(value) for field, value in term.items() if field != "member"}
        others.append(WeighedMember(kinds[name].from_arrays(under(name, arrays), n_features), **numbers))
    return Stack(
        forest=Forest.from_arrays(under(Forest.name, arrays), n_features),
        forest_weight=_finite(stored["forest_weight"]),
        others=others,
        intercept=_finite(stored["intercept"]),
    )


def _finite(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError("a weight or a threshold is not finite")
    return float(value)
