"""Convert the values of `octgauge.core` to JSON and arrays and back, without loss and without pickle.

Class and field names are part of the stored format. A field that a file lacks takes its default.
"""

import importlib
import pkgutil
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from typing import Any

import numpy as np

import octgauge.core


def encode_value(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """Return the JSON form of `value`, and add its arrays to `arrays` under the prefix `name`."""
    if isinstance(value, Enum):
        is_core_type = type(value).__module__.startswith(octgauge.core.__name__)
        return {"enum": type(value).__name__, "value": value.value} if is_core_type else value.value
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return {"array": name}
    if isinstance(value, np.generic):
        return {"scalar": value.dtype.name, "value": value.item()}
    if is_dataclass(value):
        members = {
            f.name: encode_value(getattr(value, f.name), f"{name}.{f.name}", arrays) for f in fields(value)
        }
        return {"dataclass": type(value).__name__, "fields": members}
    if isinstance(value, Mapping):
        return {"mapping": encode_value(tuple(value.items()), name, arrays)}
    if isinstance(value, tuple | list):
        return [encode_value(item, f"{name}.{index}", arrays) for index, item in enumerate(value)]
    return value


def decode_value(encoded: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Invert `encode_value`. Sequences become tuples, and enums of other packages their values."""
    match encoded:
        case list():
            return tuple(decode_value(item, arrays) for item in encoded)
        case {"enum": type_name, "value": value}:
            return _index_core_types()[type_name](value)
        case {"array": name}:
            return arrays[name]
        case {"scalar": dtype, "value": value}:
            return np.dtype(dtype).type(value)
        case {"dataclass": type_name, "fields": members}:
            value_type = _index_core_types()[type_name]
            known = members.keys() & {field.name for field in fields(value_type) if field.init}
            return value_type(**{name: decode_value(members[name], arrays) for name in known})
        case {"mapping": items}:
            return dict(decode_value(items, arrays))
    return encoded


@cache
def _index_core_types() -> dict[str, type]:
    """The only classes that a file can instantiate."""
    modules = pkgutil.walk_packages(octgauge.core.__path__, "octgauge.core.")
    return {
        name: member
        for module in modules
        for name, member in vars(importlib.import_module(module.name)).items()
        if isinstance(member, type) and member.__module__ == module.name
        if is_dataclass(member) or issubclass(member, Enum)
    }
