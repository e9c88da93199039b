"""The shipped network: a locator for the retina's rows, and a small U-Net for layers and lesions."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional

from octgauge.core.segmentation import BOUNDARY_NAMES, LESION_NAMES, ColumnStatus

BOUNDARY_COUNT = len(BOUNDARY_NAMES)
REGION_COUNT = BOUNDARY_COUNT + 1
COLUMN_STRIDE, LESION_COLUMN_STRIDE = 4, 2
WIDTHS = (32, 48, 64, 96, 128)  # multiples of 16 fill the vector registers
SCORE_LIMIT = 30.0  # keeps the exponential finite
PROBABILITY_GAIN = 1.25  # probabilities under 0.1 do not move a boundary
_COLUMN_CHANNELS, _LESION_CHANNELS = 48, 32


class NetworkOutput(NamedTuple):
    """Per column, the outputs have W/4 columns of an input of H x W.

    `sides` is N x (2 x boundaries) x 2 x H/2 x W/4: the probability that a pixel lies above each boundary,
    then below it, for the even and the odd rows. `lesions` is logits that `pixel_shuffle` turns into
    N x lesions x H x W/2.
    """

    boundaries: torch.Tensor
    log_error: torch.Tensor
    status: torch.Tensor
    log_scale: torch.Tensor
    lesions: torch.Tensor
    sides: torch.Tensor


OUTPUT_NAMES = NetworkOutput._fields[:-1]


def build_block(
    inputs: int, outputs: int, kernel: tuple[int, int] = (3, 3), stride: int | tuple[int, int] = 1
) -> nn.Sequential:
    """Return a convolution with batch normalization and ReLU. An even kernel side needs an even stride."""
    padding = ((kernel[0] - 1) // 2, (kernel[1] - 1) // 2)
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs, momentum=0.02), nn.ReLU(inplace=True))


def build_stem(outputs: int) -> nn.Sequential:
    """Return the first layer, which steps 2 rows and `COLUMN_STRIDE` columns."""
    convolution = nn.Conv2d(1, outputs, (8, 6), (2, COLUMN_STRIDE), (3, 1), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs, momentum=0.02), nn.ReLU(inplace=True))


class ResidualBlock(nn.Module):
    def __init__(self, channels: int, kernel: tuple[int, int] = (3, 3)) -> None:
        super().__init__()
        self.branch = build_block(channels, channels, kernel)[:2]

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return functional.relu(features + self.branch(features))


def decode_boundaries(above: torch.Tensor) -> torch.Tensor:
    """Count the rows above each boundary. The probabilities are cumulative, so boundaries cannot cross."""
    return (above * PROBABILITY_GAIN - (PROBABILITY_GAIN - 1) / 2).clamp(0, 1).sum((2, 3))


class OutputHeads(nn.Module):
    """From region scores and features at the strides (2, 4), (4, 8) and (16, 32), to a `NetworkOutput`."""

    def __init__(self, fine: int, middle: int, coarse: int) -> None:
        super().__init__()
        self.lesion_context = nn.Conv2d(middle, _LESION_CHANNELS, 1)
        self.lesion_detail = nn.Conv2d(fine, _LESION_CHANNELS, 1)
        self.lesion_pixels = nn.Conv2d(fine, _LESION_CHANNELS, 1, bias=False)
        self.lesions = nn.Conv2d(_LESION_CHANNELS, 4 * len(LESION_NAMES), 1)
        nn.init.constant_(self.lesions.bias, -5)  # type: ignore[arg-type]
        self.middle_columns = nn.Conv2d(middle, 24, 1)
        self.coarse_columns = nn.Conv2d(coarse, 40, 1)
        self.columns = build_block(64, _COLUMN_CHANNELS, (1, 5))
        self.status = nn.Conv2d(_COLUMN_CHANNELS, len(ColumnStatus) + 1, 1)
        self.error_input = nn.Conv1d(_COLUMN_CHANNELS + 3 * BOUNDARY_COUNT - 1, 48, 3, padding=1)
        self.error_context = nn.Conv1d(48, 48, 1)
        self.error_hidden = nn.Conv1d(48, 48, 5, padding=6, dilation=3)
        self.error_output = nn.Conv1d(48, BOUNDARY_COUNT, 1)
        above = torch.ones(BOUNDARY_COUNT, REGION_COUNT).tril()
        self.side_sums: torch.Tensor
        self.register_buffer("side_sums", torch.cat([above, 1 - above]), persistent=False)

    def forward(
        self,
        scores: torch.Tensor,
        stem: torch.Tensor,
        fine: torch.Tensor,
        middle: torch.Tensor,
        coarse: torch.Tensor,
    ) -> NetworkOutput:
        batch, _, rows, columns = fine.shape
        context = functional.interpolate(self.lesion_context(middle), scale_factor=2.0)
        # The decoded features describe layers; the stem's still resolve the thin walls between cysts.
        lesions = self.lesions((self.lesion_pixels(stem) + (self.lesion_detail(fine) + context)).relu())
        coarse = self.coarse_columns(coarse).amax(2, keepdim=True)
        pooled = [
            self.middle_columns(middle).amax(2, keepdim=True),
            functional.interpolate(coarse, scale_factor=(1.0, 4.0)),
        ]
        features = self.columns(torch.cat(pooled, 1))
        per_column = torch.cat([self.status(features), features], 1)[:, :, 0].float()
        with torch.autocast(fine.device.type, enabled=False):
            per_column = functional.interpolate(per_column, scale_factor=2.0, mode="linear")
            status, log_scale, features = per_column.split([len(ColumnStatus), 1, _COLUMN_CHANNELS], 1)
            odds = scores.float().clamp(-SCORE_LIMIT, SCORE_LIMIT).exp().reshape(batch, REGION_COUNT, -1)
            # Only training needs the lower sides; summing them apart keeps small probabilities exact.
            sums = self.side_sums if self.training else self.side_sums[:BOUNDARY_COUNT]
            sides = (sums @ odds / odds.sum(1, keepdim=True)).reshape(batch, len(sums), 2, rows, columns)
            above = sides[:, :BOUNDARY_COUNT] if self.training else sides
            boundaries = decode_boundaries(above)
            log_error = self._estimate_log_error(above.detach(), boundaries.detach(), features)
        return NetworkOutput(boundaries, log_error, status, log_scale[:, 0], lesions, sides)

    def _estimate_log_error(
        self, above: torch.Tensor, boundaries: torch.Tensor, features: torch.Tensor
    ) -> torch.Tensor:
        """Correct the width of each boundary's transition by the retina's shape and the image's features."""
        log_width = ((above - above * above).sum((2, 3)) + 0.15).log()
        log_thickness = ((boundaries[:, 1:] - boundaries[:, :-1]).abs() + 2).log() - 2
        smooth = functional.avg_pool1d(functional.pad(boundaries, (2, 2), "replicate"), 5, 1)
        log_roughness = ((boundaries - smooth).abs() + 0.3).log()
        hidden = self.error_input(torch.cat([log_width, log_thickness, log_roughness, features], 1)).relu()
        hidden = (self.error_hidden(hidden) + self.error_context(hidden.mean(2, keepdim=True))).relu()
        return log_width + self.error_output(hidden)


class Locator(nn.Module):
    """From a thumbnail (N x 1 x H x W) to the logit of retina (N x H x W/2)."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = build_block(1, 8, (6, 4), 2)
        self.middle = build_block(8, 16, stride=2)
        self.coarse = nn.Sequential(
            build_block(16, 32, stride=2),
            ResidualBlock(32, (9, 1)),
            ResidualBlock(32, (1, 5)),
            ResidualBlock(32, (7, 3)),
            nn.Conv2d(32, 16, 1),
            nn.Upsample(scale_factor=2.0),
        )
        self.up = nn.Sequential(build_block(16, 16), nn.Conv2d(16, 8, 1), nn.Upsample(scale_factor=2.0))
        self.head = nn.Sequential(build_block(8, 8, (5, 1)), nn.Conv2d(8, 2, 1))

    def forward(self, thumbnail: torch.Tensor) -> torch.Tensor:
        fine = self.fine(thumbnail)
        middle = self.middle(fine)
        paired = self.head(fine + self.up(middle + self.coarse(middle)))
        return paired.transpose(1, 2).flatten(1, 2)


class LayerNetwork(nn.Module):
    """Two independent branches in one module, so that a model is one file.

    Attribute names are keys of stored weights. Those of a 0.1.0 model lack `NEW_PREFIXES`.
    """

    NEW_PREFIXES = ("locator.", "outputs.")

    def __init__(self) -> None:
        super().__init__()
        top, *_, bottom = WIDTHS
        steps = list(pairwise(WIDTHS))
        self.locator = Locator()
        self.stem = build_stem(top)
        self.down = nn.ModuleList(
            nn.Sequential(build_block(narrow, wide, stride=2), build_block(wide, wide))
            for narrow, wide in steps[:-1]
        )
        self.down.append(build_block(WIDTHS[-2], bottom, stride=2))
        # Rows tell the RPE from other bright bands; columns find Bruch's membrane under a dome.
        self.context = nn.Sequential(
            build_block(bottom, bottom, (15, 1)), build_block(bottom, bottom, (1, 5))
        )
        self.narrow = nn.ModuleList(nn.Conv2d(wide, narrow, 1, bias=False) for narrow, wide in steps)
        self.up = nn.ModuleList(
            build_block(width, width, (5, 1) if width == top else (3, 3)) for width in WIDTHS[:-1]
        )
        self.head = nn.Conv2d(top, 2 * REGION_COUNT, 1)
        self.outputs = OutputHeads(top, WIDTHS[1], WIDTHS[3])

    def segment(self, image: torch.Tensor) -> NetworkOutput:
        """Segment normalized bands of N x 1 x H x W."""
        stem = self.stem(image)
        levels = [stem]
        for down in self.down:
            levels.append(down(levels[-1]))
        levels[-1] = levels[-1] + self.context(levels[-1])
        for index in reversed(range(len(self.up))):
            coarse = functional.interpolate(self.narrow[index](levels[index + 1]), scale_factor=2.0)
            levels[index] = self.up[index](levels[index] + coarse.to(levels[index].dtype))
        return self.outputs(self.head(levels[0]), stem, levels[0], levels[1], levels[3])

    def forward(self, image: torch.Tensor, thumbnail: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Return `OUTPUT_NAMES` and the locator's probabilities."""
        return *self.segment(image)[:-1], self.locator(thumbnail).sigmoid()
