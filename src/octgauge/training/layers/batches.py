"""Batches of synthesized samples, and their replay on a GPU, which is faster than synthesis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from octgauge.oct.segmentation.preprocessing import MIN_LEVEL, normalize_intensity
from octgauge.training.layers.network import COLUMN_STRIDE
from octgauge.training.layers.sources import UNKNOWN_STATUS, Source
from octgauge.training.layers.synthesis.drawing import Random
from octgauge.training.layers.synthesis.sample import Sample, draw_sample
from octgauge.training.layers.synthesis.thumbnail import synthesize_thumbnail

REPLAY_CAPACITY = 12_000  # samples of each shape
_CANDIDATE_COUNT = 4  # sources of one group, among which a layout that fits is sought


@dataclass(frozen=True)
class SourceGroup:
    """Sources that together supply the fraction `weight` of the samples, after normalization."""

    sources: Sequence[Source]
    weight: float


@dataclass(frozen=True, kw_only=True)
class BatchSynthesizer:
    """Draws `sample_count` samples per step; the steps cycle through `shapes`."""

    groups: Sequence[SourceGroup]
    shapes: Sequence[tuple[int, int]]
    sample_count: int
    seed: int

    @cached_property
    def donors(self) -> list[Source]:
        sources = (source for group in self.groups for source in group.sources)
        return [source for source in sources if source.is_reliable and not source.is_traced]

    def draw_batch(self, step: int) -> dict[str, np.ndarray]:
        """Return stacked samples that depend on `step` and the seed alone."""
        rng = np.random.default_rng([self.seed, step])
        weights = np.array([group.weight for group in self.groups])
        encoded = []
        for index in rng.choice(len(weights), self.sample_count, p=weights / weights.sum()):
            sources = self.groups[index].sources
            candidates = [sources[index] for index in rng.integers(len(sources), size=_CANDIDATE_COUNT)]
            sample = draw_sample(
                candidates, self.donors, self.shapes[step % len(self.shapes)], rng, flatten=True
            )
            scans = (sample if rng.random() < 0.5 else candidates[0], candidates[1])
            encoded.append(encode_sample(sample) | _encode_thumbnails(scans, rng))
        return {name: np.stack([arrays[name] for arrays in encoded]) for name in encoded[0]} | {
            "step": np.array(step)
        }


def encode_sample(sample: Sample) -> dict[str, np.ndarray]:
    """Return the normalized image as uint8, and the labels at the network's output resolution."""

    def split_columns(values: np.ndarray) -> np.ndarray:
        return values.reshape(*values.shape[:-1], -1, COLUMN_STRIDE)

    def sample_centres(values: np.ndarray) -> np.ndarray:
        return split_columns(values)[..., 1:-1].mean(axis=-1).astype(np.float32)

    status = split_columns(sample.status)
    return {
        "image": _quantize_image(normalize_intensity(sample.image, sample.in_frame)),
        "lesions": np.ascontiguousarray(sample.lesions),
        "boundaries": sample_centres(sample.boundaries),
        "bounds": sample_centres(sample.bounds),
        "label_error": sample_centres(sample.label_error),
        "status": np.where(np.ptp(status, axis=1) == 0, status[:, 0], UNKNOWN_STATUS).astype(np.int64),
        "log_scale": np.array(np.log(sample.scale), np.float32),
    }


def _encode_thumbnails(scans: Sequence[Source | Sample], rng: Random) -> dict[str, np.ndarray]:
    thumbnails, targets = np.stack([synthesize_thumbnail(scan, rng) for scan in scans], axis=1)
    halved = (targets[..., ::2] + targets[..., 1::2]) / 2
    return {"thumbnail": _quantize_image(thumbnails), "retina": halved.astype(np.float16)}


def _quantize_image(image: np.ndarray) -> np.ndarray:
    return (image * 255 + 0.5).astype(np.uint8)


class ReplayBuffer:
    """The latest samples of one shape, on the training device."""

    def __init__(self, example: Mapping[str, torch.Tensor], device: torch.device) -> None:
        self._tensors = {
            name: torch.empty((REPLAY_CAPACITY, *tensor.shape[1:]), dtype=tensor.dtype, device=device)
            for name, tensor in example.items()
        }
        self._device, self._added_count = device, 0

    def add_and_draw(self, fresh: Mapping[str, torch.Tensor], batch_size: int) -> dict[str, torch.Tensor]:
        """Store `fresh`, and return it with random earlier samples, `batch_size` in all."""
        count = len(fresh["image"])
        slots = (
            torch.arange(self._added_count, self._added_count + count, device=self._device) % REPLAY_CAPACITY
        )
        for name, tensor in fresh.items():
            self._tensors[name][slots] = tensor.to(self._device, non_blocking=True)
        self._added_count += count
        earlier = torch.randint(
            min(self._added_count, REPLAY_CAPACITY), (batch_size - count,), device=self._device
        )
        indices = torch.cat([slots, earlier])
        return {name: tensor[indices] for name, tensor in self._tensors.items()}


def augment_batch(batch: Mapping[str, torch.Tensor], *, mirror: bool) -> dict[str, torch.Tensor]:
    """Return the batch with float images of N x 1 x H x W, each with its own tone curve and noise."""
    result = {
        name: tensor.flip(-1) if mirror and tensor.ndim > 1 else tensor for name, tensor in batch.items()
    }
    for name in ("image", "thumbnail"):
        image = result[name].flatten(0, -3)[:, None].float() / 255
        gamma, gain, offset, noise = torch.randn((4, len(image), 1, 1, 1), device=image.device)
        contrast = (image * 2).pow((0.12 * gamma).exp()) / 2 - 0.4
        varied = contrast * (0.08 * gain).exp() + 0.4 + 0.02 * offset
        varied += torch.randn_like(image) * (0.02 * noise).clamp(min=0)
        result[name] = (varied.clamp(MIN_LEVEL, 1) * (image > 0)).contiguous(
            memory_format=torch.channels_last
        )
    return result
