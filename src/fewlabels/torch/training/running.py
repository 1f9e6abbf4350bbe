"""Running a network: its precision, its mode, and predictions for many rows."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from fewlabels.core.arrays import FloatArray, IntArray
from fewlabels.torch.training.inputs import Inputs

CPU_ROWS = 64
"""A CPU predicts this many rows at a time, so that the activations stay in its cache."""


def fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16 itself. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
    return device.type == "cpu" and native is not None and bool(native())


@contextmanager
def in_mode(model: nn.Module, training: bool) -> Iterator[None]:
    """Set the mode, and give each submodule its own back afterwards."""
    modes = [(module, module.training) for module in model.modules()]
    model.train(training)
    try:
        yield
    finally:
        for module, mode in modes:
            if module.training != mode:
                module.training = mode


def run(model: nn.Module, batch: Tensor, bfloat16: bool) -> Tensor:
    """float32 logits. A model may return them as `.logits`, as those of transformers do."""
    # One autocast for each pass: weights cached by a pass without gradient would get none.
    with torch.autocast(batch.device.type, torch.bfloat16, enabled=bfloat16):
        output = model(batch)
    logits: Tensor = getattr(output, "logits", output)
    return logits.float()


def predict(model: nn.Module, batch: Tensor, bfloat16: bool) -> Tensor:
    """Logits in eval mode, without gradient."""
    size = CPU_ROWS if batch.device.type == "cpu" else len(batch)
    with torch.no_grad(), in_mode(model, False):
        starts = range(0, len(batch), size)
        return torch.cat([run(model, batch[start : start + size], bfloat16) for start in starts])


def predict_rows(
    model: nn.Module, inputs: Inputs, rows: IntArray, size: int, bfloat16: bool
) -> list[FloatArray]:
    """The logits of `rows`, in batches of `size`."""
    batches = inputs.batches(rows[start : start + size] for start in range(0, len(rows), size))
    return [predict(model, batch, bfloat16).cpu().numpy().astype(np.float64) for batch in batches]
