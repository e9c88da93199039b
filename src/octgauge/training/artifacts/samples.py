"""Training samples for the artifact network: graded angiograms as they are, and with artifacts added."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from octgauge.core.pixels import to_float32, to_uint8
from octgauge.octa.quality.grader_input import (
    CELLS,
    LINE_ARTIFACTS,
    REGION_ARTIFACTS,
    SIZE,
    resize_for_grader,
    standardize_intensity,
)
from octgauge.octa.quality.grades import IMAGE_ARTIFACTS, MAX_GRADE, MIN_EXTENT
from octgauge.octa.quality.marks import MIN_OFFSET_PER_GRADE
from octgauge.simulation.degradations.angiogram.artifacts import simulate_artifact_with_mask
from octgauge.simulation.degradations.angiogram.dropout import simulate_capillary_dropout
from octgauge.simulation.degradations.angiogram.noise import simulate_avascular_slab, simulate_weak_signal
from octgauge.simulation.degradations.angiogram.region_artifacts import (
    build_coordinate_grid,
    estimate_fovea_position,
    generate_smooth_noise,
    sample_fovea_offset,
    shift_fovea,
    simulate_z_offset,
)
from octgauge.simulation.degradations.bscan.export_faults import compress_jpeg

SIMULATED_FRACTION = 0.55
_SIMULATION_TOLERANCE = 0.15  # in grades: real artifacts of a grade are mostly fainter than simulated ones
_REAL_GRADE_TOLERANCE = 0.4  # the fraction of a real artifact's grade that may add to a simulated one
_GRADE_PROBABILITIES = (0.27, 0.3, 0.43)  # a missed severe artifact costs most
_FAMILY_PROBABILITIES = (0.22, 0.14, 0.1, 0.14, 0.26, 0.14)  # higher for those that are rare in real sets
# The largest fraction of the cells or lines that an artifact of grade 1, 2 and 3 is taken to cover.
_MAX_EXTENT = {
    "motion": (0.05, 0.2, 0.7),
    "defocus": (0.15, 1, 1),
    "tilt": (0.25, 0.35, 0.6),
    "decentration": (0.1, 0.35, 0.6),
    "shadow": (0.07, 0.18, 0.45),
    "refractive_shift": (0.5, 0.5, 0.6),
}


@dataclass(frozen=True, eq=False)
class GradedExample:
    """`image` is SIZE x SIZE uint8; `readings` is graders x IMAGE_ARTIFACTS, NaN where not graded."""

    image: np.ndarray
    readings: np.ndarray
    fovea: tuple[float, float]


def build_example(image: np.ndarray, readings: np.ndarray) -> GradedExample:
    small = resize_for_grader(image)
    fovea = estimate_fovea_position(small)
    if np.hypot(*fovea) > 0.08 and (readings[:, IMAGE_ARTIFACTS.index("decentration")] == 0).all():
        fovea = (0.0, 0.0)  # the graders saw it in the middle, so the dark spot is something else
    return GradedExample(np.rint(255 * small / max(small.max(), 1e-6)).astype(np.uint8), readings, fovea)


class Sample:
    """One example during augmentation. Each method updates the targets together with the image.

    NaN in a location target means unknown: readings give an artifact's severity, not its position.
    """

    def __init__(self, example: GradedExample, rng: np.random.Generator) -> None:
        self.rng = rng
        self.image = to_float32(example.image)
        self.readings = example.readings.copy()
        self.tolerance = np.zeros(len(IMAGE_ARTIFACTS))
        self.fovea = np.array(example.fovea)
        self.is_absent = dict(zip(IMAGE_ARTIFACTS, (self.readings == 0).all(0), strict=True))
        self.artifact_masks: dict[str, np.ndarray] = {}
        self.is_transposed = False

    def flip_randomly(self) -> None:
        for axis in (0, 1):
            if self.rng.random() < 0.5:
                self.image = np.flip(self.image, axis)
                self.fovea[1 - axis] *= -1
        self.image = np.ascontiguousarray(self.image)

    def warp_elastically(self) -> None:
        """Deform the vessels against overfitting. Rows stay level; the edges and the centre are fixed."""
        along = np.linspace(0, 1, SIZE, dtype=np.float32)
        waves = np.sin(2 * np.pi * np.arange(1, 4)[:, None] * along) / np.arange(1, 4)[:, None]
        shift_x, shift_y, shear = (self.rng.normal(0, 0.013 * SIZE, (3, 3)) @ waves).astype(np.float32)
        lines = along * (SIZE - 1)
        x = lines + shift_x + 1.5 * shear[:, None] * np.sin(np.pi * along)
        y = np.repeat((lines + shift_y)[:, None], SIZE, axis=1)
        self.image = cv2.remap(self.image, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT).clip(0, 1)

    def vary_tone(self, strength: float) -> None:
        """Apply a random gamma, and a contrast stretch that clips both ends."""
        self.image = self.image ** float(np.exp(strength * self.rng.uniform(-0.45, 0.45)))
        if self.rng.random() < 0.5 * strength:
            if self.rng.random() < 0.4:
                self.image += self.image - cv2.GaussianBlur(self.image, (0, 0), self.rng.uniform(2, 6))
            clipped = self.rng.random(2) ** 2 * strength * (0.3, 0.1)
            low, high = np.quantile(self.image[::4, ::4], (clipped[0], 1 - clipped[1])).tolist()
            self.image = np.clip((self.image - low) / max(high - low, 1e-3), 0, 1)

    def simulate_export(self) -> None:
        """Resample to a random size, and sometimes compress as JPEG."""
        method = int(self.rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4]))
        size = int(self.rng.integers(216, 520))
        stored = to_uint8(cv2.resize(self.image, (size, size), interpolation=method))
        if self.rng.random() < 0.4:
            stored = compress_jpeg(stored, int(self.rng.integers(60, 95)))
        self.image = resize_for_grader(stored)

    def move_fovea(self, grade: int) -> None:
        end = sample_fovea_offset(grade, self.rng) if grade else tuple(self.rng.uniform(-0.025, 0.025, 2))
        self.image = shift_fovea(self.image, tuple(self.fovea), end)
        self.fovea = np.array(end)
        self._raise_grade("decentration", grade)

    def hide_fovea(self) -> None:
        """Replace the fovea with peripheral retina, as in a scan that missed it."""
        x, y = build_coordinate_grid(self.image.shape)
        opacity = np.clip((0.24 - np.hypot(x - self.fovea[0], y - self.fovea[1])) / 0.04, 0, 1)
        periphery = shift_fovea(self.image, (0.36, 0.36), (0, 0))
        self.image = (self.image + opacity * (periphery - self.image)).astype(np.float32)
        self.fovea[:] = np.nan
        self._raise_grade("decentration", MAX_GRADE)

    def remove_flow_signal(self) -> None:
        """Replace all or most of the signal with noise. Only defocus can still be graded."""
        if self.rng.random() < 0.7:
            self.image = simulate_avascular_slab(self.image, self.rng)
        else:
            self.image = simulate_weak_signal(self.image, self.rng.uniform(0.7, 1), self.rng)
        self.is_absent = dict.fromkeys(IMAGE_ARTIFACTS, False)
        self.readings[:], self.fovea[:] = np.nan, np.nan
        self._raise_grade("defocus", MAX_GRADE)

    def add_artifact(self, family: str, grade: int) -> None:
        if family == "decentration":
            self.image, artifact_mask = simulate_z_offset(self.image, grade, self.rng)
            self.image = self.image.clip(0, 1).astype(np.float32)
        elif family == "defocus" and grade > 1 and self.rng.random() < 0.25:
            artifact_mask = self._add_local_defocus(grade)
        else:
            self.image, artifact_mask = simulate_artifact_with_mask(self.image, family, grade, self.rng)
            if family == "defocus" and grade == 1:  # its map shows where capillaries are lost
                artifact_mask = ~artifact_mask
        self.artifact_masks[family] = artifact_mask
        self._raise_grade(family, grade)

    def _add_local_defocus(self, grade: int) -> np.ndarray:
        blurred, _ = simulate_artifact_with_mask(self.image, "defocus", MAX_GRADE, self.rng)
        score = generate_smooth_noise(blurred.shape, int(self.rng.integers(3, 7)), self.rng)
        area_fraction = self.rng.uniform(0.07, 0.14) if grade == 2 else self.rng.uniform(0.45, 0.8)
        score -= np.quantile(score[::4, ::4], 1 - area_fraction)
        self.image = self.image + np.clip(0.8 + 2 * score, 0, 1) * (blurred - self.image)
        return score > 0

    def _raise_grade(self, family: str, grade: int) -> None:
        """Take the maximum of the real and the simulated grade; up to `tolerance` more is allowed."""
        index = IMAGE_ARTIFACTS.index(family)
        before = np.nan_to_num(self.readings[:, index])
        self.tolerance[index] = min(
            _REAL_GRADE_TOLERANCE * float(before.mean()) + _SIMULATION_TOLERANCE, grade, 1
        )
        self.readings[:, index] = np.maximum(before, grade)

    def build_targets(self) -> dict[str, np.ndarray]:
        """`min_probability` and `max_probability` (6 x 3) bound the probability of at least each grade."""
        reader_count = np.isfinite(self.readings).sum(0)[:, None]
        levels = np.arange(1, MAX_GRADE + 1)
        at_least = (self.readings[:, :, None] >= levels).sum(0) / np.maximum(reader_count, 1)
        next_level = np.column_stack([np.ones(len(at_least)), at_least[:, :-1]])
        upper_bound = at_least + self.tolerance[:, None] * (next_level - at_least)
        grades = dict(zip(IMAGE_ARTIFACTS, (at_least > 0.25).sum(1).tolist(), strict=True))
        if (
            np.isnan(self.fovea).any()
            or np.hypot(*self.fovea) > MIN_OFFSET_PER_GRADE * grades["decentration"]
        ):
            grades["decentration"] = 0  # the fovea's offset may explain it, and no region need be cut off
        regions = np.stack([self._build_mask_target(name, (CELLS, CELLS)) for name in REGION_ARTIFACTS])
        rows = np.stack([self._build_mask_target(name, (1, SIZE))[:, 0] for name in LINE_ARTIFACTS])
        lines = np.stack([rows, np.zeros_like(rows)], 1)
        image, fovea = standardize_intensity(self.image), self.fovea
        if self.is_transposed:
            image, regions, lines, fovea = image.T, regions.swapaxes(1, 2), lines[:, ::-1], fovea[::-1]
        return {
            "image": image[None],
            "min_probability": at_least,
            "max_probability": np.where(reader_count > 0, upper_bound, 1),
            "regions": regions,
            "lines": lines,
            "ranked_regions": np.stack(
                [self._build_rank_target(n, grades[n], CELLS**2) for n in REGION_ARTIFACTS]
            ),
            "ranked_lines": np.stack([self._build_rank_target(n, grades[n], SIZE) for n in LINE_ARTIFACTS]),
            "fovea": fovea,
        }

    def _build_rank_target(self, family: str, grade: int, count: int) -> np.ndarray:
        """Return a target for the sorted logits of a real artifact, whose grade bounds its extent."""
        target = np.full(count, np.nan, np.float32)
        if grade and family not in self.artifact_masks:
            target[: round(MIN_EXTENT[family][grade - 1] * count)] = 1
            target[round(_MAX_EXTENT[family][grade - 1] * count) :] = 0
        return target

    def _build_mask_target(self, family: str, size: tuple[int, int]) -> np.ndarray:
        elsewhere = 0 if self.is_absent[family] else np.nan
        if family not in self.artifact_masks:
            return np.full(size[::-1], elsewhere, np.float32)
        fraction = cv2.resize(
            self.artifact_masks[family].astype(np.float32), size, interpolation=cv2.INTER_AREA
        )
        return np.where(fraction > 0, fraction, elsewhere)


class Sampler:
    """Draws batches. An example with lower grades is more often the base of a simulation."""

    def __init__(self, graded: Sequence[GradedExample], phantoms: Sequence[GradedExample]) -> None:
        self._graded, self._all = graded, [*graded, *phantoms]
        grade_sums = np.array([np.nansum(example.readings, 1).mean() for example in self._all])
        weights = np.exp(-0.4 * np.maximum(grade_sums, 1.5))
        weights[len(graded) :] *= 2  # phantoms are few, and represent other devices
        self._base_probabilities = weights / weights.sum()

    def __len__(self) -> int:
        return len(self._all)

    def draw_batch(self, step: int, size: int, seed: int) -> dict[str, np.ndarray]:
        rng = np.random.default_rng([seed, step])
        simulated = round(size * SIMULATED_FRACTION)
        samples = [self._draw_simulated_sample(rng) for _ in range(simulated)]
        count = len(self._graded)
        for drawn in range(step * (size - simulated), (step + 1) * (size - simulated)):
            order = np.random.default_rng([seed, drawn // count, 1]).permutation(count)
            samples.append(self._draw_real_sample(self._graded[order[drawn % count]], rng))
        parts = [sample.build_targets() for sample in samples]
        return {name: np.stack([part[name] for part in parts]).astype(np.float32) for name in parts[0]}

    def _draw_real_sample(self, example: GradedExample, rng: np.random.Generator) -> Sample:
        sample = Sample(example, rng)
        sample.flip_randomly()
        if rng.random() < 0.75:
            sample.warp_elastically()
        sample.vary_tone(0.35)
        if rng.random() < 0.15:
            sample.simulate_export()
        sample.is_transposed = rng.random() < 0.3
        return sample

    def _draw_simulated_sample(self, rng: np.random.Generator) -> Sample:
        sample = Sample(self._all[rng.choice(len(self._all), p=self._base_probabilities)], rng)
        sample.flip_randomly()
        sample.vary_tone(1 if np.nansum(sample.readings, 1).mean() <= 2 else 0.4)
        if rng.random() < 0.035:
            sample.remove_flow_signal()
            return sample
        count = rng.choice(3, p=(0.22, 0.63, 0.15))
        chosen = rng.choice(IMAGE_ARTIFACTS, count, replace=False, p=_FAMILY_PROBABILITIES)
        grades = {str(name): 1 + int(rng.choice(MAX_GRADE, p=_GRADE_PROBABILITIES)) for name in chosen}
        if rng.random() < (0.1 if grades else 0.7):
            sample.image = simulate_capillary_dropout(sample.image, rng.uniform(0.04, 0.35), rng)
        if "decentration" in grades and rng.random() < 0.55:
            grade = grades.pop("decentration")
            if grade == MAX_GRADE and rng.random() < 0.3:
                sample.hide_fovea()
            else:
                sample.move_fovea(grade)
        elif sample.is_absent["decentration"] and rng.random() < 0.2:
            sample.move_fovea(0)  # so that a mirrored edge alone predicts nothing
        for name in sorted(grades, key=lambda name: name != "defocus"):  # blur must not soften the others
            sample.add_artifact(name, grades[name])
        if rng.random() < 0.35:
            sample.simulate_export()
        sample.is_transposed = rng.random() < 0.35
        return sample
