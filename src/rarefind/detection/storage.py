"""The model file: a line with the version, a line with a checksum, a line of JSON, and then the arrays' bytes."""

import hashlib
import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from rarefind.compute.memory import require_memory
from rarefind.detection.forest import Forest, check_forest
from rarefind.detection.model import Model
from rarefind.detection.novelty import Landmarks
from rarefind.detection.quality import RATES, HeldOut
from rarefind.detection.regressions import Surface
from rarefind.detection.stack import Stack
from rarefind.ellipsoids.scorer import Scorer, check_scorer
from rarefind.encoding.encoder import Encoder
from rarefind.errors import InputError
from rarefind.files import atomic_writer

VERSION = 1
NUMBER_TYPES = ("|b1", "<i4", "<i8", "<f4", "<f8")
STACK_ARRAYS = ("trend", "blend", "floors", "ceilings", "importance", "is_interest")
WHAT_A_MODEL_HOLDS = (
    "A model file holds real data: the column and class names, the values of categories, the common words of text "
    "columns, and the encoded values of up to about 2,000 training rows. It holds no ids and no ignored columns. "
    "Share it as you would share the table."
)


def save_model(path: str | Path, model: Model, parameters: dict[str, Any]) -> None:
    stack = model.stack
    parts: dict[str, Any] = {"forest": stack.forest, "scorer": stack.scorer, "surface": stack.surface}
    parts |= {"landmarks": model.landmarks, "held_out": model.held_out}
    arrays = {f"{name}.{field}": a for name, part in parts.items() if part for field, a in part._asdict().items()}
    arrays |= {name: getattr(stack, name) for name in STACK_ARRAYS}
    arrays |= {name: getattr(model, name) for name in ("cuts", "n_labels", "usual_row")}
    arrays = {name: array.astype(array.dtype.newbyteorder("<")) for name, array in arrays.items()}
    description = {
        "parameters": parameters,
        "encoder": model.encoder.to_dict(),
        "classes": model.classes.tolist(),
        "class_type": "U" if model.classes.dtype.kind == "U" else model.classes.dtype.name,
        **{name: getattr(model, name) for name in ("best_cut", "n_unlabeled", "usual", "warnings")},
        "arrays": [[name, array.dtype.str, array.shape] for name, array in arrays.items()],
    }
    line = json.dumps(description, default=lambda value: value.tolist() if hasattr(value, "tolist") else list(value))
    content = b"".join([line.encode(), b"\n", *(array.tobytes() for array in arrays.values())])
    with atomic_writer(path, private=True) as file:
        file.write(f"rarefind model {VERSION}\n{hashlib.sha256(content).hexdigest()}\n".encode())
        file.write(content)


def load_model(path: str | Path) -> tuple[Model, dict[str, Any]]:
    """The model and its estimator's parameters. Nothing in the file is run, and no kernel sees it unchecked."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"there is no model file {path}; `rarefind train` writes one")
    with path.open("rb") as file:
        if not (start := re.fullmatch(rb"rarefind model ([1-9]\d{0,5})\r?\n", file.readline(32))):
            raise InputError(f"{path} is not a rarefind model; give the file that `rarefind train` or `save` wrote")
        if (version := int(start[1])) > VERSION:
            raise InputError(
                f"{path} is a model of format {version}, and this rarefind reads up to format {VERSION}; "
                "upgrade rarefind"
            )
        require_memory(4 * path.stat().st_size, f"Loading {path}", "use a larger machine")
        checksum, content = file.readline(80).strip(), file.read()
    way_out = "copy it again, or train the model again"
    if checksum != hashlib.sha256(content).hexdigest().encode():
        raise InputError(f"{path} was cut short or changed after it was written; {way_out}")
    try:
        return _unpack(content)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}); {way_out}") from error


def _unpack(content: bytes) -> tuple[Model, dict[str, Any]]:
    offset = content.index(b"\n") + 1
    description, arrays = json.loads(content[:offset]), {}
    for name, number_type, shape in description["arrays"]:
        if number_type not in NUMBER_TYPES or not all(type(length) is int and length >= 0 for length in shape):
            raise ValueError(f"{name} has an unknown type or shape")
        array = np.frombuffer(content, number_type, math.prod(shape), offset).reshape(shape)
        arrays[name], offset = array.astype(array.dtype.newbyteorder("=")), offset + array.nbytes
        if not np.isfinite(array).all():
            raise ValueError(f"{name} is not finite")
    if offset != len(content):
        raise ValueError("the arrays do not fill the file")

    def part(kind: Any, name: str) -> Any:
        return kind(*(arrays[f"{name}.{field}"] for field in kind._fields))

    labels, class_type = description["classes"], np.dtype(description["class_type"])
    if class_type.kind not in "biufUO" or not all(isinstance(label, str | int | float) for label in labels):
        raise ValueError("the classes are of an unknown type")
    present = {name.partition(".")[0] for name in arrays}
    stack = Stack(
        forest=part(Forest, "forest"),
        scorer=part(Scorer, "scorer") if "scorer" in present else None,
        surface=part(Surface, "surface") if "surface" in present else None,
        **{name: arrays[name] for name in STACK_ARRAYS},
    )
    model = Model(
        Encoder.from_dict(description["encoder"]),
        np.array(labels, str if class_type.kind == "U" else class_type),
        stack,
        part(Landmarks, "landmarks"),
        part(HeldOut, "held_out"),
        float(description["best_cut"]),
        arrays["cuts"],
        arrays["n_labels"],
        int(description["n_unlabeled"]),
        {str(name): str(cell) for name, cell in description["usual"].items()},
        arrays["usual_row"],
        [str(warning) for warning in description["warnings"]],
    )
    _check(model, arrays)
    return model, dict(description["parameters"])


def _check(model: Model, arrays: dict[str, np.ndarray]) -> None:
    n_features, n_classes, n_held = len(model.encoder.features_), len(model.classes), len(model.held_out.logits)
    expected = {
        "trend": (np.float32, n_features + 1),
        "blend": (np.float64, 5),
        "floors": (np.float64, 2),
        "ceilings": (np.float64, 2),
        "importance": (np.float32, n_features),
        "is_interest": (np.bool_, n_classes),
        "cuts": (np.float64, len(RATES)),
        "n_labels": (np.int64, n_classes),
        "usual_row": (np.float32, n_features),
        "landmarks.gains": (np.float32, n_features),
        "landmarks.points": (np.float32, max(1, len(model.landmarks.points)), n_features),
        "landmarks.scales": (np.float64, 3),
        "held_out.logits": (np.float64, n_held),
        "held_out.weights": (np.float64, n_held),
        "held_out.codes": (np.int64, n_held, 3),
    }
    if surface := model.stack.surface:
        width, n_bumps = len(surface.features), len(surface.heights)
        expected |= {
            "surface.features": (np.int64, width),
            "surface.projection": (np.float64, width, width),
            "surface.centers": (np.float64, n_bumps, width),
            "surface.heights": (np.float64, n_bumps),
            "surface.slopes": (np.float64, width + 1),
        }
        if np.any((surface.features < 0) | (surface.features >= n_features)):
            raise ValueError("the surface names a feature that does not exist")
    for name, (number_type, *shape) in expected.items():
        if arrays[name].dtype != number_type or list(arrays[name].shape) != shape:
            raise ValueError(f"{name} has the wrong type or shape")
    codes, roles = model.held_out.codes, model.stack.is_interest.view(np.uint8)
    if np.any((codes < 0) | (codes >= n_classes)) or set(roles.tolist()) != {0, 1}:
        raise ValueError("the classes do not agree")
    if not math.isfinite(model.best_cut) or model.landmarks.scales.min() <= 0:
        raise ValueError("a threshold is out of range")
    if max(np.abs(part).max() for part in model.landmarks) > 1e9:  # squared distances must stay finite
        raise ValueError("a landmark is out of range")
    check_forest(model.stack.forest, n_features, n_classes)
    if scorer := model.stack.scorer:
        check_scorer(scorer)
        if scorer.projections.shape[:2] != (1, n_features):
            raise ValueError("the ellipsoids do not fit the features")
