"""Reading images, running pretrained models, and the cache."""

import io
import json
import logging
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from deep.tiny_models import picture, save_image_model, save_text_model
from PIL import Image

from fewlabels import InputError
from fewlabels.tables.columns.pretrained import IMAGE_MODEL
from fewlabels.torch.embeddings import pictures
from fewlabels.torch.embeddings.images import ImageEmbedder
from fewlabels.torch.embeddings.pictures import open_picture
from fewlabels.torch.embeddings.texts import TextEmbedder


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWLABELS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "embeddings"


@pytest.fixture(scope="module")
def vision(tmp_path_factory):
    return save_image_model(tmp_path_factory.mktemp("vision"))


@pytest.fixture
def batches(monkeypatch):
    """The size of each batch that reached a model."""
    sizes, forward = [], ImageEmbedder.forward

    def counting(self, network, inputs):
        sizes.append(len(inputs))
        return forward(self, network, inputs)

    monkeypatch.setattr(ImageEmbedder, "forward", counting)
    return sizes


def embedder(name, resolution=None, precision=torch.float32):
    if (Path(name) / "vocab.txt").exists():
        made = TextEmbedder(TextEmbedder.find(name))
    else:
        made = ImageEmbedder(ImageEmbedder.find(name, resolution))
    made.precision = precision
    return made


def reds(n):
    return [picture("red", seed) for seed in range(n)]


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def square(source):
    return open_picture(source).square(16).astype(int)


def test_every_form_of_an_image_gives_the_same_pixels(tmp_path):
    image = picture("red", 0)
    image.save(tmp_path / "misnamed.jpg", "PNG")
    pixels = np.asarray(image)
    forms = [tmp_path / "misnamed.jpg", saved(image.convert("RGBA")), saved(image, "TIFF")]
    forms += [saved(image.convert("CMYK"), "TIFF"), saved(image, "WEBP", lossless=True)]
    forms += [pixels, pixels / 255, pixels.astype(int), torch.tensor(pixels).permute(2, 0, 1) / 255]
    for form in forms:
        np.testing.assert_array_equal(square(form), square(image))


def test_grey_images_of_any_depth_look_alike():
    grey = picture("green", 0).convert("L")
    deep = np.asarray(grey).astype(np.uint16)
    forms = [saved(grey), saved(grey.convert("LA")), saved(grey.convert("P")), deep[..., None]]
    forms += [saved(Image.fromarray(deep * factor)) for factor in (16, 257)]
    forms += [saved(Image.fromarray(deep / np.float32(255)), "TIFF")]
    for form in forms:
        np.testing.assert_allclose(square(form), square(grey.convert("RGB")), atol=1)


def test_a_rotated_photo_is_set_upright():
    image, exif = picture("blue", 0), Image.Exif()
    exif[0x0112] = 6
    sideways = saved(image.transpose(Image.Transpose.ROTATE_90), exif=exif)
    np.testing.assert_array_equal(square(sideways), square(image))
    np.testing.assert_array_equal(square(Image.open(io.BytesIO(sideways))), square(image))


@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_on_a_transparent_ground_stays_visible(ink):
    drawing = np.full((16, 16, 4), ink, np.uint8)
    drawing[..., 3] = 255 * np.eye(16)
    seen = square(saved(Image.fromarray(drawing)))
    assert seen[0, 0].tolist() == [ink] * 3
    assert seen[0, 8].tolist() == [128] * 3


def test_each_unreadable_image_gets_its_reason(vision, tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "MAX_PIXELS", 10_000)
    good = picture("red", 0, (90, 90))
    reasons = [
        (tmp_path / "absent.png", "no such file"),
        (tmp_path, "not a file"),
        ("https://example.invalid/a.png", "web address"),
        (b"", "not a JPEG"),
        (saved(good, "EPS"), "not a JPEG"),
        (saved(good, "JPEG")[:1500], "cut short"),
        (saved(Image.new("L", (101, 100))), "more than 10,000 pixels"),
        (np.full((5, 5), np.nan), "not numbers"),
        (17, "neither a path nor"),
    ]
    vectors, failures = embedder(vision).embed([*(source for source, _ in reasons), good])
    assert list(failures) == list(range(len(reasons)))
    for failure, (_, words) in zip(failures.values(), reasons, strict=True):
        assert words in failure
    assert np.isnan(vectors[:-1]).all()
    assert np.isfinite(vectors[-1]).all()


def test_images_match_the_model_run_one_at_a_time(vision):
    images = [picture("red", seed, (10 + seed, 90 - seed)) for seed in range(70)]
    vectors, _ = embedder(vision, 48).embed(images)
    network = transformers.AutoModel.from_pretrained(vision)
    for image, vector in list(zip(images, vectors, strict=True))[::23]:
        pixels = np.asarray(image.resize((48, 48), Image.Resampling.BICUBIC)) / 255
        pixels = torch.tensor((pixels - [0.4, 0.5, 0.6]) / [0.2, 0.3, 0.4]).float()
        tokens, parts = network.embeddings(pixels.permute(2, 0, 1)[None]), []
        for layer in network.encoder.layer:
            tokens = layer(tokens)
            parts.append(tokens[0, 1:].mean(0))
        parts = [network.layernorm(tokens)[0, 0], *parts[:3]]
        expected = torch.cat([part / part.norm() for part in parts]).detach()
        np.testing.assert_allclose(vector, expected, atol=1e-5)


def test_texts_match_the_model_run_one_at_a_time(tmp_path):
    folder = save_text_model(tmp_path / "text")
    texts = ["goal", "the price of a share " * 20, "a team", "é \ud800", "goal"]
    vectors, _ = embedder(folder).embed(texts)
    network = transformers.AutoModel.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for row in (0, 1, 2, 4):
        tokens = tokenizer(texts[row], truncation=True, max_length=32, return_tensors="pt")
        expected = network(**tokens).last_hidden_state[0].mean(0).detach()
        np.testing.assert_allclose(vectors[row], expected, atol=1e-5)


def test_a_text_model_may_pool_its_first_token_or_have_a_decoder(tmp_path):
    folder = Path(save_text_model(tmp_path / "text"))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.save_pretrained(folder)
    config = transformers.T5Config(vocab_size=16, d_model=8, d_ff=8, num_layers=1, num_heads=1)
    (network := transformers.T5Model(config).eval()).save_pretrained(folder)
    states = network.encoder(torch.tensor([tokenizer("a team").input_ids])).last_hidden_state
    vectors, _ = embedder(folder).embed(["a team", "the price of a share"])
    np.testing.assert_allclose(vectors[0], states[0, 0].detach(), atol=1e-5)


def test_other_architectures_embed_and_repeat_themselves(tmp_path, cache):
    layers = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    patches = layers | {"image_size": 32, "patch_size": 8}
    resnet = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    swin = transformers.SwinConfig(embed_dim=8, depths=[1, 1], num_heads=[2, 2], window_size=2)
    clip = transformers.CLIPConfig(text_config=layers, vision_config=patches)
    networks = [
        (transformers.ResNetForImageClassification(resnet), 8 + 3 * 4),
        (transformers.ViTForImageClassification(transformers.ViTConfig(**patches)), 32),
        (transformers.SwinModel(swin), 16 + 8 + 16 + 16),
        (transformers.CLIPModel(clip), 32),
    ]
    for network, width in networks:
        folder = save_image_model(tmp_path / type(network).__name__, network)
        state = torch.get_rng_state()
        first, _ = embedder(folder, 48).embed(reds(2))
        shutil.rmtree(cache)
        assert first.shape == (2, width)
        assert torch.equal(state, torch.get_rng_state())
        np.testing.assert_array_equal(embedder(folder, 48).embed(reds(2))[0], first)


def test_the_default_model_embeds_as_saved_models_expect():
    ramp = np.arange(28 * 20 * 3).reshape(28, 20, 3) * 7 % 256
    made = embedder(IMAGE_MODEL, 56)
    (vector,), _ = made.embed([ramp.astype(np.uint8)])
    assert len(made.model.revision) == 40
    assert ImageEmbedder.find(IMAGE_MODEL, None).resolution == 224
    released = [-0.0333, -0.027, -0.0137, -0.0007, 0.0098, -0.0092, -0.048, 0.0375]
    np.testing.assert_allclose(vector[::192], released, atol=2e-4)


def test_the_cache_goes_by_content_and_recipe(vision, tmp_path, batches):
    for name, image in zip("abc", [*reds(2), *reds(1)], strict=True):
        image.save(tmp_path / f"{name}.png")
    a, b, copy = sorted(tmp_path.glob("*.png"))
    first, _ = embedder(vision).embed([a, b, a])
    again, _ = embedder(shutil.copytree(vision, tmp_path / "moved")).embed([copy, b, a])
    np.testing.assert_array_equal(again, first)
    assert batches == [2]

    picture("blue", 0).save(b)
    other = save_image_model(tmp_path / "other", seed=1)
    for made, path in [(embedder(vision), b), (embedder(vision, 48), a), (embedder(other), a)]:
        assert np.abs(made.embed([path])[0] - first).max(axis=1).min() > 1e-3
    rounded, _ = embedder(vision, precision=torch.bfloat16).embed([a])
    assert 0 < np.abs(rounded - first[0]).max() < 0.1
    assert batches == [2, 1, 1, 1, 1]


def test_an_interruption_keeps_the_finished_batches(vision, batches, monkeypatch):
    counting = ImageEmbedder.forward

    def interrupted(self, network, inputs):
        if batches:
            raise KeyboardInterrupt
        return counting(self, network, inputs)

    with monkeypatch.context() as patch:
        patch.setattr(ImageEmbedder, "forward", interrupted)
        with pytest.raises(KeyboardInterrupt):
            embedder(vision).embed(reds(70))
    embedder(vision).embed(reds(70))
    assert batches == [64, 6]


def test_a_batch_too_large_for_the_device_is_halved(vision, monkeypatch, cache):
    expected, forward = embedder(vision).embed(reds(5))[0], ImageEmbedder.forward
    shutil.rmtree(cache)

    def cramped(self, network, inputs):
        if len(inputs) > 2:
            raise torch.OutOfMemoryError
        return forward(self, network, inputs)

    monkeypatch.setattr(ImageEmbedder, "forward", cramped)
    np.testing.assert_allclose(embedder(vision).embed(reds(5))[0], expected, atol=1e-5)


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such modes")
def test_the_cache_is_private(vision, cache):
    embedder(vision).embed(reds(1))
    assert [path.stat().st_mode & 0o777 for path in (cache, *cache.iterdir())] == [0o700, 0o600]


def test_a_damaged_cache_costs_only_time(vision, cache, caplog):
    expected, _ = embedder(vision).embed(reds(2))
    (file,) = cache.iterdir()
    file.write_bytes(b"not a database" * 100)
    with caplog.at_level(logging.WARNING):
        np.testing.assert_array_equal(embedder(vision).embed(reds(2))[0], expected)
    assert str(file) in caplog.text


def test_a_changed_or_missing_folder_is_refused(tmp_path):
    made = embedder(save_image_model(tmp_path / "model"))
    save_image_model(tmp_path / "model", seed=1)
    with pytest.raises(InputError, match="moved or changed"):
        made.embed(reds(1))
    shutil.rmtree(tmp_path / "model")
    with pytest.raises(InputError, match="moved or changed"):
        made.embed(reds(1))


def test_pickled_weights_and_a_models_own_code_are_not_run(vision, tmp_path):
    pickled = Path(shutil.copytree(vision, tmp_path / "pickled"))
    weights = transformers.AutoModel.from_pretrained(vision).state_dict()
    torch.save(weights, pickled / "pytorch_model.bin")
    (pickled / "model.safetensors").unlink()
    custom = Path(shutil.copytree(vision, tmp_path / "custom"))
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (custom / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (custom / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for folder in (pickled, custom):
        with pytest.raises(InputError, match="safetensors weights, without code"):
            embedder(folder).embed(reds(1))
    assert not (tmp_path / "ran").exists()


def test_a_model_with_weights_missing_is_refused(vision, tmp_path):
    config = Path(shutil.copytree(vision, tmp_path / "deeper")) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 5}))
    with pytest.raises(InputError, match="lacks the weights"):
        embedder(config.parent).embed(reds(1))


def test_unsuitable_names_and_sizes_are_explained(vision, tmp_path):
    with pytest.raises(InputError, match="not a model of text"):
        TextEmbedder.find(vision)
    with pytest.raises(InputError, match="not a model of images"):
        ImageEmbedder.find(save_text_model(tmp_path / "text"), None)
    with pytest.raises(InputError, match="is no folder"):
        TextEmbedder.find(tmp_path / "absent")
    for size in (0, 5000, 32.5, "32"):
        with pytest.raises(InputError, match="from 16 to 1024"):
            ImageEmbedder.find(vision, size)
