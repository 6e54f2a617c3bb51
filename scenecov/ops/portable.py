"""The ops as plain torch, for a graph that must run without scenecov."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from scenecov.ops.dispatch import BODIES
from scenecov.ops.products import products
from scenecov.ops.resize_rules import resize_filter


class TorchBodies(TorchFunctionMode):
    """Within it, on this thread, each op runs its torch body, or a stand-in where a graph cannot hold that."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        namespace, _, name = str(func).removesuffix(".default").partition(".")
        if namespace == "scenecov":
            with self:  # torch leaves the mode while this method runs
                return (BODIES | _STAND_INS)[name](*args, **(kwargs or {}))
        if func is Tensor.short:  # ONNX Runtime has little arithmetic in int16
            func = Tensor.int
        return func(*args, **(kwargs or {}))


def _resize_by_products(images: Tensor, size: list[int]) -> Tensor:
    """Across, then down, rounding each time. Runtimes have their own resizing, and each rounds it differently."""
    across = (images.float() @ _resizing(images.shape[3], size[1]) + 0.5).floor()
    down = (_resizing(images.shape[2], size[0]).T @ across + 0.5).floor()
    return down.clamp(max=255).to(torch.uint8)


def _resizing(length: int, size: int) -> Tensor:
    """``(length, size)``: each old pixel's weight in each new one."""
    first, weights, bits = resize_filter(length, size)
    matrix = np.zeros((length, size), np.float32)
    np.put_along_axis(matrix, first + np.arange(len(weights))[:, None], weights / 2**bits, axis=0)
    return torch.from_numpy(matrix)


def _knn_by_products(queries: Tensor, base: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The op's steps depend on the values. Here one product ranks the base, so rows within its rounding may swap."""
    middle = base.mean(0)  # near the origin, the product form of a distance loses less
    queries, base = queries - middle, base - middle
    scores, indices = products(queries, -2 * base, base.square().sum(1)).topk(k, largest=False)
    return (scores + queries.square().sum(1, keepdim=True)).clamp(min=0).sqrt(), indices


_STAND_INS: dict[str, Callable[..., Any]] = {"resize": _resize_by_products, "knn": _knn_by_products}
