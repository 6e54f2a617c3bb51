"""One support vector machine per category."""

from typing import Self

import torch
from torch import Tensor

from scenecov.errors import InputError
from scenecov.fitted import Fitted
from scenecov.ops.products import products, rbf_kernel
from scenecov.workers import in_threads


class CategorySVM(Fitted):
    """RBF SVMs, each one category against the rest, fitted by LIBSVM and scored in torch. Scores are margins.

    ``gamma=None`` is scikit-learn's "scale": 1 / (D · the variance of all entries).
    """

    support: Tensor
    weights: Tensor
    bias: Tensor
    width: Tensor

    def __init__(self, C: float = 1.0, gamma: float | None = None) -> None:
        super().__init__("support", "weights", "bias", "width")
        self.C, self.gamma = C, gamma

    def fit(self, vectors: Tensor, categories: Tensor, count: int) -> Self:
        from sklearn.svm import SVC

        points, labels = vectors.detach().cpu().double(), categories.cpu().numpy()
        spread = points.shape[1] * float(points.var(correction=0))
        gamma = self.gamma or 1 / (spread or 1)
        for number in range(count):
            if not 0 < (labels == number).sum() < len(labels):
                raise InputError(f"An SVM needs photos both in and outside category {number}.")

        def fitted(number: int) -> SVC:
            return SVC(C=self.C, gamma=gamma).fit(points.numpy(), labels == number)

        weights, bias = points.new_zeros(count, len(points)), points.new_zeros(count)
        for number, machine in enumerate(in_threads(fitted, range(count))):  # LIBSVM lets go of the GIL
            weights[number, machine.support_] = torch.tensor(machine.dual_coef_[0])
            bias[number] = float(machine.intercept_[0])
        used = weights.any(0)
        self.support = points[used].to(vectors.device, torch.float32)
        self.weights = weights[:, used].to(vectors.device, torch.float32).contiguous()
        self.bias = bias.to(vectors.device, torch.float32)
        self.width = torch.tensor(gamma, dtype=torch.float32, device=vectors.device)
        return self

    def forward(self, vectors: Tensor) -> Tensor:
        self.require_fitted()
        support = self.support.float()
        middle = support.mean(0)  # near the origin, the product form of a distance loses less
        kernel = rbf_kernel(vectors.float() - middle, support - middle, self.width.float())
        return products(kernel, self.weights.float(), self.bias.float())
