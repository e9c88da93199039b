"""One scan's part of the report, built in the worker that measured it. Nothing here holds a path."""

from typing import Any

from octgauge.core.modality import Modality
from octgauge.core.results.oct import OctResult
from octgauge.core.results.octa import AngioResult
from octgauge.core.scan import AngioScan, OctScan, Scan
from octgauge.metadata.missing import find_missing_metadata
from octgauge.report.angiogram_page import build_angiogram_page, build_angiogram_summary
from octgauge.report.oct_page import build_oct_page, build_oct_summary
from octgauge.report.script_data import encode_data_script


def build_scan_summary(scan: Scan, result: OctResult | AngioResult) -> dict[str, Any]:
    """Return the scan's entry in the cohort's list, for `ReportRow.summary`: a few JSON values."""
    if isinstance(scan, OctScan) and isinstance(result, OctResult):
        summary = {"modality": Modality.OCT} | build_oct_summary(scan, result)
    else:
        assert isinstance(scan, AngioScan) and isinstance(result, AngioResult)
        summary = {"modality": Modality.OCTA} | build_angiogram_summary(scan, result)
    missing = find_missing_metadata(scan.geometry)
    summary |= {"eye": scan.laterality, "device": scan.device or None, "missing": missing or None}
    return {name: value for name, value in summary.items() if value is not None}


def build_scan_assets(scan: Scan, result: OctResult | AngioResult, *, with_images: bool) -> dict[str, bytes]:
    """Build the files that the page loads when the scan is opened.

    Parameters
    ----------
    with_images
        Include the images, boundaries and lesion masks. Without them the page shows only numbers.

    Returns
    -------
    dict
        Each file's content by its path under `report/`.
    """
    if isinstance(scan, OctScan) and isinstance(result, OctResult):
        page, jpegs = build_oct_page(scan, result, with_images=with_images)
    else:
        assert isinstance(scan, AngioScan) and isinstance(result, AngioResult)
        page, jpegs = build_angiogram_page(scan, result, with_images=with_images)
    assets = {f"scans/{scan.scan_id}-{index}.jpg": jpeg for index, jpeg in enumerate(jpegs)}
    return assets | {f"scans/{scan.scan_id}.js": encode_data_script(page | {"images": list(assets)})}
