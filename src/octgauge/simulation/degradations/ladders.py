"""The parameter of each family at each severity: the two built-in ladders, or a user's own."""

import json
import math
import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from octgauge.core.errors import SettingsError
from octgauge.core.pixels import to_float32
from octgauge.inference.model_reference import get_function_name
from octgauge.simulation.degradations.bscan import FAMILIES, PAPER_FAMILIES
from octgauge.simulation.degradations.family import Degradation, Family
from octgauge.tabular.numbers import parse_numbers
from octgauge.tabular.reader import read_cells

SEED = 20260927  # the paper's


@dataclass(frozen=True)
class Ladder:
    """`steps[family][severity - 1]` is a parameter. `families` are those that a study runs by default."""

    name: str
    steps: Mapping[str, tuple[float, ...]]
    families: tuple[str, ...] = PAPER_FAMILIES
    eight_bit: bool = False  # round the degraded image, as an export would
    custom_families: Mapping[str, Family] = field(default_factory=dict)

    def get_family(self, name: str) -> Family:
        return self.custom_families.get(name) or FAMILIES[name]


LadderSource = str | Path | Ladder | Mapping[Any, Sequence[float]]

# The paper's text does not give its values: these are ours.
STANDARD = Ladder(
    "standard",
    {
        "speckle": (0.05, 0.1, 0.15, 0.2, 0.3),
        "gaussian": (0.0025, 0.005, 0.01, 0.02, 0.04),
        "defocus": (0.5, 0.75, 1, 2, 3),
        "contrast": (0.9, 0.8, 0.65, 0.5, 0.35),
        "attenuation": (0.85, 0.7, 0.55, 0.35, 0.15),
        "shadow": (0.15, 0.3, 0.45, 0.6, 0.8),
        "axial": (1.5, 2, 3, 4, 6),
        "jitter": (0.5, 1, 2, 3, 5),
        "tilt": (3, 6, 10, 15, 20),
        "cutoff": (0.02, 0.05, 0.1, 0.2, 0.3),
        "vignetting": (0.1, 0.2, 0.3, 0.4, 0.5),
        "ghost": (0.2, 0.3, 0.4, 0.5, 0.6),
        "saturation": (1.25, 1.5, 1.75, 2, 2.5),
        "deep_frame": (1.1, 1.25, 1.5, 1.75, 2),
        "black_band": (0.02, 0.05, 0.1, 0.15, 0.2),
        "jpeg": (90, 75, 50, 35, 25),
    },
)
HARSH = Ladder(
    "harsh",
    {
        "speckle": (0.3, 0.45, 0.6, 0.8, 1),
        "gaussian": (0.08, 0.12, 0.16, 0.24, 0.32),
        "defocus": (3, 4, 6, 8, 12),
        "contrast": (0.3, 0.2, 0.1, 0.05, 0.02),
        "attenuation": (0.15, 0.1, 0.06, 0.03, 0.015),
        "shadow": (0.8, 0.9, 0.95, 0.98, 1),
        "axial": (6, 8, 12, 16, 24),
        "jitter": (5, 8, 12, 16, 24),
        "tilt": (20, 25, 30, 35, 45),
        "cutoff": (0.3, 0.4, 0.5, 0.6, 0.7),
        "vignetting": (0.5, 0.6, 0.7, 0.8, 0.9),
        "ghost": (0.6, 0.7, 0.8, 0.9, 0.95),
        "saturation": (2.5, 3, 4, 6, 8),
        "deep_frame": (2, 2.5, 3, 3.5, 4),
        "black_band": (0.2, 0.3, 0.4, 0.5, 0.6),
        "jpeg": (25, 15, 10, 5, 2),
    },
    eight_bit=True,
)
LADDERS = {ladder.name: ladder for ladder in (STANDARD, HARSH)}


def load_ladder(ladder: LadderSource) -> Ladder:
    """Return a validated ladder.

    Parameters
    ----------
    ladder
        A built-in ladder's name; a JSON, TOML or sheet file; or a dict from family to parameters, mildest
        first. A key of the dict may be a user's function of (image, parameter, rng).
    """
    if isinstance(ladder, Ladder):
        return ladder
    if isinstance(ladder, Mapping):
        return _build_ladder("custom", ladder)
    if str(ladder).lower() in LADDERS:
        return LADDERS[str(ladder).lower()]
    if not isinstance(ladder, str | Path) or not (path := Path(ladder)).is_file():
        raise SettingsError(f"ladder must be {', '.join(LADDERS)}, a file or a dict, got {str(ladder)!r}.")
    parse = {".json": json.loads, ".toml": tomllib.loads}.get(path.suffix.lower())
    try:
        entries = _read_ladder_sheet(path) if parse is None else parse(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise SettingsError(f"{path.name} is not a ladder: {error}.") from error
    return _build_ladder(path.name, entries)


def normalize_family_name(name: str) -> str:
    """Return a family's name in lower case, with underscores between its words."""
    return "+".join("_".join(part.lower().replace("-", " ").split()) for part in name.split("+"))


@dataclass(frozen=True)
class _UserDegradation:
    """A user's function, called with a copy of the image, and with its result validated."""

    function: Degradation

    def __call__(self, image: np.ndarray, parameter: float, rng: np.random.Generator) -> np.ndarray:
        description = f"The degradation {get_function_name(self.function)} at parameter={parameter:g}"
        try:
            degraded = np.asarray(self.function(to_float32(image).copy(), parameter, rng))
        except Exception as error:  # a user's code may raise anything
            raise SettingsError(f"{description} raised {type(error).__name__}: {error}") from error
        is_image = degraded.dtype.kind == "f" or degraded.dtype in (np.uint8, np.uint16)
        if degraded.shape != image.shape or not is_image or not np.isfinite(degraded).all():
            raise SettingsError(
                f"{description} must return finite floats, uint8 or uint16 of shape {image.shape}, "
                f"got {degraded.dtype} of shape {degraded.shape}."
            )
        return to_float32(degraded).clip(0, 1)


def _build_ladder(source: str, entries: object) -> Ladder:
    if not isinstance(entries, Mapping) or not entries:
        raise SettingsError(f"{source} is not a ladder: it must map each family to a list of parameters.")
    steps: dict[str, tuple[float, ...]] = {}
    custom_families = {}
    for key, values in entries.items():
        if callable(key):
            name = normalize_family_name(get_function_name(key).strip("<>"))
            if name in (*FAMILIES, "clean", "all", "paper", "pairs", "export"):
                raise SettingsError(f"The degradation function's name {name!r} is reserved. Rename it.")
            family = custom_families[name] = Family(name=name, apply=_UserDegradation(key), is_random=True)
        else:
            family = _get_builtin_family(source, str(key))
        if family.name in steps:
            raise SettingsError(f"{source}: the family {family.name} is listed twice.")
        steps[family.name] = _parse_parameters(source, family, values)
    return Ladder(source, steps, tuple(steps), custom_families=custom_families)


def _get_builtin_family(source: str, name: str) -> Family:
    if family := FAMILIES.get(normalize_family_name(name)):
        return family
    raise SettingsError(f"{source}: '{name}' is no family. Choose from {', '.join(FAMILIES)}.")


def _parse_parameters(source: str, family: Family, values: Any) -> tuple[float, ...]:
    try:
        parameters = np.array(values, float)
    except (TypeError, ValueError):
        parameters = np.empty(0)
    if parameters.ndim != 1 or not parameters.size or not np.isfinite(parameters).all():
        raise SettingsError(
            f"{source} is not a ladder: {family.name} needs a list of numbers, got {values!r}."
        )
    description = f"{source}: the parameters of {family.name}, {parameters.tolist()},"
    direction = parameters[-1] - parameters[0]
    if not math.isnan(family.neutral):
        direction = family.limit - family.neutral
        low, high = sorted((family.neutral, family.limit))
        if parameters.min() < low or parameters.max() > high:
            raise SettingsError(f"{description} must lie between {low} and {high}.")
    if (np.diff(parameters) * (direction or 1) < 0).any():
        raise SettingsError(f"{description} must be listed from mildest to worst.")
    if family.is_integer and (parameters % 1).any():
        raise SettingsError(f"{description} must be integers.")
    return tuple(parameters.tolist())


def _read_ladder_sheet(path: Path) -> dict[str, list[float]]:
    """A row per step (family, severity, parameter), or a row per family and a column per step."""
    sheet = read_cells(
        path, required=("family",), known=("severity", "parameter"), aliases={"value": "parameter"}
    )
    columns = [name for name in sheet.columns if name not in ("family", "severity")]
    columns = ["parameter"] if "parameter" in columns else columns
    values = zip(*(parse_numbers(sheet.get_column(name), name, path.name) for name in columns), strict=True)
    names = [_get_builtin_family(path.name, name).name for name in sheet.get_column("family").values()]
    rows = list(zip(names, values, strict=True))
    severities_by_family = defaultdict(list)
    if "severity" in sheet.columns:
        severities = parse_numbers(sheet.get_column("severity"), "severity", path.name)
        rows = [rows[index] for index in severities.argsort(kind="stable")]
        for (family, _), severity in zip(rows, sorted(severities), strict=True):
            severities_by_family[family].append(severity)
    steps: dict[str, list[float]] = defaultdict(list)
    for family, parameters in rows:
        steps[family] += [value for value in parameters if not math.isnan(value)]
    for family, family_severities in severities_by_family.items():
        if family_severities != list(range(1, len(steps[family]) + 1)):
            raise ValueError(f"{family} needs one parameter for each severity 1, 2, 3 and so on")
    return steps
