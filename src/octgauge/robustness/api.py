"""`crashtest`: validate the options, and run the study of the right modality."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from octgauge.core.choices import parse_choice
from octgauge.core.errors import SettingsError
from octgauge.core.modality import Modality
from octgauge.evaluation.study.models import Models, name_models
from octgauge.evaluation.study.score_store import Execution
from octgauge.oct.segmentation.loader import parse_boundary_names
from octgauge.robustness.layers.limits import BISECTION_COUNT, BREAKING_DICE_LOSS
from octgauge.robustness.layers.study import LayerSettings, run_layer_study
from octgauge.robustness.result import CrashtestResult
from octgauge.robustness.settings import StudySettings
from octgauge.simulation.degradations.ladders import SEED, STANDARD, LadderSource, load_ladder

MARGIN_PX = 1.0  # about what two graders differ by
MARGIN_DICE = BREAKING_DICE_LOSS


def crashtest(
    dataset: str | Path | np.ndarray,
    output: str | Path,
    *,
    model: Models = None,
    ladder: LadderSource | None = None,
    split: str | None = None,
    families: str | Sequence[str] | None = None,
    boundaries: Sequence[str] | None = None,
    ignore_label: int | None = None,
    margin_px: float | None = None,
    margin_dice: float | None = None,
    bisections: int | None = None,
    seed: int = SEED,
    stack: bool = False,
    modality: Modality | str | None = None,
    report: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> CrashtestResult:
    """Run models on every degradation of every scan, and find where each breaks. The same call resumes.

    Parameters
    ----------
    dataset
        A labelled set, any directory of scans, or an array: one B-scan, volume or angiogram.
    model
        One model, a list of them, or a dict of named ones. With `modality="octa"`, `otsu` and `local-mean`
        are models too.
    ladder
        `standard` (the default), `harsh`, a file, or a dict from family to parameters. A key of the dict may
        be your own function of (image, parameter, rng).
    families
        Names, pairs such as `gaussian+defocus`, or the groups `paper`, `export`, `all` and `pairs`.
    boundaries, ignore_label
        As for `evaluate`.
    margin_px, margin_dice
        The changes within which a condition passes: 1 px and 0.02 by default.
    bisections
        How often the bracket around each breaking point is halved: 3 by default.
    stack
        Without labels, a directory of images is one volume.
    modality
        `octa` applies AROMA's artifacts to angiograms. `oct` takes every unlabelled image as a B-scan.
    """
    for name, margin in {"margin_px": margin_px, "margin_dice": margin_dice}.items():
        if margin is not None and not margin > 0:
            raise SettingsError(f"{name} must be greater than 0, got {margin}.")
    for name, count in {"seed": seed, "bisections": bisections}.items():
        if count is not None and count < 0:
            raise SettingsError(f"{name} must be 0 or more, got {count}.")
    settings = StudySettings(
        dataset=dataset if isinstance(dataset, np.ndarray) else Path(dataset),
        output=Path(output),
        models=name_models(model),
        split=split,
        families=families,
        seed=seed,
        stack=stack,
        modality=None if modality is None else parse_choice(Modality, modality, "--modality"),
        report=report,
        execution=Execution(workers=workers, scheduler=scheduler, progress=progress),
    )
    if settings.modality is Modality.OCTA:
        layer_options = {
            "ladder": ladder,
            "boundaries": boundaries,
            "ignore_label": ignore_label,
            "margin_px": margin_px,
            "margin_dice": margin_dice,
            "bisections": bisections,
            "stack": stack or None,
        }
        if unused := [name for name, value in layer_options.items() if value is not None]:
            raise SettingsError(
                f"--{unused[0].replace('_', '-')} applies to B-scans, not to --modality octa."
            )
        from octgauge.robustness.angiograms.study import run_angiogram_study

        return run_angiogram_study(settings)
    layer_settings = LayerSettings(
        ladder=STANDARD if ladder is None else load_ladder(ladder),
        boundaries=None if boundaries is None else parse_boundary_names(boundaries),
        ignore_label=ignore_label,
        margins={"macro_mae": margin_px or MARGIN_PX, "macro_dice": margin_dice or MARGIN_DICE},
        bisection_count=BISECTION_COUNT if bisections is None else bisections,
    )
    return run_layer_study(settings, layer_settings)
