import hashlib
import io
import tarfile

import numpy as np
import pytest

from fewlabels import InputError
from fewlabels.reproduce import image_data
from fewlabels.reproduce.image_data import load_cifar10, load_derma


def write_derma(path, per_class=80):
    labels = np.repeat(np.arange(7, dtype=np.uint8), per_class)[:, None]
    images = np.broadcast_to(labels[..., None, None], (len(labels), 4, 4, 3))
    np.savez(path, train_images=images, train_labels=labels, test_images=images, test_labels=labels)


def test_each_seed_labels_its_own_seventy_of_each_class(tmp_path):
    write_derma(tmp_path / "dermamnist.npz")
    data = load_derma(tmp_path)
    codes = data.codes(0)
    assert np.bincount(codes + 1).tolist() == [70] * 8
    assert (codes == data.truth)[codes >= 0].all()
    assert (codes == data.codes(0)).all()
    assert (codes != data.codes(1)).any()
    np.testing.assert_allclose(data.propensity, 70 / 80)


def test_the_official_cifar_layout_gives_the_long_tailed_pool(tmp_path, monkeypatch):
    monkeypatch.setattr(image_data, "CIFAR10_LABELED", (3,) * 5 + (1,) * 5)
    monkeypatch.setattr(image_data, "CIFAR10_UNLABELED", (0,) * 5 + (4,) * 5)
    images = np.random.default_rng(0).integers(0, 256, (10, 32, 32, 3), np.uint8)
    planes = [b"".join(image[..., color].tobytes() for color in range(3)) for image in images]
    batch = b"".join(bytes([code]) + pixels for code, pixels in enumerate(planes))
    with tarfile.open(tmp_path / "cifar-10-binary.tar.gz", "w:gz") as archive:
        for name in [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]:
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}.bin")
            member.size = len(batch)
            archive.addfile(member, io.BytesIO(batch))
    data = load_cifar10(tmp_path)
    assert np.bincount(data.truth).tolist() == [3] * 5 + [5] * 5
    np.testing.assert_array_equal(data.images, images[data.truth])
    np.testing.assert_array_equal(data.test_images, images)


def test_a_download_is_checked_and_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWLABELS_CACHE", str(tmp_path / "cache"))
    write_derma(source := tmp_path / "source.npz")
    content = source.read_bytes()
    official = (source.as_uri(), hashlib.md5(content).hexdigest())
    monkeypatch.setitem(image_data.OFFICIAL_FILES, "dermamnist.npz", official)
    source.unlink()
    with pytest.raises(InputError, match="Could not download"):
        load_derma(None)
    source.write_bytes(content[:-1])
    with pytest.raises(InputError, match="was damaged"):
        load_derma(None)
    assert not list((tmp_path / "cache/data").iterdir())
    source.write_bytes(content)
    load_derma(None)
    source.unlink()
    assert len(load_derma(None).images) == 560


def test_missing_damaged_and_short_files_are_named(tmp_path):
    for load, name in [(load_derma, "dermamnist.npz"), (load_cifar10, "cifar-10-binary.tar.gz")]:
        with pytest.raises(InputError, match=f"There is no .*{name}"):
            load(tmp_path)
        (tmp_path / name).write_text("<html>")
        with pytest.raises(InputError, match=f"{name} is missing, damaged"):
            load(tmp_path)
    write_derma(tmp_path / "dermamnist.npz", per_class=69)
    with pytest.raises(InputError, match="has 69 training images of class akiec"):
        load_derma(tmp_path)
