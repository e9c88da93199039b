"""The artifact network: a ResNet for regions and texture, a branch for lines, and an ordinal head."""

import torch
from torch import nn
from torch.nn import functional as F

from octgauge.octa.quality.grader_input import CELLS, LINE_ARTIFACTS, REGION_ARTIFACTS, SIZE
from octgauge.octa.quality.grades import IMAGE_ARTIFACTS, MAX_GRADE
from octgauge.training.artifacts.resnet import COARSE_WIDTH, FINE_WIDTH, ResNetEncoder

OUTPUT_NAMES = ("grade_logits", "regions", "lines", "fovea", "fovea_map")
# The parts that a grader trained by 0.1 lacks. The other attribute names are the keys of its weights.
PARTS_SINCE_VERSION_2 = ("defocus_map.", "ordinal.")
_REGION_WIDTH, _LINE_WIDTH, _STRIP_COUNT = 64, 32, 4
_DROPOUT = 0.25
_STEP_RADII = (1, 3, 10)  # rows on each side of a step


def _build_cell_coordinates(count: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """x and y of a square of cells, from -0.5 to 0.5."""
    along = (torch.arange(count, device=device) + 0.5) / count - 0.5
    return along[None, :], along[:, None]


class _LineBranch(nn.Module):
    """Classifies each row. Averaging along a row raises a faint line above the speckle."""

    def __init__(self) -> None:
        super().__init__()
        width = _LINE_WIDTH
        self.first = nn.Conv1d(5 * (1 + 2 * len(_STEP_RADII)), width, 3, padding=1)
        self.context = nn.ModuleList(
            nn.Conv1d(width, width, 5, padding=2 * d, dilation=d) for d in (1, 5, 22)
        )
        self.marks = nn.Conv1d(width, len(LINE_ARTIFACTS), 1)

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """N x SIZE x SIZE in; a summary and each row's logits out."""
        above = torch.cat([x[:, 1:2], x[:, :-1]], 1)
        vessels = F.relu(x + above - 1.5)
        measures = (
            x,
            x.clamp(max=0.3),
            (x - x.roll(1, 2)).abs(),
            (x - above).abs(),
            (vessels - torch.cat([vessels[:, 2:4], vessels[:, :-2]], 1)).abs(),
        )
        strips = torch.stack(
            [m.reshape(-1, SIZE, _STRIP_COUNT, SIZE // _STRIP_COUNT).mean(3) for m in measures], 1
        )
        profiles = [strips.mean(3)]
        for radius in _STEP_RADII:
            means = F.avg_pool2d(F.pad(strips, (0, 0, radius, radius), "replicate"), (radius, 1), 1)
            step = 5 * (means[:, :, radius:-1] - means[:, :, :SIZE])
            # A vessel makes a step in one or two strips; an artifact makes the same step in all of them.
            profiles += [step.mean(3), 2 * (F.relu(step.amin(3)) + F.relu(-step.amax(3)))]
        rows = F.relu(self.first(torch.cat(profiles, 1)))
        for layer in self.context:
            rows = rows + F.relu(layer(rows))
        centre = rows[:, :, SIZE // 4 : -SIZE // 4]
        summary = [rows.mean(2), centre.mean(2), rows.amax(2) / 3, rows.topk(16).values.mean(2) / 2]
        return torch.cat(summary, 1), self.marks(rows) - 3


def _compute_illumination_features(image: torch.Tensor) -> torch.Tensor:
    """Per half cell: mean, background, grain, and the maximum, which a shadow lowers and disease does not."""
    size = SIZE // CELLS // 2
    fine = F.avg_pool2d(image, 2)
    grain = (image - image.roll(1, 3)).abs()
    level, minimum = F.avg_pool2d(fine, size // 2), image.amin((2, 3), keepdim=True)
    planes = [
        level,
        2 * F.avg_pool2d(fine.clamp(max=0.2), size // 2),
        torch.log((level - minimum) / (0.01 - minimum) + 0.05),
        torch.log(F.avg_pool2d(grain, size) + 0.03) + 0.5,
        F.max_pool2d(fine, size // 2) - 1,
    ]
    x, y = _build_cell_coordinates(2 * CELLS, image.device)
    return torch.cat([*planes, (5 * torch.sqrt(x**2 + y**2) - 2).expand_as(level)], 1)


class RunningStandardization(nn.Module):
    """Standardizes pooled features, whose variance between images is small relative to their mean.

    It uses running statistics in training too, so that a grade never depends on the rest of the batch.
    """

    mean: torch.Tensor
    variance: torch.Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.momentum = 0.02
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("variance", torch.ones(features))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if self.training and self.momentum:
            centre = x.mean(0)
            self.mean.lerp_(centre.detach(), self.momentum)
            self.variance.lerp_((x.detach() - self.mean).square().mean(0), self.momentum)
            x = x - centre + centre.detach()  # removes the gradient that would shift the mean
        return (x - self.mean) / (2 * torch.sqrt(self.variance + 0.003))


def _build_head(features: int, outputs: int) -> nn.Sequential:
    hidden = nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(features, 96), nn.GELU())
    return nn.Sequential(RunningStandardization(features), hidden, nn.Linear(96, outputs))


class _OrdinalHead(nn.Module):
    """A cumulative link: maps N x 6 latent scores to N x 6 x 3 logits that the grade is at least 1, 2, 3."""

    temperature: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.log_slope = nn.Parameter(torch.full((len(IMAGE_ARTIFACTS), 1), 1.3))
        self.log_spacing = nn.Parameter(torch.zeros(len(IMAGE_ARTIFACTS), MAX_GRADE))
        self.register_buffer("temperature", torch.ones(1))

    def forward(self, scores: torch.Tensor) -> torch.Tensor:
        thresholds = self.log_spacing.exp().cumsum(1) - 0.5
        return self.log_slope.exp() * (scores[:, :, None] - thresholds) / self.temperature


class ArtifactNetwork(nn.Module):
    """Maps N x 1 x SIZE x SIZE, standardized, to the tensors that `OUTPUT_NAMES` lists.

    `grade_logits` are the ordinal head's. `regions` (N x 4 x CELLS x CELLS) and `lines` (N x 2 x rows or
    columns x SIZE) are logits of where each artifact lies. `fovea` is (x, y) from the image's centre.
    """

    def __init__(self) -> None:
        super().__init__()
        width, count = _REGION_WIDTH, len(IMAGE_ARTIFACTS)
        self.backbone, self.lines = ResNetEncoder(), _LineBranch()
        self.light = nn.Sequential(
            nn.Conv2d(6, 24, 3, padding=1, padding_mode="replicate"), nn.ReLU(), nn.Conv2d(24, width, 4, 2, 1)
        )
        self.context = nn.ModuleList(nn.Conv2d(width, width, 3, padding=d, dilation=d) for d in (1, 3))
        self.maps = nn.Conv2d(width, len(REGION_ARTIFACTS), 1)  # the fovea takes the channel of defocus
        self.defocus_map = nn.Conv2d(width, 1, 1)
        self.region_head, self.line_head = _build_head(6 * width, count), _build_head(4 * _LINE_WIDTH, count)
        self.narrow = nn.Conv2d(COARSE_WIDTH, width, 1)
        self.texture_scale = RunningStandardization(FINE_WIDTH + COARSE_WIDTH)
        self.texture_head = nn.Linear(FINE_WIDTH + COARSE_WIDTH, count)
        for weights in (*self.narrow.parameters(), *self.texture_head.parameters()):
            nn.init.zeros_(weights)
        self.ordinal = _OrdinalHead()

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, ...]:
        statistics = _compute_illumination_features(image).contiguous(memory_format=torch.channels_last)
        fine, coarse = self.backbone(image)
        cells = self.light(statistics) + self.narrow(F.dropout2d(coarse, _DROPOUT, self.training))
        cells = F.relu(cells.float())
        for layer in self.context:
            cells = cells + F.relu(layer(cells))
        with torch.autocast(image.device.type, enabled=False):
            pooled = torch.cat([maps.float().mean((2, 3)) for maps in (fine, coarse)], 1)
            texture_scores = self.texture_head(F.dropout(self.texture_scale(pooled), _DROPOUT, self.training))
            return self._predict_grades(image[:, 0], cells, 0.7 + 0.3 * texture_scores)

    def _predict_grades(
        self, image: torch.Tensor, cells: torch.Tensor, scores: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        x, y = _build_cell_coordinates(CELLS, image.device)
        maps = self.maps(cells)
        fovea_map = 2 * maps[:, -1].flatten(1)
        probability = fovea_map.softmax(1).reshape(-1, CELLS, CELLS)
        fovea = torch.stack([(probability * x).sum((1, 2)), (probability * y).sum((1, 2))], 1)

        mean, centre = cells.mean((2, 3)), (x**2 + y**2 < 0.25**2).float()
        summary = [
            mean,
            (cells * centre).sum((2, 3)) / centre.sum(),
            torch.sqrt((cells - mean[:, :, None, None]).square().mean((2, 3)) + 1e-4),
            cells.amax((2, 3)) / 3,
            torch.maximum(cells.mean(2).amax(2), cells.mean(3).amax(2)) / 2,
            5 * torch.sqrt((cells * x).mean((2, 3)).square() + (cells * y).mean((2, 3)).square() + 1e-5),
        ]
        line_features, lines = self.lines(torch.stack([image, image.transpose(1, 2)], 1).flatten(0, 1))
        line_scores = self.line_head(line_features).reshape(-1, 2, len(IMAGE_ARTIFACTS)).amax(1)
        lines = lines.reshape(-1, 2, len(LINE_ARTIFACTS), SIZE).transpose(1, 2)
        artifact_scores = list((scores + self.region_head(torch.cat(summary, 1)) + line_scores).unbind(1))
        # The rubric's steps, at 5, 10 and 20% of the width, are one grade for each doubling.
        off_centre = 0.5 + 0.5 * torch.log2((fovea.square().sum(1) + 1e-4) / 0.051**2)
        index = IMAGE_ARTIFACTS.index("decentration")
        # The maximum of the two, written so that the head has a gradient also where it is the smaller.
        artifact_scores[index] = artifact_scores[index] + F.relu(off_centre - artifact_scores[index].detach())
        regions = torch.cat([maps[:, :-1], self.defocus_map(cells)], 1) - 3
        return self.ordinal(torch.stack(artifact_scores, 1)), regions, lines, fovea, fovea_map
