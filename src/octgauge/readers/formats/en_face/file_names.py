"""The naming conventions of exported en face images: acquisition, slab, content and geometry."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from octgauge.core.geometry import AngioGeometry
from octgauge.core.scan import EnFaceContent
from octgauge.readers.device_names import (
    SIZE_PATTERN,
    find_acquisition_date,
    find_field_size,
    find_laterality,
)
from octgauge.readers.header import match_anatomy, match_laterality

# Only these words become slab names, so that no other part of a file's name can reach a table. A Spectralis
# complex (SVC, DVC) spans more than the plexus (SVP, DCP) that it contains.
_SLAB_WORDS = {
    "superficial_complex": "svc|superficial[ _-]?vascular[ _-]?complex",
    "deep_complex": "dvc|deep[ _-]?vascular[ _-]?complex",
    "superficial": "superficial|svp|scp|srl",
    "deep": "deep|dcp|drl",
    "intermediate": "intermediate|icp",
    "outer_retina": "outer[ _-]?retina",
    "whole_eye": "whole[ _-]?eye",
    "retina": "retina",
    "avascular": "avascular(?:[ _-]?complex)?|avc",
    "choriocapillaris": "chorio[ _-]?cap(?:illaris|illary)?|cc",
    "choroid": "choroid",
    "vitreous": "vitreous|vri",
    "orcc": "orcc",
    "rpe_fit": "rpe[ _-]?(?:rpe)?[ _-]?fit",
    "nerve_fibre": "nflvp|rpcp?",
    "custom": "custom",
}
_UNAMBIGUOUS_SLABS = ("superficial", "deep", "intermediate", "choriocapillaris", "avascular")
_SLAB = "(?P<slab>" + "|".join(_SLAB_WORDS.values()) + ")"
_TISSUES = "(?:(?:outer[ _-]?)?retina|choroid|vitreous|custom)"
_GAP = "[ _.-]*"
_WORD_START, _WORD_END = "(?<![a-z])", "(?![a-z])"
# In Zeiss's names the time after the eye is that of the export, which may differ between slabs.
_EXPORT_TIME = re.compile(r"(?<=\d{6}_o[ds])_\d{8,14}$")
_LOCALIZER = re.compile(
    rf"{_WORD_START}(locali[sz]er|c?slo|n?ir|infrared|fundus)[\W\d_]*(o[ds][\W\d_]*)?$", re.IGNORECASE
)

# `head` is what the files of one acquisition share; `kind` says what the image shows.
_CONVENTIONS = tuple(
    (device, re.compile(pattern, re.IGNORECASE))
    for device, pattern in (
        (
            "Zeiss Cirrus",
            rf"(?P<head>.*?) ?- ?{_SLAB}\.(?P<kind>angiography|structur(?:e|al))enface(?P<tail>.*)",
        ),
        ("Zeiss PLEX Elite", rf"(?P<head>.*)_(?P<kind>angiography|structure)_{_SLAB}{_WORD_END}(?P<tail>.*)"),
        (
            "Optovue",
            rf"(?P<head>.*_)(?P<kind>(?:oct[ _-]?)?enface)-\d+x\d+(?:-{_SLAB}{_WORD_END})?(?P<tail>.*)",
        ),
        (
            "Zeiss PLEX Elite",  # as processed by the ARI Network
            rf"(?P<head>.*?){_WORD_START}{_SLAB}{_GAP}"
            rf"(?P<kind>(?:(?:angio(?:graphy)?|structural){_GAP}en{_GAP}face|slab{_GAP}with{_GAP}faz).*)",
        ),
        ("Zeiss PLEX Elite", rf"(?P<head>.*?){_WORD_START}(?P<kind>faz{_GAP}area{_GAP}map.*)"),
        ("Topcon", r"(?P<head>.*_angio ?\(\d+\)_(?P<eye>[lr])_\d{3})"),
        # People give B-scans names such as "OD retina" too.
        (
            "Heidelberg Spectralis",
            rf"(?P<head>(?:.*[ _-])?(?P<eye>o[ds]))[ _-]+(?!{_TISSUES}$){_SLAB}"
            rf"(?P<tail>[ _(-]+(?:par|projection{_GAP}removed)\)?)?",
        ),
    )
)
_CONTENT_WORDS = (
    (f"faz{_GAP}area{_GAP}map", EnFaceContent.FAZ_MASK),
    (f"with{_GAP}faz", EnFaceContent.FAZ),
    (f"vessel{_GAP}map|overlay|density", EnFaceContent.DENSITY_MAP),
    ("trace", EnFaceContent.VESSEL_TRACE),
    ("^structur|^oct", EnFaceContent.STRUCTURE),
)
_PROJECTION_REMOVED = re.compile(
    rf"projection{_GAP}(?:art[ie]facts?{_GAP})?(?:remov|resolv)|{_WORD_START}par{_WORD_END}", re.IGNORECASE
)


@dataclass(frozen=True)
class EnFaceName:
    """What a file's name states. Files with equal `device` and `acquisition` belong to one scan."""

    acquisition: str
    slab: str
    content: EnFaceContent
    is_projection_removed: bool
    device: str
    geometry: AngioGeometry
    acquisition_date: date | None


def parse_en_face_name(stem: str) -> EnFaceName | None:
    """Parse a file name without its extension; None if it follows no device's convention."""
    for device, pattern in _CONVENTIONS:
        if match := pattern.fullmatch(stem):
            parts = defaultdict(str, match.groupdict(""))
            head, kind = parts["head"], parts["kind"].lower()
            content = next(
                (content for words, content in _CONTENT_WORDS if re.search(words, kind)), EnFaceContent.ANGIO
            )
            return EnFaceName(
                acquisition=_EXPORT_TIME.sub("", head.strip(" _.-").casefold()),
                slab="retina" if content is EnFaceContent.FAZ_MASK else _match_slab(parts["slab"]),
                content=content,
                is_projection_removed=mentions_projection_removal(f"{kind} {parts['tail']}"),
                device="Zeiss Cirrus" if re.search(f"[_ ]Angiography {SIZE_PATTERN}", head) else device,
                geometry=_parse_geometry(head, parts["eye"]),
                acquisition_date=find_acquisition_date(head),
            )
    return None


def infer_slab_from_name(text: str) -> str:
    """Return the slab that a name of no known convention mentions, such as "eye3_deep", else "unknown"."""
    words = re.findall(f"{_WORD_START}{_SLAB}{_WORD_END}", text.lower())
    slabs = {slab for slab in map(_match_slab, words) if slab.startswith(_UNAMBIGUOUS_SLABS)}
    return slabs.pop() if len(slabs) == 1 else "unknown"


def mentions_projection_removal(text: str) -> bool:
    """Whether a name or description says that projection artifacts were removed."""
    return _PROJECTION_REMOVED.search(text) is not None


def is_localizer_name(stem: str) -> bool:
    """Whether a file name ends in a word for a fundus image, such as "Localizer" or "IR"."""
    return _LOCALIZER.search(stem) is not None


def rank_en_face_image(slab: str, content: EnFaceContent, is_projection_removed: bool) -> tuple[object, ...]:
    """Return a sort key: the superficial angiogram, which gives the scan's ID, first; raw variants last."""
    return (
        content is not EnFaceContent.ANGIO,
        not slab.startswith("superficial"),
        slab,
        content,
        not is_projection_removed,
    )


def group_acquisitions(files: Iterable[Path]) -> list[tuple[Path, ...]]:
    """Group those files of one directory that have devices' names, each group by `rank_en_face_image`.

    A second image of the same slab, content and variant starts another group, so that none is dropped.
    """
    groups: dict[tuple[str, str], list[dict[tuple[object, ...], Path]]] = defaultdict(list)
    for file in files:
        if (name := parse_en_face_name(file.stem)) is None:
            continue
        rank = rank_en_face_image(name.slab, name.content, name.is_projection_removed)
        repeats = groups[name.device, name.acquisition]
        if (group := next((group for group in repeats if rank not in group), None)) is None:
            repeats.append(group := {})
        group[rank] = file
    return [tuple(group[rank] for rank in sorted(group)) for repeats in groups.values() for group in repeats]


def _match_slab(word: str) -> str:
    return next((slab for slab, words in _SLAB_WORDS.items() if re.fullmatch(words, word.lower())), "unknown")


def _parse_geometry(head: str, eye: str) -> AngioGeometry:
    width_mm, height_mm = find_field_size(head)
    return AngioGeometry(
        field_mm=width_mm,
        field_height_mm=height_mm if width_mm and height_mm != width_mm else None,
        spacing_source="name" if width_mm else "",
        laterality=match_laterality(eye) or find_laterality(head),
        anatomy=match_anatomy(head),
    )
