"""OpenCV's and kornia's SIFT on our dense grid, as features, to compare how well their words retrieve.

PYTHONPATH=benchmarks python -m scenecov.train --config-dir benchmarks/conf +experiment=descriptors data=siftflow
data.root=DIR
"""

import torch
from torch import Tensor, nn

from scenecov.features import DenseSIFT
from scenecov.ops import dense_sift
from scenecov.timing import peers


class PeerSIFT(nn.Module):
    def __init__(self, library: str) -> None:
        super().__init__()
        self.library = library

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        places = DenseSIFT()(images)[1]
        if self.library == "kornia":
            return (512 * peers.kornia_sift(images)()).round().clamp(0, 255).byte(), places
        describe = peers.opencv_sift(dense_sift(images[:1])[1].tolist())
        return torch.from_numpy(peers.over_photos(describe, images)()).byte().to(images.device), places
