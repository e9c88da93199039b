"""From what a reader returned to the scans that are measured, or to the reason why there is none."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from octgauge.core.errors import ReadError
from octgauge.core.geometry import AngioGeometry, Crop, Pattern
from octgauge.core.modality import Modality
from octgauge.core.reasons import Reason
from octgauge.core.scan import AngioScan, EnFaceContent, OctScan, Scan, compute_volume_id
from octgauge.readers.intensity import to_display_uint8
from octgauge.readers.source import ReadResult
from octgauge.triage.box import Box
from octgauge.triage.classifier import ANY_BSCAN, ImageClass, ImageClassifier
from octgauge.triage.false_color import invert_color_map, is_colored
from octgauge.triage.screenshot import Panel, ScanLocator

MIN_SIDE_PX = 32
# A degraded scan that passes is graded poor, while a skipped one is lost, so the threshold favors scans.
MIN_SCAN_PROBABILITY = 0.35
MIN_ROTATED_FRACTION = 0.7  # of the probability that the image is a B-scan at all
MIN_CONVERTED_PROBABILITY = 0.8  # that an inverted or false-color image shows a scan once converted
OVERRULING_PROBABILITY = 0.95  # needed to contradict a format, a device's file name or the user
RETINAL_SLABS = ("superficial", "deep")  # other slabs may be as grainy as noise, or nearly empty


def identify_scans(
    read_result: ReadResult, modality: Modality | None = None, model: Path | None = None
) -> list[Scan]:
    """Return the scans in a read result, each of the right modality and cropped from any screenshot.

    Parameters
    ----------
    read_result
        What a reader returned.
    modality
        What the images show, for formats that do not state it; None lets the classifier decide.
    model
        A triage model to use in place of the shipped one.

    Raises
    ------
    ReadError
        If there is nothing that may be measured.
    """
    scan, classifier = read_result.scan, ImageClassifier(model)
    if scan is None:
        raise read_result.error or ReadError("The file holds no scan.")
    if isinstance(scan, AngioScan):
        return [_crop_named_angiogram(scan, classifier, is_forced=modality is Modality.OCTA)]
    is_tiny = min(scan.pixels.shape[1:]) < MIN_SIDE_PX
    if read_result.modality_assumed:
        if is_tiny:
            raise _build_skip_error(f"The image is under {MIN_SIDE_PX} pixels on a side")
        return _identify_plain_image(scan, read_result, modality, classifier)
    if not is_tiny and scan.pattern is not Pattern.CIRCLE:  # the classifier was not trained on circles
        _require_upright(classifier.predict_volume(scan.pixels), OVERRULING_PROBABILITY)
    return [scan]


def _identify_plain_image(
    scan: OctScan, read_result: ReadResult, modality: Modality | None, classifier: ImageClassifier
) -> list[Scan]:
    frames, panels = _undo_display_mapping(scan.pixels, read_result.colour, modality, classifier)
    scans: list[Scan] = []
    for box, probabilities in panels:
        pixels = np.ascontiguousarray(frames[:, box.top : box.bottom, box.left : box.right])
        if len(pixels) > 1:
            probabilities = classifier.predict_volume(pixels)
        _require_scan_content(pixels, probabilities)
        crop = _describe_crop(box, frames.shape[1:])
        # Each panel gets the ID that it would have as a file of its own.
        scan_id = scan.scan_id if len(panels) == 1 else compute_volume_id(pixels)
        if ((len(panels) == 1 and modality) or _choose_modality(probabilities)) is Modality.OCTA:
            if len(pixels) > 1:
                raise ReadError(
                    "These are angiograms, not a volume. Save one to a file, and check them without --stack.",
                    Reason.UNSUPPORTED,
                )
            images = {(read_result.slab, EnFaceContent.ANGIO): pixels[0]}
            geometry = AngioGeometry(laterality=scan.laterality, crop=crop)
            scans.append(AngioScan(scan_id, images, geometry, scan.device, scan.acquisition_date))
            continue
        bscan_probability = max(probabilities[ANY_BSCAN].sum(), MIN_SCAN_PROBABILITY)
        _require_upright(probabilities, MIN_ROTATED_FRACTION * bscan_probability)
        cropped_geometry = replace(scan.geometry, shape=pixels.shape, crop=crop)
        scans.append(replace(scan, scan_id=scan_id, pixels=pixels, geometry=cropped_geometry))
    return scans


def _undo_display_mapping(
    frames: np.ndarray, rgb: np.ndarray | None, modality: Modality | None, classifier: ImageClassifier
) -> tuple[np.ndarray, list[Panel]]:
    """Return the frames in gray, bright on black, and the scans located in them."""

    def locate_scans(candidate: np.ndarray) -> list[Panel]:
        return ScanLocator(
            to_display_uint8(candidate[len(candidate) // 2], linear=False), classifier
        ).locate_scans()

    def get_confidence(panels: list[Panel], classes: list[ImageClass]) -> float:
        return min(panel.probabilities[classes].sum() for panel in panels)

    panels, any_scan = locate_scans(frames), [*ANY_BSCAN, ImageClass.ANGIOGRAM]
    if rgb is not None and any(is_colored(panel.box.crop(rgb[len(rgb) // 2])) for panel in panels):
        gray = invert_color_map(rgb)
        if (
            gray is not None
            and get_confidence(recovered := locate_scans(gray), ANY_BSCAN) > MIN_CONVERTED_PROBABILITY
        ):
            return gray, recovered
        if modality is None:
            raise _build_skip_error("The image is in color, and is no B-scan in a color map", can_force=True)
    if get_confidence(panels, any_scan) < MIN_CONVERTED_PROBABILITY or _is_negative(frames, panels[0].box):
        negative = 255 - to_display_uint8(frames, linear=False)
        inverted = locate_scans(negative)
        is_scan = get_confidence(inverted, any_scan) > MIN_CONVERTED_PROBABILITY
        if (
            is_scan
            and panels[0].probabilities[ImageClass.FUNDUS] < 0.5 + 0.5 * get_confidence(inverted, ANY_BSCAN)
            and _is_negative(frames, inverted[0].box)
        ):
            return negative, inverted
    return frames, panels


def _is_negative(frames: np.ndarray, box: Box) -> bool:
    """A scan is mostly dark with a tail of bright pixels, so its negative has a tail of dark ones."""
    sample = to_display_uint8(box.crop(frames[len(frames) // 2])[::4, ::4], linear=False)
    if np.mean(sample > 127) < 0.5:
        return False
    low, median, high = np.quantile(sample, (0.03, 0.5, 0.97))
    return bool(median - low > 1.3 * (high - median))


def _choose_modality(probabilities: np.ndarray) -> Modality:
    bscan_probability, angiogram_probability = (
        probabilities[ANY_BSCAN].sum(),
        probabilities[ImageClass.ANGIOGRAM],
    )
    if bscan_probability + angiogram_probability < MIN_SCAN_PROBABILITY:
        raise _build_skip_error("The image shows no B-scan or angiogram", can_force=True)
    return Modality.OCT if bscan_probability >= angiogram_probability else Modality.OCTA


def _crop_named_angiogram(scan: AngioScan, classifier: ImageClassifier, is_forced: bool) -> AngioScan:
    """The slabs of one export share its layout, which shows best in the first."""
    boxes: dict[tuple[int, ...], Box] = {}
    for slab, image in scan.slabs.items():
        if min(image.shape) < MIN_SIDE_PX:
            raise _build_skip_error(f"The image is under {MIN_SIDE_PX} pixels on a side")
        if image.shape not in boxes:
            locator = ScanLocator(to_display_uint8(image, linear=False), classifier)
            box, probabilities = locator.locate_scan(Box.from_image(image))
            if not boxes:
                _require_angiogram(
                    box.crop(image), probabilities, slab.startswith(RETINAL_SLABS) and not is_forced
                )
            boxes[image.shape] = box
    images = {
        key: np.ascontiguousarray(boxes[image.shape[:2]].crop(image)) if image.shape[:2] in boxes else image
        for key, image in scan.images.items()
    }
    shape, box = next(iter(boxes.items()))
    if (crop := _describe_crop(box, shape)) is None:
        return replace(scan, images=images)
    # A device's centre is a fraction of the uncropped image.
    return replace(scan, images=images, geometry=replace(scan.geometry, crop=crop, device_centre=None))


def _describe_crop(box: Box, shape: tuple[int, ...]) -> Crop | None:
    return None if box.shape == shape else Crop(box.top, box.left, *shape)


def _require_angiogram(image: np.ndarray, probabilities: np.ndarray, must_show_vessels: bool) -> None:
    _require_scan_content(image, probabilities)
    if must_show_vessels and probabilities[ImageClass.OTHER] > OVERRULING_PROBABILITY:
        raise _build_skip_error("The image is named like an angiogram but shows none", can_force=True)
    if probabilities[ANY_BSCAN].sum() > OVERRULING_PROBABILITY:
        message = "The file is named like an angiogram but shows a B-scan. Rename it to have it measured."
        raise ReadError(message, Reason.NOT_A_SCAN)


def _require_scan_content(pixels: np.ndarray, probabilities: np.ndarray) -> None:
    if np.ptp(pixels[len(pixels) // 2]) == 0 and np.ptp(pixels) == 0:
        raise _build_skip_error("The image is blank")
    if probabilities[ImageClass.FUNDUS] > OVERRULING_PROBABILITY:
        raise _build_skip_error("The image is a fundus photograph or a localizer")


def _require_upright(probabilities: np.ndarray, threshold: float) -> None:
    upside_down, sideways = probabilities[[ImageClass.UPSIDE_DOWN, ImageClass.SIDEWAYS]]
    if upside_down + sideways > threshold:
        orientation = "upside down" if upside_down > sideways else "on its side"
        message = f"The B-scan lies {orientation}. {Reason.WRONG_ORIENTATION.advice}"
        raise ReadError(message, Reason.WRONG_ORIENTATION)


def _build_skip_error(finding: str, *, can_force: bool = False) -> ReadError:
    advice = "If it is a scan, state its type with --modality." if can_force else Reason.NOT_A_SCAN.advice
    return ReadError(f"{finding}. {advice}", Reason.NOT_A_SCAN)
