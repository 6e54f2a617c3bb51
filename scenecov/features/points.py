"""Local descriptors: SIFT on a dense grid, or at difference-of-Gaussian keypoints."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from scenecov import ops
from scenecov.errors import InputError, choices
from scenecov.ops.images import as_bytes, grey

# Descriptors (B, N, 128), or their words (B, N), and places (B, N, 2) as x, y on the canvas; −1 pads a short list.
Points = tuple[Tensor, Tensor]
CANVAS = 2**20


def on_canvas(centres: Tensor, images: Tensor) -> Tensor:
    """Pixel positions as int32 places on a square of side ``CANVAS``. On any grid, each stays in its pixel's region."""
    x, y = centres.floor().long().unbind(-1)
    height, width = images.shape[2:]
    across, down = (x + 1) * CANVAS // width - 1, (y + 1) * CANVAS // height - 1  # the last place within the pixel
    return torch.stack([across, down], -1).int()


class DenseSIFT(nn.Module):
    """:func:`scenecov.ops.dense_sift` at one or more patch sizes. ``root`` gives RootSIFT."""

    cached = False  # it is computed faster than it is read back

    def __init__(
        self, step: int = 8, patches: Sequence[int] = (16,), min_contrast: float = 0.0, root: bool = False
    ) -> None:
        super().__init__()
        self.step, self.patches, self.min_contrast, self.root = step, patches, min_contrast, root

    def forward(self, images: Tensor) -> Points:
        images = as_bytes(images)
        scales = [ops.dense_sift(images, self.step, patch, self.min_contrast, self.root) for patch in self.patches]
        described = [descriptors for descriptors, _ in scales]
        descriptors = described[0] if len(described) == 1 else torch.cat(described, 1)  # joining would copy it
        places = on_canvas(torch.cat([centres for _, centres in scales]), images)
        return descriptors, places.expand(images.shape[0], -1, -1)


class KeypointSIFT(nn.Module):
    """Lowe's SIFT at the strongest ``max_points`` keypoints, from ``"opencv"`` (CPU) or ``"kornia"`` (any device).

    The two give different descriptors, so a vocabulary serves only the one that it was fitted with.
    """

    def __init__(self, library: str = "opencv", max_points: int = 1024, contrast_threshold: float = 0.0) -> None:
        super().__init__()
        if library not in ("opencv", "kornia"):
            raise InputError(f"{library!r} is not a SIFT library. {choices(library, ['opencv', 'kornia'])}")
        self.library, self.max_points, self.contrast_threshold = library, max_points, contrast_threshold

    @torch.no_grad()
    def forward(self, images: Tensor) -> Points:
        if torch.compiler.is_exporting():
            raise InputError("KeypointSIFT cannot be exported: its steps depend on the photo. DenseSIFT can.")
        levels = grey(as_bytes(images)).byte()
        descriptors = levels.new_zeros(len(levels), self.max_points, 128)
        places = levels.new_full((len(levels), self.max_points, 2), -1, dtype=torch.int32)
        if self.library == "opencv":
            with ThreadPoolExecutor(torch.get_num_threads()) as pool:
                found = list(pool.map(self._opencv, levels.cpu().numpy()))
        else:
            found = [self._kornia(level) for level in levels]
        for number, (described, centres) in enumerate(found):
            descriptors[number, : len(centres)] = described
            places[number, : len(centres)] = on_canvas(centres + 0.5, images)  # both put pixel centres at whole numbers
        return descriptors, places

    def _opencv(self, level: NDArray[Any]) -> Points:
        import cv2

        points, described = cv2.SIFT.create(contrastThreshold=self.contrast_threshold).detectAndCompute(level, None)
        if not points:
            return torch.empty(0, 128), torch.empty(0, 2)
        responses = torch.tensor([point.response for point in points])
        centres = torch.tensor([point.pt for point in points])
        strongest = responses.argsort(descending=True, stable=True)[: self.max_points]
        return torch.from_numpy(described)[strongest], centres[strongest]

    def _kornia(self, level: Tensor) -> Points:
        from kornia.feature import SIFTFeatureScaleSpace, get_laf_center

        sift = SIFTFeatureScaleSpace(self.max_points, rootsift=False, device=level.device)
        frames, responses, described = sift(level[None, None] / 255)
        real = responses[0].flatten() > max(self.contrast_threshold, 1e-5)  # it fills the list even on a blank image
        levels = (F.normalize(described[0, real]) * 512).round().clamp(0, 255)  # on OpenCV's scale
        return levels, get_laf_center(frames)[0, real]
