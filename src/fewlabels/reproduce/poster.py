"""The two experiments of Sportisse et al. (2023): methods, schedules and published figures."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from torch import nn, optim

from fewlabels.reproduce.embedded import CIFAR10_RESOLUTION, DERMA_RESOLUTION
from fewlabels.reproduce.image_data import NEVUS, ImageData, load_cifar10, load_derma
from fewlabels.torch import (
    CADR,
    Augmentation,
    CredalSelfLearning,
    DeFixMatch,
    FixMatch,
    LabeledOnly,
    Method,
    PseudoLabels,
    Schedule,
    SimPro,
    SmallCNN,
    WideResNet,
)
from fewlabels.torch.training.loop import MakeOptimizer


@dataclass(frozen=True)
class Budget:
    """What every method of one table gets."""

    name: str
    network: Callable[[int], nn.Module]
    optimizer: MakeOptimizer
    schedule: Schedule

    @property
    def momentum(self) -> float:
        """The poster's 0.99, or less, so that the shares can settle within a short run."""
        return min(max(1 - 30 / self.schedule.steps, 0.5), 0.99)


@dataclass(frozen=True)
class Row:
    """A method, made from a momentum, and its published mean and deviation in each column."""

    name: str
    assumes: str
    method: Callable[[float], Method]
    published: dict[str, tuple[float, float | None]] = field(default_factory=dict)


@dataclass(frozen=True)
class Experiment:
    """One of the poster's tables. `focus` is the class that has columns of its own."""

    load: Callable[[Path | None], ImageData]
    augmentation: Augmentation
    short: Budget
    full: Budget
    rows: tuple[Row, ...]
    resolution: int
    focus: int | None = None


def _published(*figures: tuple[float, float | None]) -> dict[str, tuple[float, float | None]]:
    return dict(zip(("loss", "accuracy", "nevus_accuracy", "phi_error"), figures, strict=False))


DERMA = Experiment(
    load=load_derma,
    augmentation=Augmentation(flip_vertical=True),
    short=Budget(
        "the small CNN",
        SmallCNN,
        partial(optim.AdamW, lr=3e-3, weight_decay=0.05, fused=True),
        Schedule(steps=300, labeled_batch=16, unlabeled_batch=112),
    ),
    full=Budget(
        "the small CNN at width 64",
        partial(SmallCNN, width=64),
        partial(optim.Adam, lr=1e-4, fused=True),
        # 200 passes over the unlabelled images.
        Schedule(steps=10_200, labeled_batch=64, unlabeled_batch=128, check_every=255),
    ),
    rows=(
        Row(
            "Pseudo-labels",
            "MCAR",
            lambda _: PseudoLabels(),
            _published((1.34, 0.16), (57.72, 1.95), (66.14, 5.86), (0.80, None)),
        ),
        Row(
            "CADR",
            "MNAR",
            lambda momentum: CADR(strong=False, momentum=momentum),
            _published((1.42, 0.06), (49.36, 1.91), (50.41, 5.38), (0.77, 0.02)),
        ),
        Row(
            "MLE",
            "MNAR",
            lambda momentum: PseudoLabels("likelihood", momentum=momentum),
            _published((0.993, 0.02), (66.4, 0.81), (91.16, 2.26), (0.34, 0.03)),
        ),
        Row(
            "MEg",
            "MNAR",
            lambda momentum: PseudoLabels("moments_gradient", momentum=momentum),
            _published((1.19, 0.148), (66.65, 1.76), (93.54, 2.3), (0.42, 0.08)),
        ),
        Row(
            "ME",
            "MNAR",
            lambda momentum: PseudoLabels("moments", momentum=momentum),
            _published((1.24, 0.087), (65.8, 0.78), (85.91, 3.05), (0.38, 0.15)),
        ),
        Row("Labelled only", "MCAR", lambda _: LabeledOnly()),
        Row("SimPro", "MNAR", lambda momentum: SimPro(momentum=momentum)),
        Row("Credal", "MCAR", lambda _: CredalSelfLearning(mechanism=False, strong=False)),
        Row("Credal + mechanism", "MNAR", lambda _: CredalSelfLearning(strong=False)),
    ),
    resolution=DERMA_RESOLUTION,
    focus=NEVUS,
)

CIFAR10 = Experiment(
    load=load_cifar10,
    augmentation=Augmentation(),
    short=Budget(
        "the small CNN",
        SmallCNN,
        partial(optim.AdamW, lr=1e-2, weight_decay=0.05, fused=True),
        Schedule(steps=1500, labeled_batch=32, unlabeled_batch=96, held_out=0.1),
    ),
    full=Budget(
        "WRN-28-2",
        WideResNet,
        partial(optim.SGD, lr=0.03, momentum=0.9, nesterov=True, weight_decay=5e-4, fused=True),
        Schedule(steps=2**18, labeled_batch=64, unlabeled_batch=448, held_out=0.1),
    ),
    rows=(
        Row(
            "Labelled only",
            "MCAR",
            lambda _: LabeledOnly(),
            _published((1.647, 0.025), (68.26, 0.56)),
        ),
        Row("FixMatch", "MCAR", lambda _: FixMatch(), _published((0.426, 0.017), (90.91, 0.12))),
        Row("DeFixMatch", "MCAR", lambda _: DeFixMatch(), _published((0.536, 0.02), (89.71, 0.16))),
        Row(
            "FixMatch + CADR",
            "MNAR",
            lambda momentum: CADR(momentum=momentum),
            _published((0.452, 0.006), (91.14, 0.3)),
        ),
        Row(
            "FixMatch + ME",
            "MNAR",
            lambda momentum: FixMatch("moments", momentum=momentum),
            _published((0.321, 0.016), (91.88, 0.24)),
        ),
        Row(
            "FixMatch + MEg",
            "MNAR",
            lambda momentum: FixMatch("moments_gradient", momentum=momentum),
        ),
        Row("FixMatch + MLE", "MNAR", lambda momentum: FixMatch("likelihood", momentum=momentum)),
        Row("Pseudo-labels", "MCAR", lambda _: PseudoLabels()),
        Row("SimPro", "MNAR", lambda momentum: SimPro(momentum=momentum)),
        Row("Credal", "MCAR", lambda _: CredalSelfLearning(mechanism=False)),
        Row("Credal + mechanism", "MNAR", lambda _: CredalSelfLearning()),
    ),
    resolution=CIFAR10_RESOLUTION,
)

EXPERIMENTS = {"derma": DERMA, "cifar10": CIFAR10}
