"""Healthy anatomy as continuous functions of fundus position, so that any scan pattern can sample one eye.

Positions are millimetres from the fovea, towards nasal and towards inferior. The number of random draws never
depends on the positions, so one seed gives one eye.
"""

from dataclasses import dataclass, field

import numpy as np

RNFL, GCIPL, INL, OPL, ONL, OS, RPE = range(7)  # indices into `Retina.layers_um`
DISC_CENTRE_MM = (4.5, -0.5)  # nasal, inferior
DISC_RADIUS_MM = 0.85
CIRCLE_DIAMETER_MM = 3.46
VESSEL_RIDGE_UM = 5.0
MIN_LAYER_UM = 1.0  # keeps the boundaries strictly ordered


@dataclass(frozen=True, eq=False, kw_only=True)
class LesionBand:
    """A lesion that fills each A-scan from `bottom_um` to `top_um` above Bruch's membrane."""

    name: str
    bottom_um: np.ndarray
    top_um: np.ndarray
    gray_level: float
    texture: float  # standard deviation, in gray levels
    lifted_layer: int | None = None  # the layer whose tissue rests on the lesion


@dataclass(eq=False, kw_only=True)
class Retina:
    """One eye, sampled at B-scans x columns positions. Diseases modify it in place.

    `layers_um` has a first axis of seven layers. `bruch_um` is the depth of Bruch's membrane in the frame.
    `vessel_cover`, `atrophy` and `disc` are fractions from 0 to 1.
    """

    nasal_mm: np.ndarray
    inferior_mm: np.ndarray
    layers_um: np.ndarray
    bruch_um: np.ndarray
    vessel_cover: np.ndarray
    atrophy: np.ndarray
    disc: np.ndarray
    lesions: list[LesionBand] = field(default_factory=list)

    def compute_distance_mm(self, nasal_mm: float, inferior_mm: float) -> np.ndarray:
        return np.hypot(self.nasal_mm - nasal_mm, self.inferior_mm - inferior_mm)

    def compute_heights_um(self) -> np.ndarray:
        """Return the height of each of the eight boundaries above Bruch's membrane."""
        heights_um = np.cumsum(self.layers_um[::-1], axis=0)[::-1]
        return np.concatenate([heights_um, np.zeros_like(heights_um[:1])])


def compute_gaussian(distance: np.ndarray, scale: float) -> np.ndarray:
    return np.exp(-np.square(distance / scale))


def compute_smoothstep(value: np.ndarray, start: float, stop: float) -> np.ndarray:
    """Rise smoothly from 0 at `start` to 1 at `stop`, which may lie on either side of it."""
    fraction = np.clip((value - start) / (stop - start), 0, 1)
    return fraction**2 * (3 - 2 * fraction)


def generate_macula(
    nasal_mm: np.ndarray, inferior_mm: np.ndarray, frame_depth_um: float, rng: np.random.Generator
) -> Retina:
    """Generate a healthy macula, curved and tilted, near the middle of the frame."""
    layers_um = _generate_layers(nasal_mm, inferior_mm, rng)
    curvature_um = -rng.uniform(3, 9) * (nasal_mm**2 + inferior_mm**2) + rng.uniform(-10, 10) * nasal_mm
    return Retina(
        nasal_mm=nasal_mm,
        inferior_mm=inferior_mm,
        layers_um=layers_um,
        bruch_um=frame_depth_um * rng.uniform(0.45, 0.52) + 190 + curvature_um,
        vessel_cover=_generate_macular_vessels(nasal_mm, inferior_mm, rng),
        atrophy=np.zeros_like(nasal_mm),
        disc=np.zeros_like(nasal_mm),
    )


def add_oblique_vessels(retina: Retina, rng: np.random.Generator) -> None:
    """Add branches that cross the B-scans at an angle, whose shadows also encode vertical position.

    Each raises a ridge in the RNFL, so that two eyes differ in their layer maps too.
    """
    cover = np.zeros_like(retina.vessel_cover)
    for angle in np.arange(8) * np.pi / 4 + np.pi / 8 + rng.uniform(-0.3, 0.3, 8):
        along_mm = retina.nasal_mm * np.cos(angle) + retina.inferior_mm * np.sin(angle)
        across_mm = retina.inferior_mm * np.cos(angle) - retina.nasal_mm * np.sin(angle)
        course_mm = rng.uniform(-0.1, 0.1) * along_mm**2 + 0.08 * np.sin(2.5 * along_mm + rng.uniform(0, 6))
        profile = compute_gaussian(across_mm - course_mm, rng.uniform(0.025, 0.04))
        calibre = rng.uniform(0.6, 1) * compute_smoothstep(along_mm, 0.7, 1.8)
        cover += calibre * profile
        retina.layers_um[RNFL] += VESSEL_RIDGE_UM * calibre * compute_gaussian(across_mm - course_mm, 0.15)
    retina.vessel_cover = np.minimum(retina.vessel_cover + cover, 1)


def add_optic_disc(retina: Retina, rng: np.random.Generator) -> None:
    """Add the disc with its cup, the double-humped peripapillary RNFL and the major vessels."""
    radius_mm = np.maximum(retina.compute_distance_mm(*DISC_CENTRE_MM), 1e-3)
    # 0 is temporal and 90 superior, as along a TSNIT circle.
    angle_deg = np.degrees(
        np.arctan2(DISC_CENTRE_MM[1] - retina.inferior_mm, DISC_CENTRE_MM[0] - retina.nasal_mm)
    )

    def compute_offset_deg(centre_deg: float | np.ndarray) -> np.ndarray:
        return (angle_deg - centre_deg + 180) % 360 - 180

    circle_um = rng.normal(58, 3) + sum(
        rng.normal(peak_um, 0.08 * peak_um) * compute_gaussian(compute_offset_deg(centre_deg), width_deg)
        for centre_deg, width_deg, peak_um in ((72, 28, 80), (118, 30, 42), (245, 30, 42), (288, 27, 92))
    )
    relative_radius = np.maximum(radius_mm, DISC_RADIUS_MM) / (CIRCLE_DIAMETER_MM / 2)
    # The peripapillary profile flattens towards the disc's centre, where all angles meet.
    peripapillary_um = circle_um / relative_radius + 95 * compute_smoothstep(radius_mm, 1.5, 0.7)
    weight = compute_smoothstep(radius_mm, 3.6, 2.0)
    layers_um = retina.layers_um
    layers_um[RNFL] = weight * peripapillary_um + (1 - weight) * 48 * np.tanh(layers_um[RNFL] / 48)
    layers_um[RNFL] += compute_smoothstep(radius_mm, 0.7, 0.2) * (200 - layers_um[RNFL])
    layers_um[GCIPL:OS] *= compute_smoothstep(radius_mm, DISC_RADIUS_MM - 0.15, DISC_RADIUS_MM + 0.45)
    np.maximum(layers_um, MIN_LAYER_UM, out=layers_um)
    retina.bruch_um += rng.uniform(180, 320) * compute_smoothstep(radius_mm, 0.7, 0.1)
    retina.disc = compute_smoothstep(radius_mm, DISC_RADIUS_MM + 0.03, DISC_RADIUS_MM - 0.03)

    cover = retina.vessel_cover * (1 - weight)
    for start_deg in np.array([68, 88, 112, 150, -150, -112, -88, -68]) + rng.uniform(-6, 6, 8):
        bend = (
            1 - radius_mm / 16 if abs(start_deg) < 100 else 1
        )  # the temporal arcades curve round the macula
        course_deg = start_deg * bend + 2.5 * np.sin(2 * radius_mm + rng.uniform(0, 6))
        across_mm = radius_mm * np.radians(compute_offset_deg(course_deg))
        cover += compute_gaussian(across_mm, rng.uniform(0.04, 0.07))
    retina.vessel_cover = np.minimum(cover, 1) * compute_smoothstep(radius_mm, 0.2, 0.6)


def _generate_layers(nasal_mm: np.ndarray, inferior_mm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The inner layers vanish in the foveal pit, and the RNFL thickens towards the disc."""
    radius_mm = np.hypot(nasal_mm, inferior_mm * 1.1) * rng.uniform(0.9, 1.1)

    def compute_ring(scale_mm: float, peak_mm: float = 0) -> np.ndarray:
        return compute_gaussian(radius_mm - peak_mm, scale_mm)

    outside_pit = 1 - compute_ring(0.5)
    layers_um = [
        3 + outside_pit * (15 + 3.2 * np.maximum(nasal_mm + 0.6, 0) ** 1.8 + 2.8 * inferior_mm**2),
        4 + (1 - compute_ring(0.58)) * (46 + 52 * compute_ring(1.4, 0.9)),
        4 + outside_pit * (22 + 15 * compute_ring(1.4, 0.9)),
        6 + (1 - compute_ring(0.35)) * (20 + 6 * compute_ring(1.2, 0.8)),
        68 + 22 * compute_ring(2.2) + 45 * compute_ring(0.5),
        23 + 14 * compute_ring(0.45),
        38 + 4 * compute_ring(2),
    ]
    return np.stack(layers_um) * rng.normal(1, 0.03) * rng.normal(1, 0.03, (7, 1, 1))


def _generate_macular_vessels(
    nasal_mm: np.ndarray, inferior_mm: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Near-vertical branches that fade out before the fovea."""
    cover = np.zeros_like(nasal_mm)
    for start in np.linspace(-2.6, 2.6, 6) + rng.uniform(-0.3, 0.3, 6):
        course = start * (0.75 + 0.12 * np.abs(inferior_mm)) + 0.1 * np.sin(2 * inferior_mm + 5 * start)
        course += 0.4 * np.sin(37 * start) * inferior_mm  # a slope that is unrelated between eyes
        cover += rng.uniform(0.5, 1) * compute_gaussian(nasal_mm - course, rng.uniform(0.02, 0.04))
    return np.minimum(cover, 1) * (1 - compute_gaussian(np.hypot(nasal_mm, inferior_mm), 1.3))
