"""Small graded sets of phantoms: one with a dataset.csv, and a replica of the AROMA download."""

from functools import cache

import cv2
import numpy as np
import pandas as pd

from octgauge.octa.quality.grades import IMAGE_ARTIFACTS
from octgauge.simulation.degradations.angiogram.artifacts import simulate_artifact
from octgauge.simulation.phantoms.angiogram import generate_angiogram_phantom

# The paper's Table 3, which differs from our column names.
AROMA_HEADINGS = {
    "motion": "Motion/Blink",
    "tilt": "Tilt",
    "defocus": "Focus",
    "decentration": "Decentration/Z-offset",
    "shadow": "Shadow/Masking",
    "faz_segmentation": "FAZ segmentation",
    "refractive_shift": "Refractive Shift",
}


@cache
def get_phantom(seed=0, slab="superficial", **options):
    """Drawn once for all the tests: never change its arrays."""
    return generate_angiogram_phantom(seed, slab=slab, **options)


def add_artifact(image, family, grade, seed=0):
    return cv2.convertScaleAbs(
        simulate_artifact(image, family, grade, np.random.default_rng(seed)), alpha=255
    )


def _create_angiogram(number, slab="superficial"):
    """Eight views of one phantom; every second one is ruined by motion."""
    image = np.rot90(get_phantom(0, slab).image, 2 * (number // 2))
    image = image[:, ::-1] if number % 8 > 3 else image
    for seed in (number, number + 100):  # two draws, since one can lie on the border of grade 2
        image = add_artifact(image, "motion", 3 * (number % 2), seed)
    return image


def write_listed_set(directory, count=12):
    """Two scans to an eye, and two readings of each. The last three eyes are for testing."""
    (directory / "images").mkdir(parents=True)
    rows = []
    for number in range(count):
        cv2.imwrite(str(directory / f"images/{number}.png"), _create_angiogram(number))
        split = "test" if number >= count - 6 else "validation" if number >= count - 8 else "train"
        grades = dict.fromkeys(IMAGE_ARTIFACTS, 0) | {"motion": 3 * (number % 2)}
        scan = {"image": f"images/{number}.png", "case": f"eye{number // 2}", "split": split}
        rows += [scan | {"grader": grader} | grades for grader in ("A", "B")]
    pd.DataFrame(rows).to_csv(directory / "dataset.csv", index=False)
    return directory


def write_ari_images(directory, name, number=0, faz=None):
    """The 14 images of the paper's Figure 1."""
    directory.mkdir(parents=True, exist_ok=True)
    faz = (
        np.rot90(get_phantom().faz, 2 * (number // 2))[:, :: -1 if number % 8 > 3 else 1]
        if faz is None
        else faz
    )
    images = {"FAZAreaMap": 255 * faz.astype(np.uint8)}
    for slab, suffix in (("Superficial", ""), ("Deep", "ProjectionRemoved"), ("Retina", "")):
        angiogram = _create_angiogram(number, "deep" if slab == "Deep" else "superficial")
        trace = 255 * (angiogram > angiogram.mean()).astype(np.uint8)
        stem = f"{slab}AngioEnface{suffix}"
        images |= {
            f"{slab}StructuralEnface": 90 + cv2.blur(angiogram, (9, 9)) // 2,
            stem: angiogram,
            f"{stem}VesselTrace": trace,
            f"{stem}VesselMapOverlay": cv2.applyColorMap(cv2.blur(trace, (31, 31)), cv2.COLORMAP_JET),
        }
    outline = cv2.morphologyEx(images["FAZAreaMap"], cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
    images["RetinaSlabWithFAZ"] = np.where(outline[..., None], np.uint8([0, 255, 255]), angiogram[..., None])
    for kind, image in images.items():
        cv2.imwrite(str(directory / f"{name}_{kind}.png"), image, [cv2.IMWRITE_PNG_COMPRESSION, 0])


def create_aroma_row(motion=0, **cells):
    return (
        cells | {"Signal strength": 8} | dict.fromkeys(AROMA_HEADINGS.values(), 0) | {"Motion/Blink": motion}
    )


def write_aroma_replica(directory, patients=6):
    """Two scans for each patient, each in its own directory. The first patient's are both good."""
    rows = []
    for index in range(2 * patients):
        patient, number = index // 2 + 1, index if index > 1 else 2 * index
        name = f"P{patient:03d}_V{index % 2 + 1}"
        write_ari_images(directory / "images" / name, name, number)
        rows.append(create_aroma_row(3 * (number % 2), Scan=name, Patient=f"P{patient:03d}"))
    pd.DataFrame(rows).to_csv(directory / "grades.csv", index=False)
    return directory
