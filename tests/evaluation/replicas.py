"""Small labelled sets whose every figure has a closed form, and models for them."""

import numpy as np
import pandas as pd
from PIL import Image

NAMES = ("ILM", "OPL", "IS-OS", "IBRPE", "OBRPE")
HEIGHT, WIDTH = 64, 20
CONSENSUS = np.array([10, 20, 30, 40, 50])
GRADER_OFFSETS = (-1, 0, 2)
GRAY_LEVELS = np.array([10, 50, 90, 130, 170, 210], np.uint8)
# Case, rows by which its images lie below their consensus, and number of scans.
CASES = (
    ("AMD Part1/AMD (1).E2E", 1, 3),
    ("AMD Part2/AMD (1).E2E", 2, 1),
    ("DME/DME (4).E2E", 4, 1),
    ("DME/DME (5).E2E", 0, 1),
    ("Normal Part1/Normal (1).E2E", 3, 2),
    ("Normal Part2/Normal (2).E2E", 2, 1),
)


def create_image(shift=0, marker=0):
    """Six flat bands. `marker` makes it unlike any other image, without changing a label."""
    labels = (np.arange(HEIGHT)[:, None] >= CONSENSUS + shift).sum(axis=1)
    image = np.repeat(GRAY_LEVELS[labels][:, None], WIDTH, axis=1)
    image[0, :2] = divmod(marker, 16)
    return image


def create_boundary_table(offset=0):
    return pd.DataFrame({"x": range(WIDTH), **dict(zip(NAMES, CONSENSUS + float(offset), strict=True))})


def _create_parent(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_oct5k(root, cases=CASES):
    """Three graders. The last two columns are invalid, and wrong enough to change any mean."""
    keys = [
        (f"{case}/3-5-2018 9-00-00 AM/Image {n}", shift) for case, shift, count in cases for n in range(count)
    ]
    for marker, (key, shift) in enumerate(keys):
        Image.fromarray(create_image(shift, marker)).save(
            _create_parent(root / "Images/Images_Manual" / f"{key}.png")
        )
        for grader, offset in enumerate(GRADER_OFFSETS, start=1):
            table = create_boundary_table(offset)
            table.loc[WIDTH - 2 :, list(NAMES)] = [1, 2, 3, 4, 5]
            if grader == 2:
                table.loc[WIDTH - 2, "OPL"] = np.nan
            if grader == 3:
                table.loc[WIDTH - 1, "IBRPE"] = 6
            directory = root / f"Boundaries/Boundaries_Manual/Grading_{grader}"
            table.to_csv(_create_parent(directory / f"{key}.csv"), index=False)
    return root


def write_set(root, cases=3, **columns):
    """A `dataset.csv` directory with one image for each case; that of case n lies n rows too low."""
    for number in range(cases):
        Image.fromarray(create_image(number)).save(_create_parent(root / f"images/{number}.png"))
        create_boundary_table().to_csv(_create_parent(root / f"lines/{number}.csv"), index=False)
    rows = [(f"images/{n}.png", f"lines/{n}.csv", f"eye{n}") for n in range(cases)]
    sheet = pd.DataFrame(rows, columns=["image", "boundaries", "case"]).assign(**columns)
    sheet.to_csv(root / "dataset.csv", index=False)
    return root


def predict_scores(image):
    return -np.abs(image - GRAY_LEVELS[:, None, None] / np.float32(255))


def predict_labels(image):
    """The band of the nearest gray level: exact on clean images, and lost once their brightness changes."""
    return predict_scores(image).argmax(axis=0)


def predict_boundaries(image):
    labels = predict_labels(image)
    return np.stack([(labels <= k).sum(axis=0) for k in range(len(NAMES))]).astype(float)


def predict_normalized(image):
    low, high = np.median(image[2]), np.median(image[-1])
    return predict_labels((image - low) / (high - low) * (200 / 255) + 10 / 255)


def predict_constant(image):
    return np.repeat(CONSENSUS[:, None], image.shape[1], axis=1).astype(float)
