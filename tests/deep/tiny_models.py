"""Small models with random weights, and images that even those tell apart."""

import json

import numpy as np
import torch
import transformers
from PIL import Image

COLORS = {"blue": (30, 60, 200), "green": (30, 170, 60), "red": (200, 40, 30)}
WORDS = ["goal", "match", "team", "score", "bank", "share", "price", "loan", "the", "a", "of"]
_LAYERS = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2}


def save_image_model(folder, network=None, seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        config = transformers.Dinov2Config(image_size=32, patch_size=8, **_LAYERS)
        (network or transformers.Dinov2Model(config)).save_pretrained(folder)
    settings = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4], "size": 32}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return str(folder)


def save_text_model(folder):
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    config = transformers.BertConfig(
        vocab_size=len(vocabulary), intermediate_size=16, max_position_embeddings=32, **_LAYERS
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        transformers.BertModel(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(vocabulary))
    return str(folder)


def picture(color, seed, size=(24, 20)):
    noise = np.random.default_rng(seed).normal(0, 25, (size[1], size[0], 3))
    return Image.fromarray((noise + COLORS[color]).clip(0, 255).astype(np.uint8))


def write_pictures(folder, n=45):
    """Paths relative to `folder`, and the colour of each."""
    colors = [list(COLORS)[row % 3] for row in range(n)]
    paths = [f"photos/{row}.png" for row in range(n)]
    (folder / "photos").mkdir(parents=True)
    for row, (color, path) in enumerate(zip(colors, paths, strict=True)):
        picture(color, row).save(folder / path)
    return paths, np.array(colors, object)
