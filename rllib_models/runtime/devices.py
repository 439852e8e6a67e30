"""The learner's GPU."""

import torch

from commgscan.errors import UsageError


def require_device(device: str) -> None:
    """Refuse a device that this process cannot use."""
    if device == "cuda" and not torch.cuda.is_available():
        raise UsageError("device = 'cuda', but torch finds no GPU. Use --device cpu.")


def make_repeatable(device: torch.device) -> None:
    """A GPU's usual kernels add in whichever order their threads finish, so a seed would not repeat."""
    if device.type == "cuda":
        # A plug-in may need a kernel that has no such form.
        torch.use_deterministic_algorithms(True, warn_only=True)
        # That mode would also fill every new tensor, at the cost of a kernel each.
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
