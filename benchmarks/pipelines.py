"""Datasets as people write them for DataLoader. None knows of fastload.

Each function takes the data folder and returns a Pipeline.
"""

import json
import os
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

os.environ.update(NO_ALBUMENTATIONS_UPDATE="1", HF_HUB_OFFLINE="1")

import albumentations as A
import cv2
import numpy as np
import pandas as pd
import torch
import torchvision
from PIL import Image, ImageFilter, ImageOps
from torch.utils.data import Dataset, default_collate
from torchvision import transforms as V
from torchvision.transforms import functional as F
from torchvision.transforms import v2

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
FINISH = [V.ToTensor(), V.Normalize(MEAN, STD)]


@dataclass
class Pipeline:
    dataset: Dataset
    speed: float = 3  # wanted, over DataLoader on the same cores
    caller: float = 0.1  # most CPU on the caller's thread, as a share of all of DataLoader's
    batch: int = 32
    collate_fn: Callable | None = None
    seeded: A.Compose | None = None  # has a generator of its own


class Made(Dataset):
    def __init__(self, items: Any, make: Any) -> None:
        self.items, self.make = items, make

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, i: int) -> Any:
        return self.make(self.items[i])


def photos(data: Path) -> list[str]:
    return sorted(map(str, data.glob("photos/*/*")))


def pairs(data: Path) -> list[tuple[str, str]]:
    return [(str(p), str(p.with_suffix(".png"))) for p in sorted(data.glob("pairs/*.jpg"))]


def table_and_pillow(data: Path) -> Pipeline:
    class Rows(Dataset):
        def __init__(self, table: Any, transform: Any) -> None:
            self.table, self.transform = table, transform

        def __len__(self) -> int:
            return len(self.table)

        def __getitem__(self, i: int) -> Any:
            row = self.table.iloc[i]
            return self.transform(Image.open(row.path).convert("RGB")), torch.tensor(row.label)

    table = pd.DataFrame({"path": photos(data)}).assign(label=lambda t: t.index % 10)
    return Pipeline(
        Rows(table, V.Compose([V.RandomResizedCrop(224), V.RandomHorizontalFlip(), *FINISH]))
    )


def folder_subclass(data: Path) -> Pipeline:
    class Numbered(torchvision.datasets.ImageFolder):
        def __getitem__(self, i: int) -> Any:
            return super().__getitem__(i)[0], i

    steps = [V.Resize(256, V.InterpolationMode.BICUBIC), V.CenterCrop(224), *FINISH]
    return Pipeline(Numbered(data / "photos", V.Compose(steps)))


def preset_and_collate_fn(data: Path) -> Pipeline:
    class Preset:
        steps = v2.Compose(
            [
                v2.RandomResizedCrop(176),
                v2.RandomHorizontalFlip(),
                v2.TrivialAugmentWide(interpolation=V.InterpolationMode.BILINEAR),
                v2.PILToTensor(),
                v2.ToDtype(torch.float32, scale=True),
                v2.Normalize(MEAN, STD),
                v2.RandomErasing(0.1),
            ]
        )

        def __call__(self, image: Any) -> Any:
            return self.steps(image)

    def label_smoothing(samples: Any) -> Any:
        images, labels = default_collate(samples)
        return images, torch.nn.functional.one_hot(labels, 1000) * 0.9 + 0.1 / 1000

    return Pipeline(
        torchvision.datasets.ImageFolder(data / "photos", Preset()), collate_fn=label_smoothing
    )


def timm_randaugment(data: Path) -> Pipeline:
    import timm.data

    transform = timm.data.create_transform(
        224,
        is_training=True,
        auto_augment="rand-m9-mstd0.5-inc1",
        interpolation="bicubic",
        re_prob=0.25,
        re_mode="pixel",
    )
    return Pipeline(timm.data.create_dataset("", str(data / "photos"), transform=transform))


def two_views(data: Path) -> Pipeline:
    def blur(image: Any) -> Any:
        return image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2)))

    view = V.Compose(
        [
            V.RandomResizedCrop(224, (0.2, 1)),
            V.RandomApply([V.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8),
            V.RandomGrayscale(0.2),
            V.RandomApply([blur]),
            V.RandomHorizontalFlip(),
            *FINISH,
        ]
    )
    return Pipeline(torchvision.datasets.ImageFolder(data / "photos", lambda x: [view(x), view(x)]))


def functional_pairs(data: Path) -> Pipeline:
    def load(pair: Any) -> Any:
        image, mask = Image.open(pair[0]).convert("RGB"), Image.open(pair[1])
        side = random.randint(320, 640)
        image, mask = F.resize(image, side), F.resize(mask, side, V.InterpolationMode.NEAREST)
        if random.random() < 0.5:
            image, mask = F.hflip(image), F.hflip(mask)
        window = V.RandomCrop.get_params(image, (320, 320))
        image, mask = F.crop(image, *window), F.crop(mask, *window)
        return F.normalize(F.to_tensor(image), MEAN, STD), torch.as_tensor(
            np.array(mask), dtype=torch.int64
        )

    return Pipeline(Made(pairs(data), load), batch=16)


def captions_with_a_guard(data: Path) -> Pipeline:
    transform = V.Compose([V.Resize(256), V.RandomCrop(256), V.Lambda(lambda x: x), V.ToTensor()])

    def load(path: str) -> Any:
        try:
            image = ImageOps.exif_transpose(Image.open(path))
            if image.mode != "RGB":
                image = image.convert("RGB")
        except OSError:
            image = Image.new("RGB", (256, 256))
        return {
            "pixel_values": transform(image) * 2 - 1,
            "size": torch.tensor(image.size),
            "caption": os.path.basename(path),
        }

    return Pipeline(Made(photos(data), load))


def hugging_face_rows(data: Path) -> Pipeline:
    import datasets

    transform = V.Compose([V.RandomResizedCrop(224), V.RandomHorizontalFlip(), *FINISH])
    rows = [{"bytes": Path(path).read_bytes(), "path": None} for path in photos(data)]
    table = datasets.Dataset.from_dict({"image": rows, "label": range(len(rows))})
    return Pipeline(
        table.cast_column("image", datasets.Image()).with_transform(
            lambda some: {
                "pixel_values": [transform(image.convert("RGB")) for image in some["image"]],
                "labels": some["label"],
            }
        ),
        caller=0.15,
    )


def hugging_face_processor(data: Path) -> Pipeline:
    import transformers

    processor = transformers.CLIPImageProcessor()

    def load(path: str) -> Any:
        return processor(Image.open(path).convert("RGB"), return_tensors="pt")["pixel_values"][0]

    return Pipeline(Made(photos(data), load))


def tensors_from_files(data: Path) -> Pipeline:
    transform = v2.Compose(
        [
            v2.RandomResizedCrop(224),
            v2.RandomHorizontalFlip(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize(MEAN, STD),
        ]
    )
    return Pipeline(Made(photos(data), lambda p: transform(torchvision.io.decode_image(p, "RGB"))))


def small_arrays(data: Path) -> Pipeline:
    pixels = np.random.default_rng(0).integers(0, 256, (10_000, 32, 32, 3), np.uint8)
    transform = V.Compose([V.RandomCrop(32, 4), V.RandomHorizontalFlip(), *FINISH])
    return Pipeline(Made(pixels, lambda a: (transform(Image.fromarray(a)), 0)), 1, 0.7, batch=128)


def opencv_alone(data: Path) -> Pipeline:
    def load(path: str) -> Any:
        image = cv2.resize(cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB), (224, 224))
        if random.random() < 0.5:
            image = cv2.flip(image, 1)
        return torch.from_numpy(image.astype(np.float32) / 255).permute(2, 0, 1), 0

    return Pipeline(Made(photos(data), load), 1.7)


def albumentations_photos(data: Path) -> Pipeline:
    transform = A.Compose(
        [
            A.RandomResizedCrop((224, 224)),
            A.HorizontalFlip(),
            A.Affine(rotate=(-20, 20)),
            A.HueSaturationValue(),
            A.RandomBrightnessContrast(),
            A.Normalize(),
            A.CoarseDropout(),
            A.ToTensorV2(),
        ]
    )

    def load(path: str) -> Any:
        return transform(image=cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB))["image"], 0

    return Pipeline(Made(photos(data), load), 2, 0.15, seeded=transform)


def albumentations_masks(data: Path) -> Pipeline:
    transform = A.Compose(
        [
            A.SmallestMaxSize(384),
            A.RandomCrop(352, 352),
            A.HorizontalFlip(),
            A.OneOf([A.CLAHE(), A.RandomGamma(), A.MotionBlur()]),
            A.Normalize(),
            A.ToTensorV2(),
        ]
    )

    def load(pair: Any) -> Any:
        out = transform(
            image=np.array(Image.open(pair[0]).convert("RGB")), mask=np.array(Image.open(pair[1]))
        )
        return out["image"], out["mask"].long() - 1

    return Pipeline(Made(pairs(data), load), 2, batch=16, seeded=transform)


def albumentations_boxes(data: Path) -> Pipeline:
    coco = data / "coco"
    listed = json.loads((coco / "annotations/instances_val2017.json").read_text())
    transform = A.Compose(
        [
            A.Resize(512, 512),
            A.HorizontalFlip(),
            A.RandomBrightnessContrast(),
            A.Normalize(),
            A.ToTensorV2(),
        ],
        A.BboxParams("coco", ["labels"], clip=True),
    )
    rows = [
        (
            photo["file_name"],
            [one for one in listed["annotations"] if one["image_id"] == photo["id"]],
        )
        for photo in listed["images"]
    ]

    def load(row: Any) -> Any:
        image = cv2.imread(str(coco / "val2017" / row[0]))[..., ::-1]
        out = transform(
            image=image,
            bboxes=[one["bbox"] for one in row[1]],
            labels=[one["category_id"] for one in row[1]],
        )
        return out["image"], {
            "boxes": torch.tensor(out["bboxes"]),
            "labels": torch.tensor(out["labels"]),
        }

    return Pipeline(
        Made(rows, load), 2, 0.15, 8, lambda samples: tuple(zip(*samples, strict=True)), transform
    )


PIPELINES = {
    f.__name__: f
    for f in (
        table_and_pillow,
        folder_subclass,
        preset_and_collate_fn,
        timm_randaugment,
        two_views,
        functional_pairs,
        captions_with_a_guard,
        hugging_face_rows,
        hugging_face_processor,
        tensors_from_files,
        small_arrays,
        opencv_alone,
        albumentations_photos,
        albumentations_masks,
        albumentations_boxes,
    )
}
