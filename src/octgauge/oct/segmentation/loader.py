"""Load what a user gives as MODEL as a `Segmenter`."""

from collections.abc import Sequence

from octgauge.core.errors import ModelError, SettingsError
from octgauge.core.segmentation import BOUNDARY_NAMES, Segmenter
from octgauge.inference.function_import import import_function
from octgauge.inference.model_reference import (
    SHIPPED,
    Model,
    get_model_name,
    is_picklable,  # noqa: F401
    load_model_network,
    read_model_spec,
    resolve_model_path,
)
from octgauge.oct.segmentation.external.expected_error import CrossCheckedModel
from octgauge.oct.segmentation.external.network_adapter import NetworkAdapter
from octgauge.oct.segmentation.external.user_model import UserModel
from octgauge.oct.segmentation.layer_model import DECODER, LayerModel


def load_segmenter(
    model: Model,
    *,
    boundaries: Sequence[str] | None = None,
    ignore_label: int | None = None,
    run_id: str = "",
) -> Segmenter:
    """Load any layer model so that it gives an expected error; a user's is checked against the shipped one.

    Parameters
    ----------
    boundaries, ignore_label
        Describe the outputs of a model that does not describe itself. For one that does, they are refused.
    run_id
        A function's file is executed again when this changes.
    """
    stored_names = read_model_spec(model).boundary_names
    has_other_names = boundaries is not None and parse_boundary_names(boundaries) != stored_names
    if stored_names and (ignore_label is not None or has_other_names):
        raise SettingsError(
            f"--boundaries and --ignore-label do not apply to {get_model_name(model)}, which names its "
            f"own boundaries: {', '.join(stored_names)}."
        )
    segmenter = load_bare_segmenter(model, boundaries=boundaries, ignore_label=ignore_label, run_id=run_id)
    if isinstance(segmenter, UserModel):
        return CrossCheckedModel(segmenter, load_bare_segmenter(SHIPPED))
    return segmenter


def load_bare_segmenter(
    model: Model,
    *,
    boundaries: Sequence[str] | None = None,
    ignore_label: int | None = None,
    run_id: str = "",
) -> Segmenter:
    """Load a layer model alone. A model that describes itself overrides `boundaries` and `ignore_label`."""
    names = None if boundaries is None else parse_boundary_names(boundaries)
    path = resolve_model_path(model)
    if path is None:
        return UserModel(
            model if callable(model) else import_function(str(model), run_id), names, ignore_label
        )
    network = load_model_network(path)
    if network.spec.task not in ("", "layers"):
        raise ModelError(f"{path.name} is a model for the task '{network.spec.task}', not for layers.")
    if network.spec.decoder == DECODER:
        return LayerModel(network)
    if network.spec.decoder == "posterior":
        from octgauge.oct.segmentation.legacy.layer_model import LegacyLayerModel  # imports SciPy

        return LegacyLayerModel(network)
    if network.spec.decoder not in ("", "ordered"):
        raise ModelError(f"{path.name} has the unknown decoder '{network.spec.decoder}'. Upgrade octgauge.")
    if network.spec.boundary_names:
        return UserModel(NetworkAdapter(network), network.spec.boundary_names)
    return UserModel(NetworkAdapter(network), names, ignore_label)


def parse_boundary_names(boundaries: Sequence[str]) -> tuple[str, ...]:
    """Parse a list of names or `A,B,C`, giving the known names their standard spelling."""
    standard_names = {name.casefold(): name for name in BOUNDARY_NAMES}
    entries = [
        name.strip() for name in (boundaries.split(",") if isinstance(boundaries, str) else boundaries)
    ]
    names = tuple(
        standard_names.get(name.casefold().replace("_", "-").replace("/", "-"), name) for name in entries
    )
    if not names or "" in names or len(set(names)) < len(names):
        raise SettingsError(
            f"boundaries must name each boundary once, top to bottom, got '{','.join(entries)}'."
        )
    return names
