"""`train vessels`: perfusion from exact masks, and the FAZ from outlines."""

import math
from collections.abc import Sequence
from pathlib import Path

import torch

from octgauge.core.errors import ModelError
from octgauge.inference.session import load_network
from octgauge.octa.segmentation.preprocessing import INPUT_SIZE
from octgauge.training.common.export import export_onnx
from octgauge.training.common.options import TrainOptions
from octgauge.training.common.run import start_training_run
from octgauge.training.vessels.faz import FAZ_STAGES, build_faz_cases, train_faz
from octgauge.training.vessels.network import OUTPUT_NAMES, VesselNetwork
from octgauge.training.vessels.perfusion import PERFUSION_STAGES, build_perfusion_cases, train_perfusion
from octgauge.training.vessels.training_data import load_training_data

STEPS, ADAPTATION_STEPS = 12_000, 500  # of the perfusion network
FAZ_STEP_FRACTION = 1 / 3  # the FAZ network starts from ImageNet weights, and needs fewer


def train(datasets: Sequence[Path], output: Path, options: TrainOptions) -> None:
    """Train on the `train` split. Phantoms supply a kind of mask that no dataset has."""
    run = start_training_run("vessels", datasets, output, options)
    if options.start_from and load_network(options.start_from).spec.task != "vessels":
        raise ModelError(f"--from must be a vessel model, got {options.start_from.name}.")
    # A model trained by 0.1 has another architecture: it is only the teacher, and supplies no weights.
    start = options.start_from
    is_fine_tuning = start is not None and load_network(start).output_names == OUTPUT_NAMES
    steps = run.resolve_step_count(ADAPTATION_STEPS if is_fine_tuning else STEPS)
    data = load_training_data(datasets)
    model = VesselNetwork()
    run.initialize_model(model, new_prefixes=() if is_fine_tuning else ("perfusion.", "faz."))
    # Fine-tuning skips a network without masks: phantoms alone would overwrite what real images taught.
    if not is_fine_tuning or data.has_masks("vessels"):
        perfusion_cases = build_perfusion_cases(data, steps)
        train_perfusion(model.perfusion, *perfusion_cases, run, steps, is_fine_tuning=is_fine_tuning)
    if not is_fine_tuning or data.has_masks("faz"):
        faz_steps = math.ceil(FAZ_STEP_FRACTION * steps)
        train_faz(model.faz, build_faz_cases(data, steps), run, faz_steps, is_fine_tuning=is_fine_tuning)
    cases = {angiogram.case for angiogram in data.angiograms}
    cases.update(run.list_inherited_cases() if is_fine_tuning else ())
    export_vessel_model(model, sorted(cases), output)
    run.remove_checkpoints(*PERFUSION_STAGES, *FAZ_STAGES)


def export_vessel_model(model: VesselNetwork, training_cases: list[str], output: Path) -> None:
    metadata = {"task": "vessels", "preprocessing": "standard-tone", "training_cases": training_cases}
    example = torch.zeros(1, 1, INPUT_SIZE, INPUT_SIZE)
    export_onnx(model, example, output, metadata, output_names=OUTPUT_NAMES, half=True)
