"""Generated en face angiograms whose vessels and foveal avascular zone are known exactly."""

from dataclasses import dataclass

import cv2
import numpy as np

from octgauge.simulation.degradations.angiogram import region_artifacts

TRUTH_UM = 5.0  # the truth is drawn at about this many micrometres a pixel, whatever the image's size
CAPILLARY_UM = 15.0  # as wide as OCT angiography shows them, which is wider than they are
LARGE_VESSEL_UM = 19.0
BEAM_SIGMA_UM = 8.0
GROWTH_STEP_MM = 0.07
SUBPIXEL_BITS = 3


@dataclass(frozen=True, eq=False)
class AngioPhantom:
    """`image` is uint8, `vessels` the perfused fraction of each pixel (float32), `faz` boolean.

    `large_vessels` is the part of `vessels` in arterioles and venules of at least `LARGE_VESSEL_UM`.
    """

    image: np.ndarray
    vessels: np.ndarray
    large_vessels: np.ndarray
    faz: np.ndarray
    field_mm: float
    slab: str


@dataclass(frozen=True)
class SinusoidalVessels:
    """Parallel horizontal vessels of known diameter and tortuosity, on both sides of the fovea."""

    diameter_um: float
    amplitude_mm: float = 0.0
    wavelength_mm: float = 0.75
    spacing_mm: float = 0.55

    @property
    def tortuosity(self) -> float:
        """Arc length over chord length, for whole wavelengths."""
        return float(self._compute_stretch(np.linspace(0, self.wavelength_mm, 1000, endpoint=False)).mean())

    def draw_diameters(self, x_mm: np.ndarray, y_mm: np.ndarray) -> np.ndarray:
        """Return the diameter in micrometres at the points that lie in a vessel, else 0."""
        offset_mm = y_mm - self.amplitude_mm * np.sin(2 * np.pi * x_mm / self.wavelength_mm)
        index = np.rint(offset_mm / self.spacing_mm)
        distance_mm = np.abs(offset_mm - index * self.spacing_mm) / self._compute_stretch(x_mm)
        return np.float32(self.diameter_um) * ((2000 * distance_mm <= self.diameter_um) & (index != 0))

    def _compute_stretch(self, x_mm: np.ndarray) -> np.ndarray:
        wavenumber = 2 * np.pi / self.wavelength_mm
        return np.hypot(1, self.amplitude_mm * wavenumber * np.cos(wavenumber * x_mm))


def generate_angiogram_phantom(
    seed: int,
    *,
    size: int = 320,
    field_mm: float = 3.0,
    slab: str = "superficial",
    dropout: float = 0.0,
    fovea_mm: tuple[float, float] = (0.0, 0.0),
    trunks: SinusoidalVessels | None = None,
) -> AngioPhantom:
    """One slab of the eye that `seed` determines; other slabs and fields of that seed show the same eye.

    `dropout` is the fraction of the field whose capillaries are lost, as in diabetic retinopathy. `fovea_mm`
    is where the fovea lies, right of and below the image's centre. `trunks` replaces the vessel trees.
    """
    deep = slab == "deep"
    eye, rng = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1, deep])
    fine = round(field_mm * 1000 / TRUTH_UM)
    axis = (np.arange(fine, dtype=np.float32) + 0.5) * (field_mm / fine) - field_mm / 2
    x_mm, y_mm = np.meshgrid(axis - fovea_mm[0], axis - fovea_mm[1])
    radius_mm = eye.uniform(0.24, 0.36) * (1.2 if deep else 1.0)
    faz = _generate_faz_mask(eye, x_mm, y_mm, radius_mm)
    calibre_um = (
        trunks.draw_diameters(x_mm, y_mm) if trunks else generate_vessel_trees(eye, fine, field_mm, fovea_mm)
    )
    calibre_um = calibre_um * ~faz
    large = calibre_um > 0

    capillaries = _generate_capillary_mesh(rng, x_mm, y_mm, mesh_mm=0.07 if deep else 0.08)
    if dropout > 0:
        lost = generate_smooth_field(rng, fine, field_mm / 0.45)
        capillaries &= lost > np.quantile(lost[::4, ::4], dropout)
    extent_px = 2 * round(CAPILLARY_UM / TRUTH_UM) + 1
    ring = cv2.dilate(
        faz.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (extent_px, extent_px))
    )
    capillaries = (capillaries | ring.view(bool)) & ~faz

    flow = capillaries * np.clip(0.62 + 0.22 * generate_smooth_field(rng, fine, field_mm / 0.06), 0.3, 1)
    # In the deep slab the large vessels are only a faint projection of those above.
    trunk_flow = large * np.minimum(0.6 + calibre_um / 60, 1.1)
    flow = flow + 0.2 * trunk_flow if deep else np.maximum(flow, trunk_flow)
    background = 0.07 + 0.1 * cv2.blur((~faz).astype(np.float32), (45, 45))
    signal = cv2.GaussianBlur((background + flow).astype(np.float32), (0, 0), BEAM_SIGMA_UM / TRUTH_UM)
    truth = capillaries if deep else capillaries | large
    return AngioPhantom(
        image=_add_acquisition_noise(rng, _downsample_image(signal, size)),
        vessels=_downsample_image(truth, size),
        large_vessels=_downsample_image((calibre_um >= LARGE_VESSEL_UM) & (not deep), size),
        faz=_downsample_image(faz, size) > 0.5,
        field_mm=field_mm,
        slab=slab,
    )


def generate_smooth_field(rng: np.random.Generator, size: int, cells: float) -> np.ndarray:
    """A square random field of about unit standard deviation that changes `cells` times across its width."""
    return region_artifacts.generate_smooth_noise((size, size), max(2, round(cells)) + 1, rng)


def generate_vessel_trees(
    rng: np.random.Generator, size: int, field_mm: float, fovea_mm: tuple[float, float] = (0.0, 0.0)
) -> np.ndarray:
    """Arterioles and venules that leave the arcades for the fovea: their width in micrometres, else 0."""
    canvas = np.zeros((size, size), np.uint8)
    px_per_mm = size / field_mm
    disc_side = rng.choice([-1, 1])
    for arcade_mm in rng.uniform((2.3, 2.7), (2.7, 3.3)):
        points, parents, tips = _grow_tree(rng, arcade_mm)
        phases = rng.uniform(0, 2 * np.pi, (2, 2))
        points = points + 0.02 * np.sin(points[:, ::-1] * 11 + phases[0])
        points = (points + 0.07 * np.sin(points[:, ::-1] * 3 + phases[1])) * (disc_side, 1)
        pixels = np.rint(((points + fovea_mm) * px_per_mm + size / 2) * 2**SUBPIXEL_BITS).astype(np.int32)
        # Murray's law: the width grows with a root of the number of tips that a vessel feeds.
        widths = np.maximum(1, np.rint(0.011 * tips**0.42 * px_per_mm)).astype(int)
        for width in np.unique(widths):
            nodes = np.flatnonzero((widths == width) & (parents >= 0))
            segments = list(np.stack([pixels[nodes], pixels[parents[nodes]]], axis=1))
            cv2.polylines(canvas, segments, False, int(width), int(width), shift=SUBPIXEL_BITS)
    return canvas.astype(np.float32) * (1000 / px_per_mm)


def _grow_tree(rng: np.random.Generator, arcade_mm: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each node's position in mm from the fovea, its parent (-1 at the optic disc), and the tips it feeds."""
    from scipy.spatial import KDTree

    turn = np.linspace(0, 0.8 * np.pi, 130)
    arcade = np.column_stack([0.3 + 4.2 * np.cos(turn), arcade_mm * np.sin(turn)])
    points = np.concatenate([arcade, arcade * (1, -rng.uniform(0.9, 1.1))])
    parents = np.arange(len(points)) - 1
    parents[len(arcade)] = -1
    # Space colonization: each remaining attractor pulls the nearest node towards itself.
    attractors = rng.uniform(-4.6, 4.6, (1500, 2))
    attractors = attractors[np.hypot(*attractors.T) > 0.4]
    distance, nearest = KDTree(points).query(attractors)
    for _ in range(110):
        far = distance > 1.7 * GROWTH_STEP_MM
        attractors, distance, nearest = attractors[far], distance[far], nearest[far]
        if not len(attractors):
            break
        pull = np.zeros_like(points)
        np.add.at(pull, nearest, (attractors - points[nearest]) / distance[:, None])
        growing = np.unique(nearest)
        growing = growing[(growing >= 2 * len(arcade)) | (rng.random(len(growing)) < 0.012)]
        if not len(growing):
            continue
        inward = -points[growing] / np.hypot(*points[growing].T)[:, None]
        course = pull[growing] / (np.hypot(*pull[growing].T)[:, None] + 1e-9) + 0.35 * inward
        heading = np.arctan2(course[:, 1], course[:, 0]) + rng.normal(0, 0.15, len(growing))
        new_nodes = points[growing] + GROWTH_STEP_MM * np.column_stack([np.cos(heading), np.sin(heading)])
        new_distance, nearest_new = KDTree(new_nodes).query(attractors)
        nearest = np.where(new_distance < distance, nearest_new + len(points), nearest)
        distance = np.minimum(distance, new_distance)
        points, parents = np.concatenate([points, new_nodes]), np.concatenate([parents, growing])
    tips = np.ones(len(points))
    tips[parents[parents >= 0]] = 0
    for node in np.flatnonzero(parents >= 0)[::-1]:
        tips[parents[node]] += tips[node]
    return points, parents, tips


def _generate_faz_mask(
    rng: np.random.Generator, x_mm: np.ndarray, y_mm: np.ndarray, radius_mm: float
) -> np.ndarray:
    corners = np.linspace(-np.pi, np.pi, 14, endpoint=False)
    radii = radius_mm * (1 + 0.08 * rng.standard_normal(14) + 0.08 * np.cos(2 * corners + rng.uniform(0, 6)))
    distance = np.hypot(x_mm, y_mm)
    faz = distance < radii.max()
    faz[faz] = distance[faz] < np.interp(np.arctan2(y_mm[faz], x_mm[faz]), corners, radii, period=2 * np.pi)
    return faz


def _generate_capillary_mesh(
    rng: np.random.Generator, x_mm: np.ndarray, y_mm: np.ndarray, mesh_mm: float
) -> np.ndarray:
    """The walls of Voronoi cells, bent so that they wind, and coarser next to the fovea."""
    size, px_mm = len(x_mm), TRUTH_UM / 1000
    seed_density = 1 - 0.6 * np.exp(-(x_mm**2 + y_mm**2) / 0.5)
    margin = 40  # covers the displacement of the warp
    seed_density = np.pad(seed_density, margin, mode="edge")
    seeds = rng.random(seed_density.shape, dtype=np.float32) < seed_density * (px_mm / mesh_mm) ** 2
    _, cells = cv2.distanceTransformWithLabels((~seeds).view(np.uint8), cv2.DIST_L2, 5)
    columns, rows = np.meshgrid(*[np.arange(size, dtype=np.float32) + margin] * 2)
    bent = [
        grid
        + 2.6 * generate_smooth_field(rng, size, size / 13)
        + 7 * generate_smooth_field(rng, size, size / 45)
        for grid in (columns, rows)
    ]
    cells = cv2.remap(cells.astype(np.float32), bent[0], bent[1], cv2.INTER_NEAREST, None, cv2.BORDER_REFLECT)
    width = round(CAPILLARY_UM / TRUTH_UM)
    return cv2.morphologyEx(cells, cv2.MORPH_GRADIENT, np.ones((width, width), np.uint8)) > 0


def _add_acquisition_noise(rng: np.random.Generator, signal: np.ndarray) -> np.ndarray:
    """Add what a device adds: speckle, a noise floor, and a gain that drifts and differs by B-scan."""
    size = len(signal)
    gain = (1 + 0.04 * generate_smooth_field(rng, size, 3)) * (1 + 0.025 * rng.standard_normal((size, 1)))
    speckle = cv2.GaussianBlur(rng.standard_normal((size, size)), (3, 3), 0.5)
    image = 0.82 * gain * signal + speckle * (0.035 + 0.13 * np.sqrt(signal))
    return np.rint(255 * np.clip(image, 0, 1)).astype(np.uint8)


def _downsample_image(fine: np.ndarray, size: int) -> np.ndarray:
    return cv2.resize(fine.astype(np.float32), (size, size), interpolation=cv2.INTER_AREA)
