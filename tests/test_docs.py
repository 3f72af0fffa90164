"""Runs each page's `python` blocks in turn, in a folder that has the files that they name."""

import re
import shutil

import datasets
import pandas as pd
import pytest
import torch
import torchvision
from support import MEAN, ROOT, STD, write_coco
from test_shards import write_shards

import fastload as fl
from fastload import transforms as T
from fastload.cli import shapes

PAGES = {
    path.name: blocks
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", path.read_text(), re.S))
    and path.name != "recipes.md"  # test_recipes.py runs those
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, photos):
    folder = tmp_path_factory.mktemp("docs")
    for name in ("train", "data/train", "data/val", "data/images"):
        shapes.write_classes(folder / name, 9, (60, 50))
    shapes.write_pairs(folder / "data", 3, (60, 50))
    for name, copy in [("image.jpg", "photo.jpg"), ("image.jpg", "cat.jpg"), ("labels.png", ".")]:
        shutil.copy(folder / "data/00000" / name, folder / copy)
    images, annotations = write_coco(folder)
    (images / "train2017").symlink_to(".")
    (images / "annotations").mkdir()
    annotations.rename(images / "annotations/instances_train2017.json")
    write_shards(folder, photos)
    return folder


@pytest.mark.parametrize("page", PAGES)
def test_the_code_runs(page, folder, photos, monkeypatch):
    monkeypatch.chdir(folder)
    forever = fl.Loader.forever
    monkeypatch.setattr(fl.Loader, "forever", lambda self: [next(forever(self))])
    source = fl.ImageFolder("data/train")
    rows = datasets.Dataset.from_dict({"image": photos, "label": range(24)})
    names = {
        **{"fl": fl, "T": T, "torchvision": torchvision, "mean": MEAN, "std": STD},
        "source": source,
        "transform": T.Compose([T.RandomResizedCrop(32), T.Normalize(MEAN, STD)]),
        "table": pd.DataFrame({"path": source.images, "label": source.targets}),
        "dataset": {"train": rows.cast_column("image", datasets.Image())},
        "model": lambda *batch: torch.zeros(1),
    }
    for block in PAGES[page]:
        exec(compile(block, page, "exec"), names)
