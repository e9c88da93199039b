"""A small cohort whose results are set by construction, so that the report's tests need no model."""

from dataclasses import replace
from functools import cache

import numpy as np

from octgauge.core.angio_segmentation import AngioSegmentation, ArtifactMark, FazSegmentation, Grading
from octgauge.core.geometry import AngioGeometry, Crop, Laterality, Spacing
from octgauge.core.grid_centre import GridMode
from octgauge.core.quality import Verdict
from octgauge.core.reasons import Reason
from octgauge.core.scan import AngioScan, EnFaceContent, OctScan, compute_scan_id, replace_geometry
from octgauge.core.segmentation import LESION_NAMES, round_to_stored_precision
from octgauge.oct.measure import measure_oct
from octgauge.octa.measure import measure_angiogram
from octgauge.octa.quality.grades import ARTIFACTS
from octgauge.report.cohort import ReportRow, write_report
from octgauge.report.scan_page import build_scan_assets, build_scan_summary
from octgauge.simulation.phantoms import oct as phantoms
from octgauge.storage.output_directory import OutputDirectory
from tests.adjudication.synthetic_results import SyntheticResults, build_angiogram, build_measured_scan
from tests.fakes import build_segmentation
from tests.octa.angiograms import build_faz, build_slab

MARKUP = '<img src=x onerror="document.title=1"></script>'
UNCERTAIN_BSCAN, UNCERTAIN_COLUMNS = 17, slice(64, 192)
SMALL = {"height": 256, "width": 256}


def segment_phantom(phantom, error_px=0.5, *, with_lesions=False, **geometry):
    """Return the phantom's scan, and its own boundaries as the segmentation."""
    lesions = {"lesions": phantom.lesions, "lesion_names": LESION_NAMES} if with_lesions else {}
    segmentation = build_segmentation(round_to_stored_precision(phantom.boundaries), error_px, **lesions)
    return replace_geometry(phantom.to_scan(), **geometry), segmentation


def measure_scan(scan, segmentation):
    measure = measure_oct if isinstance(scan, OctScan) else measure_angiogram
    return measure(scan.geometry, segmentation, grid=GridMode.SCAN)


@cache
def generate_volume():
    """A left eye with cysts, and with its fovea off centre."""
    return phantoms.generate_volume_phantom(
        1, bscans=21, laterality=Laterality.OS, fovea_mm=(0.3, 0), disease="cysts", **SMALL
    )


def segment_volume():
    """One stretch of one B-scan is uncertain."""
    phantom = generate_volume()
    error_px = np.full_like(phantom.boundaries, 2.4)
    error_px[UNCERTAIN_BSCAN, :, UNCERTAIN_COLUMNS] = 8
    return segment_phantom(phantom, error_px, with_lesions=True)


def segment_angiogram():
    """Poor by the tilt of its deep slab, whose FAZ is withheld."""
    rng = np.random.default_rng(0)
    images = {
        (slab, EnFaceContent.ANGIO): rng.integers(0, 255, (64, 64), np.uint8)
        for slab in ("superficial", "deep")
    }
    scan_id = compute_scan_id(images["deep", EnFaceContent.ANGIO])
    images["superficial", EnFaceContent.FAZ_MASK] = np.pad(np.full((8, 8), 255, np.uint8), 28)
    scan = AngioScan(scan_id, images, AngioGeometry(field_mm=6.0, laterality=Laterality.OD))
    withheld = FazSegmentation(reasons=(Reason.SHADOW,))
    slabs = (
        build_slab(105 / 255, faz=build_faz(), image_shape=(64, 64)),
        build_slab(88 / 255, slab="deep", faz=withheld, image_shape=(64, 64)),
    )
    grades = dict.fromkeys(ARTIFACTS, 0) | {"tilt": 3, "shadow": 1, "faz_segmentation": None}
    marks = (
        ArtifactMark("shadow", "superficial", ((0, 0), (0.1, 0), (0.1, 0.1))),
        ArtifactMark("shadow", "superficial", ((0.5, 0), (0.6, 0), (0.6, 0.1))),
        ArtifactMark("tilt", "deep", ((0, 0), (0.3, 0), (0.3, 1), (0, 1))),
    )
    return scan, AngioSegmentation(grading=Grading(Verdict.POOR, 0.97, grades, marks), slabs=slabs)


def segment_sample_scans():
    scans = {
        f"good-{seed}": segment_phantom(phantoms.generate_bscan_phantom(seed, **SMALL)) for seed in range(6)
    }
    swollen = phantoms.generate_bscan_phantom(7, disease="edema", field_mm=2, **SMALL)
    disc = phantoms.generate_disc_phantom(2, bscans=25, height=256, width=128)
    return scans | {
        "swollen": segment_phantom(swollen, crop=Crop(30, 20, 300, 300)),
        "unscaled": segment_phantom(phantoms.generate_bscan_phantom(8, **SMALL), 9.0, spacing=Spacing()),
        "volume": segment_volume(),
        "circle": segment_phantom(phantoms.generate_circle_phantom(2, **SMALL)),
        "disc": segment_phantom(disc, vertical_orientation_known=False),
        "angiogram": segment_angiogram(),
    }


def write_sample_results(directory, scans=None):
    """Write the report, and the tables that `review` needs. Return each scan's ID by a short name."""
    scans = scans or segment_sample_scans()
    report_rows = [
        ReportRow("in/photo.jpg", Verdict.SKIPPED, [Reason.NOT_A_SCAN], message="A fundus photograph."),
        ReportRow(f"in/{MARKUP}.vol", Verdict.ERROR, [Reason.TRUNCATED], message=MARKUP),
    ]
    table_rows = []
    with OutputDirectory(directory) as output:
        for name, (scan, segmentation) in scans.items():
            result = measure_scan(scan, segmentation)
            for file_name, content in build_scan_assets(scan, result, with_images=name != "good-5").items():
                output.write_file(f"report/{file_name}", content)
            metadata = {"participant": "Zebedee", "site": MARKUP} if name == "volume" else {}
            summary = build_scan_summary(scan, result)
            path = f"in/{name}.png"
            report_rows.append(
                ReportRow(path, result.verdict, result.reasons, scan.scan_id, summary, "", metadata)
            )
            cells = {"scan_id": scan.scan_id, "verdict": result.verdict, "reasons": ";".join(result.reasons)}
            is_oct = isinstance(scan, OctScan)
            table_rows.append(
                build_measured_scan(0, segmentation, scan.geometry, **cells)
                if is_oct
                else build_angiogram(0, **cells)
            )
        report_rows.append(replace(report_rows[2], path="in/Quillfeather copy.png"))
        write_report(report_rows, output.open_file)
    SyntheticResults(directory, table_rows)
    return {name: scan.scan_id for name, (scan, _) in scans.items()}
