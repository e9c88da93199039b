"""The conditions of a crash test. Each gives the same image of a scan, wherever it is evaluated."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from octgauge.core.errors import SettingsError
from octgauge.simulation.degradations.bscan import EXPORT_FAMILIES, PAPER_FAMILIES
from octgauge.simulation.degradations.family import Family
from octgauge.simulation.degradations.ladders import Ladder, normalize_family_name

REALIZATION_COUNT = 3
FAMILY_GROUPS = {
    "paper": PAPER_FAMILIES,
    "export": EXPORT_FAMILIES,
    "pairs": tuple(map("+".join, combinations(PAPER_FAMILIES, 2))),
}


@dataclass(frozen=True)
class Condition:
    """`steps` are (family, parameter), applied in order: two for a pair such as `gaussian+defocus`."""

    family: str
    severity: int
    steps: tuple[tuple[Family, float], ...] = ()
    eight_bit: bool = False

    @property
    def parameter(self) -> float:
        """The parameter of a single family; NaN for a pair and for the clean condition."""
        return self.steps[0][1] if len(self.steps) == 1 else np.nan

    @property
    def realizations(self) -> range:
        is_random = any(family.is_random for family, _ in self.steps)
        return range(1, 1 + (REALIZATION_COUNT if is_random else 1))

    @property
    def cache_key(self) -> str:
        return repr((self.family, self.severity, [parameter for _, parameter in self.steps], self.eight_bit))

    def apply(
        self, image: np.ndarray, boundaries: np.ndarray, *, seed: int, scan_id: str, realization: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the degraded image, and the positions of `boundaries` (... x columns) in it."""
        key = f"{seed}/{scan_id}/{self.family}/{self.severity}/{realization}"
        rng = np.random.default_rng(int.from_bytes(hashlib.sha256(key.encode()).digest()[:16]))
        for family, parameter in self.steps:
            image, boundaries = family.apply_with_boundaries(image, boundaries, parameter, rng)
        if self.eight_bit:
            image = np.rint(image * 255) / 255
        return image, boundaries


CLEAN = Condition("clean", 0)


def build_conditions(ladder: Ladder, families: str | Sequence[str] | None = None) -> tuple[Condition, ...]:
    """Return the clean condition, then every severity of each family.

    Parameters
    ----------
    families
        Names, pairs such as `gaussian+defocus`, or groups such as `paper`; by default the ladder's own.
    """
    entries = [families] if isinstance(families, str) else families or ladder.families
    names = map(normalize_family_name, ",".join(entries).split(","))
    groups = FAMILY_GROUPS | {"all": tuple(ladder.steps)}
    conditions = [CLEAN]
    for family in dict.fromkeys(member for name in names for member in groups.get(name, (name,))):
        parts = family.split("+")
        if unknown := [part for part in parts if part not in ladder.steps]:
            raise SettingsError(
                f"The ladder {ladder.name} has no family '{unknown[0]}'. It has {', '.join(ladder.steps)}."
            )
        definitions = [ladder.get_family(part) for part in parts]
        conditions += [
            Condition(family, severity, tuple(zip(definitions, parameters, strict=True)), ladder.eight_bit)
            for severity, parameters in enumerate(zip(*map(ladder.steps.__getitem__, parts), strict=False), 1)
        ]
    return tuple(conditions)
