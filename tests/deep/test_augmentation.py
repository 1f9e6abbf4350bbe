import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageOps

from fewlabels import InputError
from fewlabels.torch import Augmentation, SmallCNN, WideResNet
from fewlabels.torch import augmentation as ops

PIXELS = np.random.default_rng(0).integers(30, 200, (96, 128, 3), np.uint8)
IMAGE = torch.tensor(PIXELS).permute(2, 0, 1)[None].contiguous() / 255
GREY = (128, 128, 128)


def affine(*matrix):
    return lambda image: image.transform(image.size, Image.AFFINE, matrix, fillcolor=GREY)


@pytest.mark.parametrize(
    ("operation", "in_pillow", "levels"),
    [
        (ops.autocontrast, ImageOps.autocontrast, 1),
        (ops.equalize, ImageOps.equalize, 6),  # Pillow rounds its step down.
        (ops.brightness, lambda image: ImageEnhance.Brightness(image).enhance(0.275), 1),
        (ops.color, lambda image: ImageEnhance.Color(image).enhance(0.275), 1.5),
        (ops.contrast, lambda image: ImageEnhance.Contrast(image).enhance(0.275), 1.5),
        (ops.sharpness, lambda image: ImageEnhance.Sharpness(image).enhance(0.275), 1.5),
        (ops.posterize, lambda image: ImageOps.posterize(image, 5), 0.01),
        (ops.solarize, lambda image: ImageOps.solarize(image, 64), 0.01),
        (ops.rotate, lambda image: image.rotate(15, fillcolor=GREY), 0.6),
        (ops.shear_x, affine(1, 0.15, -0.15 * 48, 0, 1, 0), 0.6),
        (ops.shear_y, affine(1, 0, 0, 0.15, 1, -0.15 * 64), 0.6),
        (ops.translate_x, affine(1, 0, 0.15 * 128, 0, 1, 0), 0.6),
        (ops.translate_y, affine(1, 0, 0, 0, 1, 0.15 * 96), 0.6),
    ],
    ids=lambda value: getattr(value, "__name__", None),
)
def test_each_operation_is_pillows(device, operation, in_pillow, levels):
    found = operation(IMAGE.to(device), torch.full((1, 1, 1, 1), 0.75, device=device))
    errors = found[0].permute(1, 2, 0).cpu().numpy() * 255 - in_pillow(Image.fromarray(PIXELS))
    # A source exactly between two pixels may round either way.
    assert np.mean(np.abs(errors) <= levels) > 0.995


def test_weak_views_are_all_the_flips_and_reflected_crops(device):
    torch.manual_seed(0)
    image = IMAGE[:, :, :8, :16]
    padded = torch.nn.functional.pad(image, (2, 2, 1, 1), mode="reflect")[0]
    crops = [padded[:, top : top + 8, left : left + 16] for top in range(3) for left in range(5)]
    expected = {view.numpy().tobytes() for crop in crops for view in (crop, crop.flip(2))}
    views = Augmentation().weak(image.expand(500, -1, -1, -1).to(device))
    assert {view.numpy().tobytes() for view in views.cpu()} == expected


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_strong_views_differ_stay_in_range_and_keep_their_order(device, channels):
    torch.manual_seed(0)
    images = torch.rand(1, channels, 12, 20, device=device).repeat(200, 1, 1, 1)
    images[::2] = 0
    before = images.clone()
    views = Augmentation().strong(images)
    assert torch.equal(images, before)
    assert views.min() >= 0
    assert views.max() <= 1 + 1e-6
    assert len(views[1::2].unique(dim=0)) == 100
    assert all(len(view.unique()) < 30 for view in views[::2])


def test_cutout_hides_one_square():
    torch.manual_seed(0)
    views = Augmentation(operations=0).strong(torch.zeros(100, 1, 8, 8))
    hidden = (views == 0.5).flatten(1).sum(dim=1)
    assert (hidden.min(), hidden.max()) == (4, 16)


def test_bad_input():
    with pytest.raises(InputError, match="permute"):
        Augmentation().weak(torch.rand(2, 28, 28, 3))
    with pytest.raises(InputError, match="Normalise inside the network"):
        Augmentation().strong(torch.randn(2, 3, 8, 8))
    with pytest.raises(InputError, match="shares of the image's side"):
        Augmentation(shift=4)
    with pytest.raises(InputError, match="depth"):
        WideResNet(10, depth=20)


def test_networks(device):
    # The published size of WRN-28-2.
    assert round(sum(weights.numel() for weights in WideResNet(10).parameters()), -4) == 1_470_000
    for network in (SmallCNN(5, channels=1), WideResNet(5, channels=1, depth=10, widening=1)):
        logits = network.to(device)(torch.rand(2, 1, 13, 20, device=device))
        logits.sum().backward()
        assert logits.shape == (2, 5)
        assert all(weights.grad is not None for weights in network.parameters())
