"""The vessel models of a study: octgauge's networks, the threshold methods, and users' own."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from octgauge.core.angio_segmentation import Grading
from octgauge.core.errors import SettingsError
from octgauge.core.quality import Verdict
from octgauge.core.scan import AngioScan
from octgauge.inference.function_import import import_function
from octgauge.inference.model_reference import (
    Model,
    compute_model_fingerprint,
    load_model_network,
    read_model_spec,
    resolve_model_path,
)
from octgauge.oct.segmentation.external.network_adapter import NetworkAdapter
from octgauge.oct.segmentation.external.user_model import ModelOutputError, call_model
from octgauge.octa.measure import measure_angiogram
from octgauge.octa.quality.grader import load_grader
from octgauge.octa.segment import segment_angiogram
from octgauge.octa.segmentation.vessels import THRESHOLDS

_GRADER_TASKS = ("artifacts", "pca-vgg16", "six-channel")


@dataclass(frozen=True, eq=False, kw_only=True)
class VesselMeasurement:
    """One model's result on one slab. `faz_outline` is points x (x, y) in pixels.

    `grading` and `density_verdict` are None for a user's model, which octgauge's pipeline does not run.
    """

    density: float = np.nan
    faz_area_px: float = np.nan
    faz_outline: np.ndarray | None = None
    density_verdict: Verdict | None = None
    grading: Grading | None = None


@dataclass(frozen=True, kw_only=True)
class VesselModel:
    """`method` is `network`, a threshold method, or `user` for a model that returns its own masks."""

    name: str
    model: Model
    method: str
    fingerprint: str

    def measure_slab(self, scan: AngioScan, grader: Path | None) -> VesselMeasurement:
        """Measure an acquisition with one slab. A user's model may raise ModelError."""
        (image,) = scan.slabs.values()
        path = resolve_model_path(self.model, "vessels")
        if self.method == "user":
            function = self.model if callable(self.model) else None
            if path is not None:
                function = NetworkAdapter(load_model_network(path), tile_rows=True)
            output = call_model(function or import_function(str(self.model), self.fingerprint), image)
            return _measure_masks(output, image.shape)
        segmentation = segment_angiogram(scan, grader=grader, vessel_model=path, vessel_method=self.method)
        (slab,) = measure_angiogram(scan.geometry, segmentation).slabs
        outline = faz.outline if (faz := segmentation.slabs[0].faz) else None
        return VesselMeasurement(
            density=slab.densities[0].vessel_density,
            faz_area_px=slab.densities[0].faz_area_px,
            faz_outline=None if outline is None else outline * image.shape[::-1],
            density_verdict=slab.densities[0].verdict,
            grading=segmentation.grading,
        )


def assign_vessel_models(models: Mapping[str, Model]) -> tuple[tuple[VesselModel, ...], Path | None]:
    """Return the vessel models, and the user's grader if one of `models` is one."""
    vessel_models, graders = [], []
    for name, model in models.items():
        # A relative path has been made absolute, so a threshold method is known by its last part.
        method = model.name.lower() if isinstance(model, Path) and not model.exists() else ""
        if method in THRESHOLDS:
            model = None
        elif (task := read_model_spec(model, "vessels").task) in _GRADER_TASKS:
            graders.append(Path(str(model)))
            continue
        elif task not in ("", "vessels"):
            raise SettingsError(f"{name} is a model for the task '{task}', not for angiograms.")
        else:
            method = "network" if task else "user"
        fingerprint = compute_model_fingerprint(model, "vessels")
        vessel_models.append(VesselModel(name=name, model=model, method=method, fingerprint=fingerprint))
    if len(graders) > 1:
        raise SettingsError(
            f"Give at most one grader, got {len(graders)}. `octgauge evaluate` compares graders."
        )
    grader = graders[0] if graders else None
    load_grader(grader)
    return tuple(vessel_models) or assign_vessel_models({"shipped": None})[0], grader


def _measure_masks(output: np.ndarray, shape: tuple[int, ...]) -> VesselMeasurement:
    if output.dtype.kind not in "biuf" or output.shape not in (shape, (1, *shape), (2, *shape)):
        raise ModelOutputError(
            f"The model returned shape {output.shape} for an angiogram of shape {shape}. It must return a "
            "vessel mask (height x width), or a vessel mask and a FAZ mask (2 x height x width)."
        )
    if np.isnan(output).any():
        return VesselMeasurement()
    masks = output.reshape(-1, *shape) > (0 if output.min() < 0 else 0.5)  # logits, or probabilities
    if len(masks) == 2 and (masks[0] != masks[1]).all():  # scores of background and vessel, as from a softmax
        masks = masks[1:]
    if len(masks) == 1 or not masks[1].any():
        return VesselMeasurement(density=float(masks[0].mean()))
    contours, _ = cv2.findContours(masks[1].astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return VesselMeasurement(
        density=float(masks[0].mean()),
        faz_area_px=float(masks[1].sum()),
        faz_outline=max(contours, key=cv2.contourArea)[:, 0] + 0.5,
    )
