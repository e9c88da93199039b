"""ImageNet weights for the backbones that the angiogram recipes start from."""

import torch

from octgauge.core.errors import ModelError


def load_imagenet_weights(repository: str) -> dict[str, torch.Tensor]:
    """Return the tensors of a Hugging Face model, downloaded once."""
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    try:
        return load_file(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # the hub's, the HTTP client's and the file's errors share no base class
        raise ModelError(
            f"This recipe starts from {repository} on Hugging Face, which could not be fetched: {error}"
        ) from error
