"""The first five blocks of ResNet-18 (He et al. 2016), as an encoder of grayscale images.

Attribute names are the keys of the published weights.
"""

import torch
from torch import nn
from torch.nn import functional as F

from octgauge.training.common.imagenet import load_imagenet_weights

RESNET = "timm/resnet18.a1_in1k"
FINE_WIDTH, COARSE_WIDTH = 128, 256  # at strides 8 and 16


class _BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.extend(
                [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
            )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        residual = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return residual.add_(self.downsample(features)).relu_()


class ResNetEncoder(nn.Module):
    """Maps N x 1 x H x W, of unit variance, to the feature maps at strides 8 and 16."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(1, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(_BasicBlock(64, 64), _BasicBlock(64, 64))
        self.layer2 = nn.Sequential(_BasicBlock(64, FINE_WIDTH), _BasicBlock(FINE_WIDTH, FINE_WIDTH))
        self.layer3 = nn.Sequential(_BasicBlock(FINE_WIDTH, COARSE_WIDTH))
        for module in (self.conv1, self.bn1, self.layer1):  # frozen, which nearly halves the cost of a step
            module.requires_grad_(False)

    def load_pretrained_weights(self) -> None:
        """Load the ImageNet weights, summed over the color channels."""
        weights = load_imagenet_weights(RESNET)
        weights = weights | {"conv1.weight": weights["conv1.weight"].sum(1, keepdim=True)}
        self.load_state_dict({name: weights[name] for name in self.state_dict()})

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        stem = F.max_pool2d(self.bn1(self.conv1(image)), 3, 2, 1).relu_()
        fine = self.layer2(self.layer1(stem))
        return fine, self.layer3(fine)
