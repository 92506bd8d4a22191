"""Copies to the device that do not make the host wait for it."""

import numpy as np
import torch
from torch import Tensor


def upload(values: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """From ordinary memory, a copy would first wait for every kernel that is queued."""
    tensor = torch.as_tensor(values)
    if device.type != "cuda":
        return tensor
    return tensor.contiguous().pin_memory().to(device, non_blocking=True)
