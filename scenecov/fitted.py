"""Modules whose state gets its shape from the data that they are fitted on."""

from typing import Any

import torch
from torch import Tensor, nn

from scenecov.errors import InputError


class Fitted(nn.Module):
    """A module with buffers that are empty until ``fit``, and that take their shapes from a loaded state dict."""

    def __init__(self, *buffers: str) -> None:
        super().__init__()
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
