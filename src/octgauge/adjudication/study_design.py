"""Scans as parts of a study: participant, eye and visit, retakes, and changes of device or protocol."""

from collections import defaultdict
from itertools import combinations

import pandas as pd

from octgauge.adjudication.check_tables import CheckTables
from octgauge.core.geometry import Anatomy, Pattern
from octgauge.core.modality import Modality
from octgauge.metadata.headings import StudyRole
from octgauge.tabular.schema import LIST_SEPARATOR

_SERIES_COLUMNS = ["participant", "laterality", "modality"]
_IDENTITY_COLUMNS = ["participant", "visit", "laterality"]
# Heidelberg scales each scan's width to its focus, and an export may lack a B-scan. That makes a few percent,
# whereas protocols differ by a quarter or more.
_MAX_EQUAL_SIZE_RATIO = 1.15


def build_study_design(tables: CheckTables) -> pd.DataFrame:
    """Describe each scan's position in the study.

    Returns
    -------
    pandas.DataFrame
        By `scan_id`, with an empty string for what is unknown:

        - `participant`, `visit`, `date`, `device`: case-folded, for grouping. `participant_label` and so on
          keep the spelling.
        - `laterality`, `modality`, `metadata_conflict`.
        - `target`: the sheet's protocol, the anatomy and the pattern or first slab, so what was imaged.
        - `kind`: `target`, the B-scan count and the width. One eye's scans of a kind can replace each other.
        - `protocol`: `kind` and what else can move a measurement: the columns and the axial spacing.
    """
    files, scans = tables.files, tables.scans
    labels = pd.DataFrame({role.value: tables.get_study_column(role) for role in StudyRole})
    keys = labels.apply(_normalize_labels).assign(laterality=files.laterality)
    stated = keys.join(labels.add_suffix("_label"))
    by_scan = stated.where(stated != "").groupby(files.scan_id)
    design = by_scan.first().reindex(scans.index).fillna("").astype(str)
    design["metadata_conflict"] = (by_scan[_IDENTITY_COLUMNS].nunique() > 1).any(axis=1).reindex(scans.index)
    design["modality"] = scans.modality
    design["device_label"] = design.device_label.where(design.device != "", scans.device)
    design["device"] = _normalize_labels(design.device_label)

    is_structural = scans.modality == Modality.OCT
    # A scan of unknown anatomy is taken as macular, or, if it is a circle, as peripapillary.
    anatomy = scans.anatomy.where(
        scans.anatomy.isin([Anatomy.DISC, Anatomy.WIDE]) & (scans.pattern != Pattern.CIRCLE), ""
    )
    first_slab = scans.slabs.str.replace(f"{LIST_SEPARATOR}.*", "", regex=True)
    design["target"] = design.protocol + "|" + anatomy + "|" + scans.pattern.where(is_structural, first_slab)
    width_classes = _classify_sizes(design, compute_widths_mm(scans))
    design["kind"] = design.target + "|" + _classify_counts(design, scans.bscans) + "|" + width_classes
    # A lone B-scan is often a cropped image, so its column count says nothing of the protocol.
    column_counts = _classify_counts(design, scans["columns"].where(is_structural & (scans.bscans != 1)))
    design["protocol"] = design.kind + "|" + column_counts + "|" + _classify_sizes(design, scans.axial_um)
    return design


def compute_widths_mm(scans: pd.DataFrame) -> pd.Series:
    """Return the length of each scan's B-scans, or its field width, from the columns of `scans.csv`."""
    return (scans["columns"] * scans.lateral_um / 1000).where(scans.modality == Modality.OCT, scans.field_mm)


def find_retake_groups(design: pd.DataFrame) -> pd.Series:
    """Return a number that retakes of one acquisition share; missing without participant, visit and eye."""
    groups = _select_identified(design).groupby([*_SERIES_COLUMNS, "visit", "device", "kind"])
    return groups.ngroup().reindex(design.index)


def flag_changes_between_visits(design: pd.DataFrame, column: str, included: pd.Series) -> pd.Series:
    """Return 1 for every scan of an eye whose `column` changed, 0 if not, and missing if that is unknown.

    A visit that merely has a further scan, such as a circle beside the cube, is no change. It becomes one if
    exclusions leave two visits with nothing in common.
    """
    identified = _select_identified(design)
    eyes = identified.groupby(_SERIES_COLUMNS).ngroup()
    known = identified.assign(eye=eyes)[identified[column] != ""]
    changed_eyes = set()
    for scans in (known, known[included.reindex(known.index)]):
        values_by_eye: dict[int, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for eye, visit, value in zip(scans.eye, scans.visit, scans[column], strict=True):
            values_by_eye[eye][visit].add(value)
        changed_eyes |= {
            eye
            for eye, visits in values_by_eye.items()
            if any(a - b and b - a for a, b in combinations(set(map(frozenset, visits.values())), 2))
        }
    return eyes.isin(changed_eyes).astype("Int64").reindex(design.index)


def _normalize_labels(labels: pd.Series) -> pd.Series:
    return labels.str.normalize("NFKC").str.casefold().str.replace(r"\s+", " ", regex=True)


def _classify_counts(design: pd.DataFrame, counts: pd.Series) -> pd.Series:
    return _classify_sizes(design, counts.astype(float).fillna(0))


def _classify_sizes(design: pd.DataFrame, sizes: pd.Series) -> pd.Series:
    """Return a label that an eye's scans share if their sizes are alike. NaN goes with the smallest."""
    group_columns = [*_SERIES_COLUMNS, "target"]
    ordered = design[group_columns].assign(size=sizes).sort_values("size")
    is_step = ordered["size"] / ordered.groupby(group_columns)["size"].shift() > _MAX_EQUAL_SIZE_RATIO
    classes = ordered.assign(is_step=is_step).groupby(group_columns).is_step.cumsum()
    return classes.reindex(design.index).astype(str)


def _select_identified(design: pd.DataFrame) -> pd.DataFrame:
    """Return the scans whose participant, visit and eye are all known."""
    return design[(design[_IDENTITY_COLUMNS] != "").all(axis=1)]
