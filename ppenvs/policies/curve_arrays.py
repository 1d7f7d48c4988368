"""A win curve as named, plain arrays. The name ``formulas.0.knots`` is that field of that part."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, TypeVar, cast, get_args, get_origin

import numpy as np

from ppenvs.core.checks import Array

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")


def flatten(record: "DataclassInstance", prefix: str = "") -> dict[str, Array]:
    """The arrays of a dataclass of arrays, plain values, dataclasses and tuples of dataclasses."""
    arrays: dict[str, Array] = {}
    for each in fields(record):
        name, value = prefix + each.name, getattr(record, each.name)
        if is_dataclass(value):
            arrays |= flatten(cast("DataclassInstance", value), f"{name}.")
        elif isinstance(value, tuple):
            for index, part in enumerate(value):
                arrays |= flatten(part, f"{name}.{index}.")
        else:
            arrays[name] = np.asarray(value)
    return arrays


def rebuild(kind: type[Record], arrays: Mapping[str, Array], prefix: str = "") -> Record:
    """The record of class ``kind`` that ``flatten`` took apart. The file chooses no class."""
    values: dict[str, object] = {}
    for each in fields(kind):
        name = prefix + each.name
        if is_dataclass(each.type):
            values[each.name] = rebuild(cast(type, each.type), arrays, f"{name}.")
        elif get_origin(each.type) is tuple:
            parts: list[object] = []
            while any(key.startswith(f"{name}.{len(parts)}.") for key in arrays):
                parts.append(rebuild(get_args(each.type)[0], arrays, f"{name}.{len(parts)}."))
            values[each.name] = tuple(parts)
        else:
            values[each.name] = arrays[name] if arrays[name].ndim else arrays[name].item()
    return kind(**values)
