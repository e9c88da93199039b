"""`train layers`: label, train on synthesized samples, export and calibrate."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from octgauge.core.errors import SettingsError
from octgauge.core.segmentation import BOUNDARY_NAMES, LESION_NAMES
from octgauge.inference.model_spec import ModelSpec
from octgauge.inference.session import load_network
from octgauge.oct.segmentation.calibration import ErrorCalibration
from octgauge.oct.segmentation.layer_model import DECODER
from octgauge.oct.segmentation.loader import load_segmenter
from octgauge.oct.segmentation.preprocessing import THUMBNAIL_SHAPE
from octgauge.training.common.export import export_onnx
from octgauge.training.common.options import TrainOptions
from octgauge.training.common.run import TrainingRun, start_training_run
from octgauge.training.layers.calibration import fit_calibration
from octgauge.training.layers.data import (
    TrainingData,
    generate_phantom_source,
    group_sources,
    is_annotated,
    load_training_data,
)
from octgauge.training.layers.network import OUTPUT_NAMES, LayerNetwork
from octgauge.training.layers.pseudo_labels import label_sources
from octgauge.training.layers.synthesis.imaging import TRAINED_FAMILIES
from octgauge.training.layers.trainer import CLIP_NORM, Start, Trainer, compute_rate_factor

STEPS, ADAPTATION_STEPS = 15_000, 400
MAX_PHANTOMS, STEPS_PER_PHANTOM = 900, 10


def train(datasets: Sequence[Path], output: Path, options: TrainOptions) -> None:
    """Train the shipped architecture. The starting model labels what the annotations leave unknown."""
    run = start_training_run("layers", datasets, output, options)
    inherited = load_network(options.start_from).spec if options.start_from else ModelSpec()
    start = Start.RANDOM
    if run.is_adaptation:
        start = Start.COMPLETE if inherited.decoder == DECODER else Start.BACKBONE
    steps = run.resolve_step_count(ADAPTATION_STEPS if start is Start.COMPLETE else STEPS)
    network = LayerNetwork()
    run.initialize_model(network, new_prefixes=network.NEW_PREFIXES)
    data = _load_and_label(datasets, options)
    _fit_network(run, network, start, data, steps)

    metadata = describe_training(data, inherited)
    calibration = ErrorCalibration(**inherited.parameters.get("error_calibration", {}))
    # Export first, so that an interruption loses no training.
    export_layer_model(network, output, metadata, calibration)
    calibration = fit_calibration(load_network(output), data.validation, calibration, run.seed)
    export_layer_model(network, output, metadata, calibration)


def describe_training(data: TrainingData, inherited: ModelSpec) -> dict[str, Any]:
    """Return the metadata that names the cases seen by this run and by its starting model."""
    trained_on = {case for case, part in data.split.items() if part == "train"} | set(
        inherited.training_cases
    )
    split = {**inherited.split, **data.split}
    return {
        "training_cases": sorted(trained_on),
        "split": split | dict.fromkeys(sorted(trained_on), "train"),
        "trained_on_degradations": TRAINED_FAMILIES,
    }


def export_layer_model(
    network: LayerNetwork, output: Path, metadata: dict[str, Any], calibration: ErrorCalibration
) -> None:
    """Write a model that `LayerModel` runs."""
    description = {
        "task": "layers",
        "decoder": DECODER,
        "boundary_names": BOUNDARY_NAMES,
        "lesion_names": LESION_NAMES,
        "error_calibration": asdict(calibration),
    }
    export_onnx(
        network,
        torch.zeros(1, 1, 64, 128),
        output,
        description | metadata,
        output_names=(*OUTPUT_NAMES, "retina"),
        half=True,
        other_examples={"thumbnail": torch.zeros(1, 1, *THUMBNAIL_SHAPE)},
    )


def _load_and_label(datasets: Sequence[Path], options: TrainOptions) -> TrainingData:
    data = load_training_data(datasets)
    sources = data.training + data.validation
    if options.start_from is None:
        if not all(map(is_annotated, sources)) or not any(source.is_traced for source in data.training):
            raise SettingsError(
                "Without --from, no model can label B-scans. Give only annotated sets, "
                "at least one of them with boundaries."
            )
        return data
    sources = label_sources(load_segmenter(options.start_from), sources, progress=options.progress)
    return TrainingData(sources[: len(data.training)], sources[len(data.training) :], data.split)


def _fit_network(
    run: TrainingRun, network: LayerNetwork, start: Start, data: TrainingData, steps: int
) -> None:
    phantom_count = min(steps // STEPS_PER_PHANTOM, MAX_PHANTOMS)
    groups = group_sources(data.training, [generate_phantom_source(index) for index in range(phantom_count)])
    trainer = Trainer(network, groups, seed=run.seed, start=start, steps=steps)
    run.fit_model(
        network,
        trainer.optimizer,
        lambda batch: trainer.compute_loss(batch, int(batch["step"]) / steps),
        steps=steps,
        data_identity=len(data.training),
        draw_batch=trainer.synthesizer.draw_batch,
        schedule=torch.optim.lr_scheduler.LambdaLR(
            trainer.optimizer, lambda step: compute_rate_factor(step / steps)
        ),
        clip_norm=CLIP_NORM,
    )
