"""Maintain `export/` across runs. People correct its dataset by hand, so an edited one is never changed."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager

from octgauge.core.modality import Modality
from octgauge.results.exports.angiogram_dataset import ANGIOGRAM_COLUMNS, get_slab_file_names
from octgauge.results.exports.dataset import DATASET_COLUMNS, get_bscan_file_names, get_case_and_group
from octgauge.results.exports.formats import DATASET_FORMATS, EXPORT_DIRECTORY, ExportFormat
from octgauge.results.records import ScanRecord
from octgauge.results.schemas import BSCANS
from octgauge.storage.output_directory import OutputDirectory
from octgauge.tabular.writer import RowWriter

_INDEX_STEMS = (f"{EXPORT_DIRECTORY}/dataset", f"{EXPORT_DIRECTORY}/dataset_angiograms")
_INDEX_COLUMNS = {Modality.OCT: DATASET_COLUMNS, Modality.OCTA: ANGIOGRAM_COLUMNS}
_DATASET_DIRECTORIES = tuple(
    f"{EXPORT_DIRECTORY}/{name}" for name in ("images", "boundaries", "masks", "lesions")
)


class ExportWriter:
    """Writes the dataset's indexes, and decides which exported files a run may replace or remove."""

    def __init__(self, output: OutputDirectory, formats: Collection[ExportFormat]) -> None:
        self._output, self._formats = output, formats
        self._has_dataset = not DATASET_FORMATS.isdisjoint(formats)
        self._indexes: dict[Modality | None, RowWriter] = {}
        self._is_edited = self._has_dataset and not all(
            map(output.is_replaceable, self._list_dataset_files())
        )

    def is_protected(self, name: str) -> bool:
        """Return whether `name` is an existing file of a dataset that has been edited."""
        is_in_dataset = self._is_edited and name.startswith(_DATASET_DIRECTORIES)
        return is_in_dataset and os.path.lexists(self._output.path / name)

    @contextmanager
    def open_indexes(self, modalities: Collection[Modality | None]) -> Iterator[None]:
        """Keep an index for each modality open for `add_scan`. The first is `dataset.csv`."""
        present = [modality for modality in Modality if modality in modalities and self._has_dataset]
        with ExitStack() as stack:
            for modality, stem in zip(present, _INDEX_STEMS, strict=False):
                file = stack.enter_context(self._output.open_file(f"{stem}{'.new' * self._is_edited}.csv"))
                self._indexes[modality] = RowWriter(file, _INDEX_COLUMNS[modality])
            yield

    def add_scan(self, record: ScanRecord, sheet_cells: Mapping[str, str]) -> None:
        """Append a scan's rows to the index of its modality."""
        if index := self._indexes.get(record.row.modality):
            common = {"grader": "model", "scan_id": record.scan_id} | get_case_and_group(
                record.scan_id, sheet_cells
            )
            index.write_rows(common | row for row in _generate_index_rows(record))

    def remove_stale_files(self) -> None:
        """Remove the files of scans that have left the cohort, only in the formats that this run wrote."""
        directories = [f"{EXPORT_DIRECTORY}/{name}" for name in self._formats if name not in DATASET_FORMATS]
        if self._has_dataset and not self._is_edited:
            directories += _DATASET_DIRECTORIES
            unused = [f"{stem}.csv" for stem in _INDEX_STEMS[len(self._indexes) :]]
            for name in (*unused, *(f"{stem}.new.csv" for stem in _INDEX_STEMS)):
                self._output.remove_file(name)
        for directory in directories:
            self._output.remove_stale_files(directory)

    def get_notes(self) -> list[str]:
        """Return what the user should know about the export."""
        if not self._is_edited:
            return []
        return [
            f"The dataset in {self._output.path / EXPORT_DIRECTORY} has been edited, so no file of it "
            "was replaced; dataset.new.csv lists this run's scans. For a fresh export, move it away."
        ]

    def _list_dataset_files(self) -> Iterator[str]:
        yield from (f"{stem}.csv" for stem in _INDEX_STEMS)
        for directory in _DATASET_DIRECTORIES:
            yield from self._output.list_written_files(f"{directory}/*")


def _generate_index_rows(record: ScanRecord) -> Iterator[dict[str, object]]:
    def select_written(names: Mapping[str, str]) -> dict[str, object]:
        return {
            column: name
            for column, name in names.items()
            if f"{EXPORT_DIRECTORY}/{name}" in record.file_digests
        }

    for row in record.tables.get(BSCANS.name, ()):
        names = get_bscan_file_names(record.scan_id, row.bscan)
        yield select_written(names) | {"bscan": row.bscan, "verdict": row.verdict}
    for slab in record.row.slabs:
        cells = {"slab": slab, "field_mm": record.row.field_mm, "verdict": record.row.verdict}
        yield select_written(get_slab_file_names(record.scan_id, slab)) | cells
