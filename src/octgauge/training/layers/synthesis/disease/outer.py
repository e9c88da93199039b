"""Disease of the photoreceptors, the subretinal space and the RPE."""

import numpy as np

from octgauge.training.layers.synthesis.disease.tissue import draw_lesion_site, fade_photoreceptors
from octgauge.training.layers.synthesis.drawing import (
    BELOW_IMAGE,
    Random,
    draw_log_uniform,
    generate_bell,
    generate_dome,
    generate_smooth_noise,
)
from octgauge.training.layers.synthesis.retina import (
    DEPOSIT,
    FLUID,
    GCIPL,
    MATERIAL,
    ONL,
    OPL,
    OS,
    RPE,
    Canvas,
    Retina,
)


def _smooth_profile(profile: np.ndarray, radius: int) -> np.ndarray:
    window = np.hanning(2 * radius + 1)
    return np.convolve(np.pad(profile, radius, "edge"), window / window.sum(), "valid")


def add_photoreceptor_loss(retina: Retina, rng: Random) -> None:
    extent = generate_bell(retina.width, draw_lesion_site(retina, rng), rng.uniform(15, 200), 4)
    fade_photoreceptors(retina, extent, rng)


def add_subretinal_fluid(retina: Retina, rng: Random) -> None:
    """Add a serous detachment, shallow or tall, of the neural retina."""
    radius = draw_log_uniform(rng, 10, 190)
    shape = generate_dome(retina.width, draw_lesion_site(retina, rng), radius, rng.uniform(0.8, 1.9))
    _fill_subretinal_space(retina, shape * np.clip(radius * draw_log_uniform(rng, 0.1, 1.2), 5, 115), rng)


def _add_adjacent_fluid(retina: Retina, rng: Random) -> None:
    """Fill the gap that the retina spans beside and between elevations."""
    elevation = retina.thickness[MATERIAL] + retina.thickness[DEPOSIT]
    surface = _smooth_profile(elevation, int(rng.integers(20, 70))) * rng.uniform(1, 1.7)
    side = np.clip(0.9 + generate_smooth_noise(rng, retina.width, 90), 0, 1)
    _fill_subretinal_space(retina, np.clip(surface - elevation - 1, 0, 60) * side, rng)


def _fill_subretinal_space(retina: Retina, height: np.ndarray, rng: Random) -> None:
    detached = np.minimum(height / 7, 1)
    roughness = rng.uniform(0, 2) * np.abs(generate_smooth_noise(rng, retina.width, rng.uniform(3, 9)))
    elongation = np.minimum(detached * (rng.uniform(0, 8) + roughness), height / 2)
    elongation *= rng.random() < 0.7  # over a neovascular lesion the outer segments are often lost
    retina.thickness[FLUID] += height - elongation
    retina.thickness[OS] += elongation
    retina.thickness[RPE] *= 1 - detached * rng.uniform(0.1, 0.4)

    def paint_subretinal_space(canvas: Canvas) -> None:
        edges = canvas.edges
        blend, level = detached * rng.uniform(0.2, 1), canvas.mix_level(GCIPL, rng.uniform(0.5, 1.4))
        pattern = canvas.generate_texture(0.12)
        canvas.paint_band(edges[OS] - 1, edges[FLUID], gain=1 - blend, add=blend * level, pattern=pattern)
        turbidity = rng.uniform(0, 0.22) if rng.random() < 0.7 else rng.uniform(0.2, 0.5)
        level = max(canvas.mix_level(GCIPL, turbidity), 0.02)
        pattern = canvas.generate_texture(rng.uniform(0, 0.12), level * rng.uniform(1, 2))
        canvas.paint_band(
            edges[FLUID], edges[MATERIAL], gain=0, add=level, pattern=pattern, softness=rng.uniform(1.5, 3.5)
        )
        canvas.paint_band(edges[RPE] - 1, BELOW_IMAGE, gain=np.exp(-height / rng.uniform(150, 900)))

    retina.painters.append(paint_subretinal_space)


def add_subretinal_material(retina: Retina, rng: Random, site: float | None = None) -> None:
    """Add blood, fibrin or a vitelliform deposit on the RPE."""
    width, radius = retina.width, draw_log_uniform(rng, 14, 130)
    site = draw_lesion_site(retina, rng) if site is None else site
    lumps = np.exp(rng.uniform(0, 0.3) * generate_smooth_noise(rng, width, rng.uniform(12, 50)))
    height = generate_dome(width, site, radius, rng.uniform(0.8, 1.5)) * lumps
    height *= np.clip(radius * draw_log_uniform(rng, 0.15, 1), 6, 70)
    retina.thickness[MATERIAL] += height
    covered = np.minimum(height / 8, 1)
    retina.thickness[OS] *= 1 - covered * rng.uniform(0, 0.6)
    retina.thickness[RPE] *= 1 - covered * rng.uniform(0.1, 0.35)
    retina.thickness[ONL] *= 1 - covered * rng.uniform(0, 0.4)

    def paint_subretinal_material(canvas: Canvas) -> None:
        edges, level = canvas.edges, canvas.mix_level(RPE, rng.uniform(0.5, 1))
        tissue = canvas.generate_texture(rng.uniform(0.04, 0.16))
        canvas.paint_band(edges[MATERIAL], edges[RPE], gain=0, add=level, pattern=tissue, softness=3)
        blend = covered * rng.uniform(0.1, 0.8)
        for top, bottom in ((edges[OS], edges[FLUID]), (edges[RPE], edges[DEPOSIT])):
            canvas.paint_band(top, bottom, gain=1 - blend, add=blend * level, pattern=tissue, softness=3)
        shadow, middle = np.exp(-height / draw_log_uniform(rng, 35, 400)), (edges[MATERIAL] + edges[RPE]) / 2
        canvas.paint_band(
            middle + 4, BELOW_IMAGE, gain=shadow, add=(1 - shadow) * canvas.background, softness=20
        )

    retina.painters.append(paint_subretinal_material)
    if rng.random() < 0.35:
        _add_adjacent_fluid(retina, rng)


def _lift_rpe(retina: Retina, height: np.ndarray, reflectivity: float, rng: Random) -> None:
    lifted = np.minimum(height / 8, 1)
    retina.thickness[DEPOSIT] += height
    retina.thickness[ONL] -= np.minimum(
        height * rng.uniform(0.3, 0.8), retina.thickness[ONL] * rng.uniform(0.2, 0.7)
    )
    retina.thickness[OS] *= 1 - lifted * rng.uniform(0.1, 0.7)
    retina.thickness[RPE] *= 1 - lifted * rng.uniform(0.1, 0.45)
    # The inner retina drapes smoothly over the elevations.
    retina.thickness[ONL] += np.maximum(_smooth_profile(height, 20) - height, 0) * rng.uniform(0, 0.8)

    def paint_rpe(canvas: Canvas) -> None:
        edges, level = canvas.edges, canvas.mix_level(RPE, reflectivity)
        gap, floor = edges[-1] - edges[DEPOSIT], canvas.background
        tissue = canvas.generate_texture(rng.uniform(0.04, 0.22), level)
        canvas.paint_band(
            edges[DEPOSIT], edges[-1], gain=0, add=level, pattern=tissue, softness=rng.uniform(2, 5)
        )
        if rng.random() < 0.4:  # tissue adheres to the RPE's underside, with fluid beneath it
            cleft, gain = edges[DEPOSIT] + np.maximum(gap * rng.uniform(0.2, 0.8), 8), rng.uniform(0.1, 0.6)
            canvas.paint_band(
                cleft, edges[-1], gain=gain, add=(1 - gain) * floor, softness=rng.uniform(2, 14)
            )
        membrane = np.minimum(gap, rng.uniform(1.2, 2.8) * retina.scale)
        brightness = canvas.mix_level(RPE, rng.uniform(0.5, 1)) / 2 + rng.uniform(0, 0.1)
        canvas.paint_band(edges[-1] - membrane, edges[-1], gain=0.5, add=brightness, pattern=tissue)
        shadow = np.exp(-height / draw_log_uniform(rng, 35, 300))
        canvas.paint_band(
            edges[DEPOSIT] + gap * 0.6, BELOW_IMAGE, gain=shadow, add=(1 - shadow) * floor, softness=16
        )

    retina.painters.append(paint_rpe)
    if rng.random() < 0.6:
        fade_photoreceptors(retina, lifted, rng)


def add_drusen(retina: Retina, rng: Random) -> None:
    height, centre = np.zeros(retina.width), draw_lesion_site(retina, rng)
    for _ in range(rng.integers(1, 12)):
        radius = draw_log_uniform(rng, 4, 32)
        shape = generate_dome(retina.width, rng.normal(centre, 90), radius, rng.uniform(0.7, 1.6))
        height = np.maximum(height, shape * radius * rng.uniform(0.35, 1.3))
    _lift_rpe(retina, height, rng.uniform(0.25, 0.75), rng)


def add_pigment_epithelial_detachment(retina: Retina, rng: Random) -> None:
    width, radius = retina.width, draw_log_uniform(rng, 24 if rng.random() < 0.7 else 110, 240)
    shape = generate_dome(width, draw_lesion_site(retina, rng), radius, rng.uniform(0.55, 1.5))
    is_serous = rng.random() < 0.3
    roughness = rng.uniform(0, 0.08 if is_serous else 0.4)
    shape *= np.exp(roughness * generate_smooth_noise(rng, width, rng.uniform(12, 50)))
    height = shape * min(radius * draw_log_uniform(rng, 0.4 if is_serous else 0.1, 1.6), 140)
    _lift_rpe(retina, height, rng.uniform(0, 0.18) if is_serous else rng.uniform(0.25, 0.85), rng)
    if rng.random() < 0.5:
        (_add_adjacent_fluid if rng.random() < 0.7 else add_subretinal_fluid)(retina, rng)


def add_neovascular_scar(retina: Retina, rng: Random) -> None:
    """Add layered tissue on Bruch's membrane, often under subretinal material."""
    width, site, radius = retina.width, draw_lesion_site(retina, rng), draw_log_uniform(rng, 35, 260)
    lumps = np.exp(rng.uniform(0.1, 0.4) * generate_smooth_noise(rng, width, rng.uniform(15, 60)))
    height = generate_dome(width, site, radius, rng.uniform(0.7, 1.5)) * lumps * draw_log_uniform(rng, 8, 100)
    _lift_rpe(retina, height, rng.uniform(0.45, 1), rng)

    def paint_neovascular_scar(canvas: Canvas) -> None:
        edges = canvas.edges
        for _ in range(rng.integers(4)):
            sheet = edges[-1] - (edges[-1] - edges[DEPOSIT]) * rng.uniform(0.15, 0.85)
            contrast = rng.normal(0, 0.3) * (1 + generate_smooth_noise(rng, width, 40) / 2)
            gain = np.maximum(1 + np.minimum(height / 15, 1) * contrast, 0.3)
            canvas.paint_band(sheet - rng.uniform(2, 6), sheet, gain=gain, softness=3)

    retina.painters.append(paint_neovascular_scar)
    if rng.random() < 0.7:
        add_subretinal_material(retina, rng, rng.normal(site, radius * 0.3))


def add_atrophy(retina: Retina, rng: Random) -> None:
    """Remove the outer retina and the RPE, so that more light reaches the choroid."""
    extent = generate_bell(retina.width, draw_lesion_site(retina, rng), draw_log_uniform(rng, 12, 170), 6)
    for stratum, loss in ((OPL, 0.4), (ONL, 0.85), (OS, 0.95), (RPE, 0.75)):
        retina.thickness[stratum] *= 1 - extent * loss * rng.uniform(0.75, 1)
    fade_photoreceptors(retina, extent, rng)

    def paint_atrophy(canvas: Canvas) -> None:
        bruch, depth = canvas.edges[-1], rng.uniform(40, 130) * retina.scale
        canvas.paint_band(canvas.edges[OS], bruch, gain=1 - extent * rng.uniform(0, 0.3))
        light = extent * np.maximum(1 + 0.3 * generate_smooth_noise(rng, retina.width, 6), 0)
        canvas.paint_band(bruch + 1, bruch + depth, gain=1 + light * rng.uniform(0.2, 0.8), add=light * 0.06)
        canvas.paint_band(
            bruch + depth, bruch + 2 * depth, gain=1 + light * 0.4, add=light * 0.05, softness=9
        )

    retina.painters.append(paint_atrophy)
