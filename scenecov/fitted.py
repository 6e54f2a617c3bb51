"""Modules that hold what they learned from data as buffers."""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn

from scenecov.errors import InputError


def never_to(conversion: Callable[[Tensor], Tensor], *types: torch.dtype) -> Callable[[Tensor], Tensor]:
    """For a module's ``_apply``: ``conversion``, but with float32 wherever it would give one of ``types``."""

    def spared(tensor: Tensor) -> Tensor:
        converted = conversion(tensor)
        return tensor.to(converted.device, torch.float32) if converted.dtype in types else converted

    return spared


class Uncast(nn.Module):
    """A module whose named buffers move with it between devices, but keep their type when it is cast.

    Statistics and support vectors do not survive 16 bits: an SVM's margin is a small sum of large terms.
    """

    def __init__(self, *buffers: str) -> None:
        super().__init__()
        self._uncast = buffers

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        before = {name: self.get_buffer(name) for name in self._uncast}
        super()._apply(fn, recurse)
        for name, original in before.items():
            converted = self.get_buffer(name)
            if converted.dtype != original.dtype:
                setattr(self, name, original.to(converted.device))
        return self


class Fitted(Uncast):
    """A module with buffers that are empty until ``fit``, and that take their shapes from a loaded state dict."""

    def __init__(self, *buffers: str) -> None:
        super().__init__(*buffers)
        self._learned = buffers
        for name in buffers:
            self.register_buffer(name, torch.empty(0))

    def require_fitted(self) -> None:
        if self.get_buffer(self._learned[0]).numel() == 0:
            raise InputError(f"This {type(self).__name__} is not fitted yet. Call its fit method first.")

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any, **kwargs: Any) -> None:
        for name in self._learned:
            if prefix + name in state_dict:
                setattr(self, name, torch.empty_like(state_dict[prefix + name], device=self.get_buffer(name).device))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
