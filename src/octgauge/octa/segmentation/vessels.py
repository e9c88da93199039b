"""The vessel maps and the FAZ outline of one slab."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from octgauge.core.angio_segmentation import ArtifactMark, SlabSegmentation
from octgauge.core.errors import ModelError, SettingsError
from octgauge.core.geometry import AngioGeometry
from octgauge.core.pixels import to_uint8
from octgauge.inference.session import Network, get_shipped_model_path, load_network
from octgauge.octa.overlays import remove_overlay_lines
from octgauge.octa.segmentation.faz import refine_faz_edge, refine_small_faz, segment_faz
from octgauge.octa.segmentation.preprocessing import compute_input_shape, normalize_tone, resample_angiogram
from octgauge.octa.segmentation.thresholds import threshold_local_mean, threshold_otsu
from octgauge.octa.slabs import NON_PLEXUS_SLABS

THRESHOLDS = {"otsu": threshold_otsu, "local-mean": threshold_local_mean}
METHODS = ("network", *THRESHOLDS)


def segment_slab(
    image: np.ndarray,
    slab: str = "unknown",
    *,
    geometry: AngioGeometry | None = None,
    method: str = "network",
    model: Path | None = None,
    marks: Sequence[ArtifactMark] = (),
) -> SlabSegmentation:
    """Segment one en face image.

    Parameters
    ----------
    image
        Rows x columns: uint8, uint16, or float32 in [0, 1].
    method
        One of `METHODS`. A slab without a retinal plexus has a vessel map only from a threshold.
    marks
        The slab's artifacts of grade 2 or more, which can make the FAZ unreliable.
    """
    if method not in METHODS:
        raise SettingsError(f"vessel_method must be one of {', '.join(METHODS)}, got {method!r}.")
    shape = (image.shape[0], image.shape[1])
    image = remove_overlay_lines(image)
    thresholded = THRESHOLDS[method](image) * np.uint8(255) if method in THRESHOLDS else None
    if slab in NON_PLEXUS_SLABS:
        return SlabSegmentation(slab=slab, image_shape=shape, vessel_map=thresholded)
    maps = predict_vessel_maps(image, geometry, model)
    # In a deep slab the FAZ fades out, and its edge has speckle in place of a capillary ring.
    faz, is_deep = maps["faz"], slab.startswith("deep")
    if not is_deep:
        network = _load_vessel_network(model)
        faz = refine_small_faz(
            faz, maps["input"], lambda window: network.predict(window[None, None])["faz"][0, 0]
        )
        faz = refine_faz_edge(faz, maps["input"])
    return SlabSegmentation(
        slab=slab,
        image_shape=shape,
        vessel_map=to_uint8(maps["perfused"]) if thresholded is None else thresholded,
        large_vessel_map=to_uint8(maps["large_vessels"]) if "large_vessels" in maps else None,
        density_error_map=maps.get("density_error"),
        faz=segment_faz(faz, marks, is_deep=is_deep),
    )


def predict_vessel_maps(
    image: np.ndarray, geometry: AngioGeometry | None = None, model: Path | None = None
) -> dict[str, np.ndarray]:
    """Return the model's `input` and outputs by name. One trained by 0.1 has only `perfused` and `faz`."""
    resampled = resample_angiogram(image, compute_input_shape(image.shape, geometry or AngioGeometry()))
    normalized = normalize_tone(resampled)
    outputs = _load_vessel_network(model).predict(normalized[None, None])
    return {"input": normalized} | {name: values[0, 0] for name, values in outputs.items()}


def _load_vessel_network(model: Path | None) -> Network:
    path = model or get_shipped_model_path("vessels")
    network = load_network(path)
    if network.spec.task != "vessels":
        raise ModelError(f"{path.name} is not a vessel model. Train one with `octgauge train vessels`.")
    return network
