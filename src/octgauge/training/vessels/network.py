"""The vessel model: a shallow U-Net for perfusion and its error, and a deep one for the FAZ."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from octgauge.training.common.mobilenet import FEATURE_WIDTHS, MobileNetEncoder

OUTPUT_NAMES = ("perfused", "faz", "large_vessels", "density_error")
ERROR_STRIDE = 16  # pixels per cell of the error map
_PERFUSION_WIDTHS = (32, 32, 48, 64)
_INPUT_MEAN, _INPUT_STD = 0.35, 0.2


def _build_block(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Decoder(nn.Module):
    """Maps feature maps at strides 2, 4, ... to `output_count` logits per input pixel."""

    def __init__(self, encoder_widths: tuple[int, ...], widths: tuple[int, ...], output_count: int) -> None:
        super().__init__()
        self.projections = nn.ModuleList(
            nn.Conv2d(coarse, fine, 1, bias=False) for fine, coarse in pairwise((*widths, encoder_widths[-1]))
        )
        self.laterals = nn.ModuleList(
            nn.Identity() if skip == width else nn.Conv2d(skip, width, 1, bias=False)
            for skip, width in zip(encoder_widths, widths, strict=False)
        )
        self.blocks = nn.ModuleList(_build_block(width, width) for width in widths)
        self.head = nn.Conv2d(widths[0], 4 * output_count, 1)

    def forward(self, levels: list[torch.Tensor]) -> torch.Tensor:
        features = levels[-1]
        for level in reversed(range(len(self.blocks))):
            coarse = functional.interpolate(self.projections[level](features), scale_factor=2.0)
            features = self.blocks[level](self.laterals[level](levels[level]) + coarse)
        return functional.pixel_shuffle(self.head(features).float(), 2)


class _ErrorHead(nn.Module):
    """Maps the coarsest features to the log of each cell's expected absolute density error."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.local = _build_block(width, width)
        self.whole_image = nn.Sequential(
            nn.Conv2d(2 * width, width, 1), nn.ReLU(), nn.Conv2d(width, width, 1)
        )
        self.context = nn.Conv2d(width, width, 3, padding=2, dilation=2)
        self.head = nn.Conv2d(width, 1, 1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        local = self.local(features)
        pooled = torch.cat([local.mean((2, 3), keepdim=True), local.amax((2, 3), keepdim=True) / 4], 1)
        return self.head(functional.relu(local + self.context(local) + self.whole_image(pooled))).float() - 4


class PerfusionNetwork(nn.Module):
    """Returns logits of the perfused fraction and of its large-vessel part, and the log error map."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleList([_build_block(1, _PERFUSION_WIDTHS[0], 2, kernel=6)])
        self.encoder.extend(
            nn.Sequential(_build_block(inputs, outputs, 2), _build_block(outputs, outputs))
            for inputs, outputs in pairwise(_PERFUSION_WIDTHS)
        )
        self.decoder = _Decoder(_PERFUSION_WIDTHS, (16, 32, 48), 2)
        self.error = _ErrorHead(_PERFUSION_WIDTHS[-1])

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        levels = [image - _INPUT_MEAN]
        for stage in self.encoder:
            levels.append(stage(levels[-1]))
        perfused, large = self.decoder(levels[1:]).split(1, dim=1)
        return perfused, large, self.error(levels[-1])


class FazNetwork(nn.Module):
    """Returns the logit that each pixel lies in the FAZ."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = MobileNetEncoder(len(FEATURE_WIDTHS))
        self.decoder = _Decoder(FEATURE_WIDTHS, (16, 32, 48, 64), 1)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.decoder(self.encoder((image - _INPUT_MEAN) / _INPUT_STD)) - 2


class VesselNetwork(nn.Module):
    """Maps N x 1 x H x W, tone-normalized, to the tensors that `OUTPUT_NAMES` lists."""

    def __init__(self) -> None:
        super().__init__()
        self.perfusion, self.faz = PerfusionNetwork(), FazNetwork()

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, ...]:
        perfused_logits, large_logits, log_error = self.perfusion(image)
        perfused = perfused_logits.sigmoid()
        return perfused, self.faz(image).sigmoid(), perfused * large_logits.sigmoid(), log_error.exp()
