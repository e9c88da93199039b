"""Vascular disease of the neural retina: swelling, cysts, exudates and ischemia."""

import numpy as np

from octgauge.training.layers.synthesis.disease.tissue import (
    draw_lesion_site,
    draw_turbidity,
    fade_photoreceptors,
    paint_cystoid_spaces,
)
from octgauge.training.layers.synthesis.drawing import (
    BELOW_IMAGE,
    Random,
    draw_log_uniform,
    generate_bell,
    generate_dome,
    generate_smooth_noise,
)
from octgauge.training.layers.synthesis.retina import GCIPL, INL, ONL, OPL, OS, RNFL, Canvas, Retina


def add_edema(retina: Retina, rng: Random) -> None:
    width = retina.width
    extent = generate_bell(
        width, draw_lesion_site(retina, rng), draw_log_uniform(rng, 25, 240), rng.uniform(1.6, 3)
    )
    fractions = rng.dirichlet([0.35, 1.1, 1.4, 0.45, 3.2])
    swelling = np.stack([extent * np.exp(0.2 * generate_smooth_noise(rng, width, 35)) for _ in fractions])
    swelling *= draw_log_uniform(rng, 12, 150) * fractions[:, None]
    for stratum, max_growth in ((RNFL, 0.7), (GCIPL, 0.9), (OPL, 0.9)):
        swelling[stratum] = np.minimum(swelling[stratum], max_growth * retina.thickness[stratum])
    retina.thickness[:OS] += swelling

    def paint_edema(canvas: Canvas) -> None:
        edges, tissue = canvas.edges, canvas.generate_texture(rng.uniform(0.03, 0.16))
        levels = [canvas.mix_level(GCIPL, rng.uniform(low, 0.9)) for low in (0.65, 0.4, 0.35)]
        blend = extent * rng.uniform(0, 0.65)  # swollen layers lose their contrast
        canvas.paint_band(edges[GCIPL], edges[OS] - 3, gain=1 - blend, add=blend * levels[0], pattern=tissue)
        for stratum, level in zip((INL, ONL), levels[1:], strict=True):
            rows = swelling[stratum] * retina.scale
            top = edges[stratum] + 0.5
            bottom = np.maximum(edges[stratum + 1] - 7 * retina.scale * (stratum == ONL), top)
            blend = np.minimum(rows / 22, 0.85)
            canvas.paint_band(top, bottom, gain=1 - blend, add=blend * level, pattern=tissue, softness=3)
            if rng.random() < 0.72:
                nuclei = rng.uniform(0, 0.45) * rows * (stratum == ONL)  # fluid collects in Henle's layer
                paint_cystoid_spaces(canvas, top, np.maximum(bottom - nuclei, top), rows, rng)
        if rng.random() < 0.12:
            bottom = (edges[GCIPL] + edges[INL]) / 2 + 2
            paint_cystoid_spaces(canvas, edges[GCIPL] + 1, bottom, swelling[GCIPL] * rng.uniform(0.4, 1), rng)
        attenuation = np.exp(-swelling.sum(axis=0) / rng.uniform(130, 600))
        streaks = 1 + 0.12 * extent * generate_smooth_noise(rng, width, 7)
        canvas.paint_band(edges[OS] - 6, BELOW_IMAGE, gain=attenuation * streaks, softness=6)

    retina.painters.append(paint_edema)
    if rng.random() < 0.5:
        fade_photoreceptors(retina, extent, rng)
    if rng.random() < 0.55:
        add_bright_foci(retina, rng)


def add_foveal_cyst(retina: Retina, rng: Random) -> None:
    """Add large cavities under a thin roof: in the ONL, or in the INL, where they displace the OPL."""
    width, site = retina.width, draw_lesion_site(retina, rng)
    radius, height = rng.uniform(8, 50), rng.uniform(12, 125)
    if rng.random() < 0.3:  # confluent cavities
        radius, height = rng.uniform(45, 130), rng.uniform(50, 170)
    stratum = INL if rng.random() < 0.5 else ONL
    elevation = height * generate_bell(width, site, radius * rng.uniform(1.6, 3.5))
    core = generate_bell(width, site, radius * 1.1, rng.uniform(4, 10))
    thinning = retina.thickness[:ONL] * rng.uniform(0.1, 0.85) * generate_bell(width, site, radius * 1.2, 3)
    retina.thickness[:ONL] -= thinning
    retina.thickness[ONL] += elevation + thinning.sum(axis=0)
    flank_rows = elevation * (1 - core) * rng.uniform(0, 0.35)
    displaced = flank_rows + (stratum == INL) * core * np.maximum(
        retina.thickness[ONL] - flank_rows - rng.uniform(8, 12 + 0.35 * height), 0
    )
    retina.thickness[ONL] -= displaced
    retina.thickness[INL] += displaced

    def paint_foveal_cyst(canvas: Canvas) -> None:
        edges, tissue = canvas.edges, canvas.generate_texture(0.1)
        blend, level = np.minimum(elevation / 25, 0.85), canvas.mix_level(GCIPL, rng.uniform(0.45, 0.95))
        floor = np.maximum(edges[OS] - rng.uniform(5, 16) * retina.scale, edges[ONL])
        for top, bottom in ((edges[INL] + 1, edges[OPL]), (edges[ONL] + 1, floor)):
            canvas.paint_band(top, bottom, gain=1 - blend, add=blend * level, pattern=tissue, softness=3)
        if rng.random() < 0.65:
            paint_cystoid_spaces(canvas, edges[ONL] + 1, floor, elevation * (core < 0.3) * 0.5, rng)
            paint_cystoid_spaces(canvas, edges[INL] + 1, edges[OPL], flank_rows * (core < 0.3), rng)
        top = edges[stratum] + 1
        bottom = np.maximum(floor if stratum == ONL else edges[OPL], top)
        shape = generate_dome(width, site, radius * 1.15, rng.uniform(0.1, 0.45))
        for _ in range(rng.choice([0, 1, 2, 4])):  # stretched Mueller cells divide the cavity
            distance = np.abs(np.arange(width) - rng.normal(site, radius * 0.6)) - rng.uniform(0.5, 3)
            shape *= np.clip(distance / rng.uniform(2, 8 + radius / 4), 0, 1) ** 0.3
        middle, half = (top + bottom) / 2, shape * (bottom - top) / 2
        canvas.paint_cysts(middle - half, middle + half, draw_turbidity(rng))

    retina.painters.append(paint_foveal_cyst)
    if rng.random() < 0.5:
        fade_photoreceptors(retina, elevation / height, rng)


def add_microcysts(retina: Retina, rng: Random) -> None:
    """Add small cysts in a barely thickened INL."""
    extent = generate_bell(retina.width, rng.uniform(0, retina.width), draw_log_uniform(rng, 10, 90), 3)
    retina.thickness[INL] += extent * rng.uniform(2, 9)

    def paint_microcysts(canvas: Canvas) -> None:
        paint_cystoid_spaces(canvas, canvas.edges[INL] + 0.5, canvas.edges[OPL], 8 * extent, rng)

    retina.painters.append(paint_microcysts)


def add_bright_foci(retina: Retina, rng: Random) -> None:
    """Add exudates or migrating pigment, with their shadows."""

    def paint_bright_foci(canvas: Canvas) -> None:
        width, edges, centre = retina.width, canvas.edges, rng.uniform(0, retina.width)
        transmission = np.ones(width)
        for _ in range(rng.integers(1, 3)):
            middle, half = np.zeros((2, width))
            for _ in range(rng.integers(1, 9)):
                x, radius = int(np.clip(rng.normal(centre, 45), 0, width - 1)), draw_log_uniform(rng, 1, 7)
                shape = generate_dome(width, x, radius, 0.5)
                middle[shape > 0] = rng.uniform(*sorted((edges[INL, x], edges[OS, x] - 3)))
                half = np.where(shape > 0, shape * radius * rng.uniform(0.7, 1.6) * retina.scale, half)
                transmission *= 1 - (radius > 2.5) * rng.uniform(0.2, 0.7) * generate_bell(width, x, radius)
            canvas.paint_band(middle + half, np.where(half > 0, BELOW_IMAGE, 0), gain=transmission)
            canvas.paint_exudate(middle - half, middle + half, rng.uniform(0.4, 0.8))

    retina.painters.append(paint_bright_foci)


def add_exudate_plaque(retina: Retina, rng: Random) -> None:
    """Add confluent hard exudates: as bright and as wide as the RPE, which they shadow."""
    width, site = retina.width, rng.uniform(0, retina.width)
    radius, size = draw_log_uniform(rng, 8, 50), draw_log_uniform(rng, 5, 24)
    retina.thickness[ONL] += size * rng.uniform(0.3, 1.5) * generate_bell(width, site, 1.8 * radius)
    roughness = np.clip(0.7 + 0.45 * generate_smooth_noise(rng, width, rng.uniform(3, 9)), 0, 1.3)
    rows = size * generate_dome(width, site, radius, 0.4) * roughness

    def paint_exudate_plaque(canvas: Canvas) -> None:
        edges, half = canvas.edges, rows * retina.scale / 2
        middle = edges[OPL] + rng.uniform(0, 0.6) * (edges[OS] - edges[OPL])
        middle = middle + 3 * generate_smooth_noise(rng, width, 10)
        canvas.paint_band(
            middle + half, BELOW_IMAGE, gain=np.exp(-rows / size * rng.uniform(0.4, 1.6)), softness=3
        )
        canvas.paint_exudate(middle - half, middle + half, rng.uniform(0.55, 0.9))

    retina.painters.append(paint_exudate_plaque)


def add_inner_ischemia(retina: Retina, rng: Random) -> None:
    """Add an arterial occlusion: swollen, bright inner layers that shadow the outer retina."""
    extent = generate_bell(retina.width, rng.uniform(0, retina.width), draw_log_uniform(rng, 60, 900), 4)
    retina.thickness[:ONL] *= 1 + extent * rng.uniform(0.1, 0.8, (ONL, 1))
    opacity = extent * np.minimum(retina.thickness[GCIPL:ONL].sum(axis=0) / 35, 1)

    def paint_inner_ischemia(canvas: Canvas) -> None:
        edges, blend = canvas.edges, opacity * rng.uniform(0.35, 0.85)
        level, pattern = canvas.mix_level(GCIPL, rng.uniform(1.2, 1.8)), canvas.generate_texture(0.05)
        canvas.paint_band(
            edges[GCIPL], edges[ONL], gain=1 - blend, add=blend * level, pattern=pattern, softness=4
        )
        shadow = opacity * rng.uniform(0.15, 0.7)
        canvas.paint_band(
            edges[ONL], BELOW_IMAGE, gain=1 - shadow, add=shadow * canvas.background, softness=10
        )

    retina.painters.append(paint_inner_ischemia)
