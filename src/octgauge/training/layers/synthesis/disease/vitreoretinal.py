"""The vitreous and its interface with the retina: haze, the hyaloid, membranes, traction and holes."""

import numpy as np

from octgauge.training.layers.synthesis.disease.tissue import draw_lesion_site, paint_cystoid_spaces
from octgauge.training.layers.synthesis.drawing import (
    BELOW_IMAGE,
    Random,
    draw_log_uniform,
    generate_bell,
    generate_dome,
    generate_smooth_noise,
)
from octgauge.training.layers.synthesis.retina import (
    FLUID,
    GCIPL,
    INL,
    ONL,
    OPL,
    OS,
    RNFL,
    RPE,
    Canvas,
    Retina,
)


def _paint_hyaloid(canvas: Canvas, curve: np.ndarray, scale: float, rng: Random) -> None:
    curve = np.minimum(curve, canvas.edges[RNFL])
    brightness = draw_log_uniform(rng, 0.08, 0.6) * np.exp(0.3 * generate_smooth_noise(rng, len(curve), 25))
    top = curve - rng.uniform(1.2, 4.5) * scale
    canvas.paint_band(top, curve, add=brightness, pattern=canvas.generate_texture(0.1), softness=2)
    canvas.paint_band(top - rng.uniform(5, 60), top, add=rng.uniform(0, 0.07), softness=5)


def _paint_opacity(canvas: Canvas, column: float, row: float, radius: float, rng: Random) -> None:
    width = canvas.image.shape[1]
    half = generate_dome(width, column, radius, 0.5) * rng.uniform(2, 9)
    middle = row + 3 * generate_smooth_noise(rng, width, 12)
    pattern = canvas.generate_texture(0.2)
    canvas.paint_band(middle - half, middle + half, add=rng.uniform(0.1, 0.5), pattern=pattern, softness=3)


def add_detached_hyaloid(retina: Retina, rng: Random) -> None:
    def paint_detached_hyaloid(canvas: Canvas) -> None:
        x = np.linspace(-1, 1, retina.width)
        curve = (
            np.polyval(np.polyfit(x, canvas.edges[RNFL], 2), x) - draw_log_uniform(rng, 3, 80) * retina.scale
        )
        curve += rng.normal(0, 15) * x + rng.uniform(0, 12) * generate_smooth_noise(rng, retina.width, 90)
        _paint_hyaloid(canvas, curve, retina.scale, rng)

    retina.painters.append(paint_detached_hyaloid)


def add_vitreous_haze(retina: Retina, rng: Random) -> None:
    """Add scattering gel with pockets and floaters, which sensitive devices and bright exports show."""

    def paint_vitreous_haze(canvas: Canvas) -> None:
        surface, haze = canvas.edges[RNFL], canvas.measure_level(GCIPL) * draw_log_uniform(rng, 0.08, 0.5)
        pockets = np.maximum(generate_smooth_noise(rng, retina.width, 70), 0) * rng.uniform(0, 50)
        gel = canvas.generate_texture(rng.uniform(0.05, 0.3))
        canvas.paint_band(-10, surface - pockets, add=haze, pattern=gel, softness=rng.uniform(1.5, 4))
        for _ in range(rng.integers(4)):
            row = surface.min() - rng.uniform(12, 70)
            _paint_opacity(canvas, rng.uniform(0, retina.width), row, draw_log_uniform(rng, 2, 25), rng)

    retina.painters.append(paint_vitreous_haze)


def add_epiretinal_membrane(retina: Retina, rng: Random) -> None:
    """Add a taut bright sheet on a thickened, wrinkled inner retina."""
    extent = generate_bell(retina.width, draw_lesion_site(retina, rng), rng.uniform(60, 260), 4)
    retina.thickness[GCIPL:OS] *= 1 + extent * rng.uniform(0, 0.9, (4, 1))
    retina.thickness[GCIPL:ONL] += extent * rng.uniform(0, 7)
    folds = extent * np.maximum(generate_smooth_noise(rng, retina.width, rng.uniform(5, 14)), 0)
    folds = np.minimum(folds * rng.uniform(0, 7), 0.6 * retina.thickness[GCIPL])
    retina.thickness[GCIPL] -= folds

    def paint_epiretinal_membrane(canvas: Canvas) -> None:
        sheet = canvas.edges[RNFL] - folds * retina.scale
        thickness = (extent > 0.3) * rng.uniform(1.5, 3) * retina.scale
        canvas.paint_band(sheet, sheet + thickness, gain=0.3, add=rng.uniform(0.45, 0.8))

    retina.painters.append(paint_epiretinal_membrane)


def add_traction(retina: Retina, rng: Random) -> None:
    """Add a hyaloid that pulls the retina into a peak, with cysts below it."""
    site, radius = draw_lesion_site(retina, rng), rng.uniform(12, 50)
    elevation = rng.uniform(15, 80) * generate_bell(retina.width, site, radius, rng.uniform(1.1, 2.5))
    stratum = INL if rng.random() < 0.5 else ONL
    retina.thickness[stratum] += elevation

    def paint_traction(canvas: Canvas) -> None:
        edges = canvas.edges
        bottom = edges[stratum] + elevation * retina.scale
        level, blend = canvas.mix_level(GCIPL, 0.7), np.minimum(elevation / 20, 0.8)
        canvas.paint_band(
            edges[stratum], bottom, gain=1 - blend, add=blend * level, pattern=canvas.generate_texture(0.1)
        )
        paint_cystoid_spaces(canvas, edges[stratum] + 1, bottom, elevation, rng)
        distance = np.abs(np.arange(retina.width) - site)
        peak = edges[RNFL, distance.argmin()] + rng.uniform(0, 8)
        _paint_hyaloid(canvas, peak - rng.uniform(0, 4) * np.sqrt(distance), retina.scale, rng)

    retina.painters.append(paint_traction)


def add_macular_hole(retina: Retina, rng: Random) -> None:
    """Add a full-thickness hole with overhanging edges. In it, every layer above the RPE is empty."""
    width, site, radius = retina.width, draw_lesion_site(retina, rng), draw_log_uniform(rng, 5, 45)
    distance = np.abs(np.arange(width) - site) - radius
    swelling = np.exp(-((np.maximum(distance, 0) / rng.uniform(25, 70)) ** 2)) * rng.uniform(0, 65)
    inner_fraction = rng.uniform(0.1, 0.4)
    retina.thickness[INL] += swelling * inner_fraction
    retina.thickness[ONL] += swelling * (1 - inner_fraction)
    profile = np.sqrt(1 - (1 - np.clip(distance / draw_log_uniform(rng, 2, 30), 0, 1)) ** 2)
    overhang = retina.thickness[:FLUID].sum(axis=0) * (1 - profile) * rng.uniform(0, 0.65)
    retina.thickness[:FLUID] *= profile
    retina.thickness[FLUID] += overhang
    retina.thickness[FLUID:RPE] *= distance > 0
    retina.thickness[RPE] *= 1 - rng.uniform(0.1, 0.35) * (1 - profile)

    def paint_macular_hole(canvas: Canvas) -> None:
        edges, rows = canvas.edges, swelling * (profile > 0.75)
        level, blend = canvas.mix_level(GCIPL, rng.uniform(0.5, 0.9)), np.minimum(swelling / 30, 0.8)
        canvas.paint_band(
            edges[INL], edges[FLUID], gain=1 - blend, add=blend * level, pattern=canvas.generate_texture(0.1)
        )
        paint_cystoid_spaces(canvas, edges[ONL], np.maximum(edges[OS] - 8, edges[ONL]), 0.6 * rows, rng)
        paint_cystoid_spaces(canvas, edges[INL], edges[OPL], inner_fraction * rows, rng)
        level = max(canvas.background, 0.02)
        canvas.paint_band(
            edges[FLUID], edges[RPE], gain=0, add=level, pattern=canvas.generate_texture(0.03, 2 * level)
        )
        canvas.paint_band(edges[-1], BELOW_IMAGE, gain=1 + rng.uniform(0.1, 0.5) * (distance < 0))
        if rng.random() < 0.4:  # an operculum
            _paint_opacity(canvas, site, edges[RNFL].min() - rng.uniform(0, 40), rng.uniform(6, 20), rng)

    retina.painters.append(paint_macular_hole)
