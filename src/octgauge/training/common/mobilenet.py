"""The first stages of MobileNetV4-Conv-Small (Qin et al. 2024), as an encoder of grayscale images.

Attribute names are the keys of the published weights.
"""

from collections import OrderedDict

import torch
from torch import nn

from octgauge.training.common.imagenet import load_imagenet_weights

MOBILENET = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
FEATURE_WIDTHS = (32, 32, 64, 96, 128)  # at strides 2, 4, 8, 16 and 32
# For each block: first depthwise kernel, second depthwise kernel (0 for none), and expansion ratio.
_BOTTLENECK_STAGES = (
    ((5, 5, 3), (0, 3, 2), (0, 3, 2), (0, 3, 2), (0, 3, 2), (3, 0, 4)),
    ((3, 3, 6), (5, 5, 4), (0, 5, 4), (0, 5, 3), (0, 3, 4), (0, 3, 4)),
)


def _build_convolution(
    inputs: int, outputs: int, kernel: int, stride: int = 1, *, groups: int = 1, norm: str = "bn", relu: bool
) -> nn.Sequential:
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    layers["conv"] = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    layers[norm] = nn.BatchNorm2d(outputs)
    if relu:
        layers["relu"] = nn.ReLU(inplace=True)
    return nn.Sequential(layers)


class _InvertedBottleneck(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, start_kernel: int, mid_kernel: int, expansion: int) -> None:
        super().__init__()
        self.is_residual = inputs == outputs
        hidden, stride = inputs * expansion, 1 if self.is_residual else 2
        if start_kernel:
            self.dw_start = _build_convolution(inputs, inputs, start_kernel, groups=inputs, relu=False)
        self.pw_exp = _build_convolution(inputs, hidden, 1, relu=True)
        if mid_kernel:
            self.dw_mid = _build_convolution(hidden, hidden, mid_kernel, stride, groups=hidden, relu=True)
        self.pw_proj = _build_convolution(hidden, outputs, 1, relu=False)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        output = super().forward(features)
        return features + output if self.is_residual else output


class MobileNetEncoder(nn.Module):
    """Maps N x 1 x H x W, of about unit variance, to the first `level_count` feature maps."""

    def __init__(self, level_count: int) -> None:
        super().__init__()
        self.conv_stem, self.bn1 = nn.Conv2d(1, 32, 3, 2, 1, bias=False), nn.BatchNorm2d(32)
        stages = [
            nn.Sequential(
                _build_convolution(32, hidden, 3, 2, norm="bn1", relu=True),
                _build_convolution(hidden, outputs, 1, norm="bn1", relu=True),
            )
            for hidden, outputs in ((32, 32), (96, 64))
        ]
        for level, blocks in enumerate(_BOTTLENECK_STAGES[: level_count - 3], start=3):
            inputs, outputs = FEATURE_WIDTHS[level - 1 : level + 1]
            stages.append(
                nn.Sequential(
                    *(
                        _InvertedBottleneck(outputs if index else inputs, outputs, *block)
                        for index, block in enumerate(blocks)
                    )
                )
            )
        self.blocks = nn.ModuleList(stages)

    def load_pretrained_weights(self) -> None:
        """Load the ImageNet weights, summed over the color channels."""
        weights = load_imagenet_weights(MOBILENET)
        weights = weights | {"conv_stem.weight": weights["conv_stem.weight"].sum(1, keepdim=True)}
        self.load_state_dict({name: weights[name] for name in self.state_dict()})

    def forward(self, image: torch.Tensor) -> list[torch.Tensor]:
        levels = [self.bn1(self.conv_stem(image)).relu_()]
        for stage in self.blocks:
            levels.append(stage(levels[-1]))
        return levels
