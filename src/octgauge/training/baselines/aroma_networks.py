"""The AROMA paper's two networks. It gives their layers but no widths, so the widths are ours."""

import torch
from torch import nn

from octgauge.octa.quality.baseline_input import SIZE

VGG16 = "timm/vgg16.tv_in1k"
DROPOUT = 0.3
_VGG_STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # width, convolutions
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Vgg16(nn.Module):
    """Three channels in [0, 1] to 1,024 features: the log of each map's mean and standard deviation.

    The paper does not say how it pools. Of the poolings tried, this one was best on ROSSA's validation split.
    """

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential()
        inputs = 3
        for width, count in _VGG_STAGES:
            for _ in range(count):
                self.features.extend([nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU(inplace=True)])
                inputs = width
            self.features.append(nn.MaxPool2d(2))

    def load_imagenet(self, weights: dict[str, torch.Tensor]) -> None:
        self.load_state_dict({name: weights[name] for name in self.state_dict()})

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        mean, std = (image.new_tensor(v)[:, None, None] for v in (_IMAGENET_MEAN, _IMAGENET_STD))
        maps = self.features((image - mean) / std).float()
        return torch.log(torch.cat([maps.mean((2, 3)), maps.std((2, 3))], 1) + 0.05)


def build_dense_layers() -> nn.Sequential:
    """From VGG16's features to the logit of poor."""
    layers = nn.Sequential(nn.BatchNorm1d(1024))
    for inputs, outputs in ((1024, 512), (512, 256)):
        layers.extend([nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.Dropout(DROPOUT), nn.ReLU()])
    return layers.append(nn.Linear(256, 1))


class StackedCnn(nn.Module):
    """Three convolutions, each followed by dropout, then dense layers: the logit of poor."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for inputs, outputs, stride in ((channels, 16, 2), (16, 32, 1), (32, 64, 1)):
            convolution = nn.Conv2d(inputs, outputs, 3, stride, 1)
            nn.init.kaiming_normal_(convolution.weight)
            self.layers.extend([convolution, nn.MaxPool2d(2), nn.ReLU(), nn.Dropout(DROPOUT)])
        self.layers.extend([nn.AvgPool2d(SIZE // 64), nn.Flatten(), nn.Linear(64 * 16, 128), nn.ReLU()])
        self.layers.append(nn.Linear(128, 1))

    def forward(self, stack: torch.Tensor) -> torch.Tensor:
        return self.layers(4 * (stack - 0.4))
