"""The ETDRS thickness and macular volume of HEYEX XML exports, against the device's own `ThicknessGrid`.

python -m benchmarks.accuracy.oct.heyex_thickness DIRECTORY [--model FILE.onnx]
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from defusedxml import ElementTree

from benchmarks.data.real_volumes import load_oct_files
from octgauge.core.grid_centre import GridMode
from octgauge.core.segmentation import RETINA
from octgauge.oct.measure import measure_oct
from octgauge.oct.segment import segment_scan
from octgauge.oct.segmentation.loader import load_segmenter


def compare_sectors(directory: Path, model: str | None) -> Iterator[dict[str, object]]:
    segmenter = load_segmenter(model)
    for volume in load_oct_files(directory):
        device_grid = next(ElementTree.parse(volume.path).iter("ThicknessGrid"))
        zones = device_grid.iter("Zone")
        device_um = {zone.findtext("Name"): 1000 * float(zone.findtext("AvgThickness")) for zone in zones}
        result = measure_oct(volume.scan.geometry, segment_scan(volume.scan, segmenter), grid=GridMode.DEVICE)
        rows = {row.sector: row for row in result.thickness if row.layer == RETINA}
        for sector, thickness_um in device_um.items():
            yield {
                "volume": volume.name,
                "sector": sector,
                "difference_um": rows[sector].thickness_um - thickness_um,
                "expected_um": rows[sector].expected_error_um,
                "volume_percent": 100
                * (rows["etdrs"].volume_mm3 / float(device_grid.findtext("TotalVolume")) - 1),
                "verdict": str(result.verdict),
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    records = pd.DataFrame(compare_sectors(arguments.directory, arguments.model))
    table = records.pivot(index="volume", columns="sector", values="difference_um")
    print(table.join(records.groupby("volume")[["volume_percent", "verdict"]].first()).round(1).to_string())
    difference = records.difference_um
    is_covered = (difference - difference.mean()).abs() <= 2.5 * records.expected_um
    print(
        f"{difference.count()} sectors: mean difference {difference.mean():+.1f} um, "
        f"SD {difference.std():.1f}; "
        f"mean expected error {records.expected_um.mean():.1f}; "
        f"{is_covered.mean():.0%} within 2.5 expected errors of the mean difference"
    )


if __name__ == "__main__":
    main()
