"""`check` and `preview`, from Python and from the command line."""

import json
import os
import shutil

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from support import MEAN, STD, as_bytes, encode, exif, noise, photo, pillow, tiff, write_coco
from torch.utils.data import ConcatDataset, Subset

import fastload as fl
from fastload import transforms as T
from fastload.cli import main, shapes


def command(capsys, *arguments):
    try:
        status = main(list(map(str, arguments))) or 0
    except SystemExit as end:
        status = end.code
    return status, capsys.readouterr().out


def test_a_folder_s_faults_and_statistics(tmp_path, capsys):
    for name in ("cat", "dog", "empty"):
        (tmp_path / name).mkdir()
    photo(30, 20).save(tmp_path / "cat/a.jpg")
    photo(30, 20, 1).save(tmp_path / "cat/turned.jpg", exif=exif(6))
    photo(40, 20, 2).convert("L").save(tmp_path / "dog/really_png.jpg", "PNG")
    photo(40, 20, 3).save(tmp_path / "dog/b.bmp")
    shutil.copy(tmp_path / "cat/a.jpg", tmp_path / "dog/copy.JPEG")
    pixels = np.concatenate([np.reshape(pillow(path), (-1, 3)) for path in tmp_path.glob("*/*")])
    assert command(capsys, "check", tmp_path)[0] == 0

    (tmp_path / "dog/\x1b[2Jcut.jpg").write_bytes((tmp_path / "cat/a.jpg").read_bytes()[:-20])
    status, text = command(capsys, "check", tmp_path)
    assert status == 1 and "\x1b" not in text and "cut.jpg" in text
    report = json.loads(command(capsys, "check", tmp_path, "--json")[1].replace(f"{tmp_path}/", ""))
    (unreadable,) = report["unreadable"]
    assert "truncated" in unreadable["error"] and not report["ok"]
    assert report["wrong_extensions"] == {"dog/really_png.jpg": "PNG"}
    assert report["orientations"] == {"cat/turned.jpg": 6}
    assert report["duplicates"] == [["cat/a.jpg", "dog/copy.JPEG"]]
    assert report["classes"] == {"cat": 2, "dog": 4, "empty": 0}
    assert report["sizes"] == {"30x20": 2, "20x30": 1, "40x20": 2}
    assert report["mean"] == pytest.approx(pixels.mean(0) / 255)
    assert report["std"] == pytest.approx(pixels.std(0) / 255)
    assert command(capsys, "check", tmp_path / "gone")[0] == 2


def test_every_missing_or_mismatched_mask_is_listed(tmp_path, capsys):
    shapes.write_pairs(tmp_path, 6, (50, 40))
    for number in (1, 2):
        (tmp_path / f"0000{number}/labels.png").unlink()
    Image.new("L", (9, 9)).save(tmp_path / "00003/labels.png")
    status, text = command(capsys, "check", tmp_path, "--json")
    report = json.loads(text)
    assert (status, [entry["index"] for entry in report["bad_masks"]]) == (1, [1, 2, 3])
    masks = [Image.open(tmp_path / f"0000{number}/labels.png") for number in (0, 4, 5)]
    values, counts = np.unique(masks, return_counts=True)
    assert report["mask_values"] == dict(zip(map(str, values), counts.tolist(), strict=True))


@pytest.mark.parametrize("changes", [False, True])
def test_a_dataset_that_changes_itself(photos, changes):
    class Records:
        def __init__(self):
            self.rows = [{"label": index % 2, "weight": np.ones(2)} for index in range(4)]

        def __len__(self):
            return 4

        def __getitem__(self, index):
            self.rows[index]["weight"] /= 1 + changes
            return {**self.rows[index], "image": fl.Image(photos[index]), "noise": torch.rand(1)}

    report = fl.check(Records())
    assert (len(report.changes_itself), report.ok) == (4 * changes, not changes)
    assert report.classes == {0: 2, 1: 2}


def test_check_goes_on_past_python_errors_and_reads_coco(photos, tmp_path):
    report = fl.check([fl.Image(photos[0]), fl.Image(None), fl.Image(np.zeros((5, 5)))])
    assert ([entry["index"] for entry in report.unreadable], len(report.sizes)) == ([1], 2)
    report = fl.check(fl.Coco(*write_coco(tmp_path)))
    assert report.ok and report.classes == {"a": 2, "b": 1}


def test_a_preview_shows_the_next_batch_with_normalisation_undone(photos):
    def make(*steps):
        transform = T.Compose([T.RandomResizedCrop(32), *steps])
        return fl.Loader(fl.Files(photos), 8, True, seed=0, transform=transform)

    loader = make(T.Normalize(MEAN, STD))
    sheet = loader.preview(3)
    for number, image in enumerate(next(iter(make()))[0][:3]):
        shown = np.asarray(sheet)[4:36, 4 + 36 * number :][:, :32]
        assert np.array_equal(shown, image.permute(1, 2, 0))
    assert sheet._repr_png_().startswith(b"\x89PNG")
    assert as_bytes(loader) == as_bytes(make(T.Normalize(MEAN, STD)))


def test_a_preview_draws_masks_boxes_and_points_where_they_went():
    mask = np.zeros((60, 100), np.uint8)
    mask[:10, :10] = 2
    sample = {
        "image": fl.Image(np.zeros((60, 100, 3), np.uint8)),
        "mask": fl.Mask(mask),
        "boxes": fl.Boxes([[10, 30, 20, 20]], "xywh"),
        "points": fl.Keypoints([[60, 10, 2], [60, 40, 0]]),
    }
    sheet = fl.Loader([sample], transform=T.RandomHorizontalFlip(1)).preview()
    drawn = np.asarray(sheet)[4:-4, 4:-4].any(-1)
    assert drawn[5, 95] and drawn[40, 70] and drawn[10, 40]
    assert not (drawn[5, 5] or drawn[40, 80] or drawn[40, 40])


def test_the_preview_command_passes_over_bad_files(tmp_path, capsys):
    shapes.write_pairs(tmp_path, 5, (50, 40))
    (tmp_path / "00001/image.jpg").write_bytes(b"")
    assert command(capsys, "preview", tmp_path, "-o", tmp_path / "sheet.png")[0] == 0
    assert Image.open(tmp_path / "sheet.png").size == (4 * 260 + 4, 264)


def test_paths_are_not_classes(photos):
    assert fl.check(fl.Files(photos, with_paths=True)).classes == {}


def test_a_preview_follows_the_init_function_and_the_sampler_s_epoch(photos):
    samples, sampler = [None] * 24, torch.utils.data.DistributedSampler(range(24), 1, 0)

    def fill(_):
        samples[:] = map(fl.Image, photos)

    loader = fl.Loader(samples, sampler=sampler, worker_init_fn=fill)
    for _ in range(2):
        sheet = np.asarray(loader.preview(1))[4:-4, 4:-4]
        assert np.array_equal(sheet, list(loader)[0][0].permute(1, 2, 0))  # noqa: RUF015


class OnlyBatches:
    def __init__(self, paths):
        self.paths = paths

    def __len__(self):
        return len(self.paths)

    def __getitems__(self, indices):
        return [(fl.Image(self.paths[index]), 0) for index in indices]


def test_check_and_preview_take_every_dataset_that_a_loader_takes(tmp_path):
    shapes.write_classes(tmp_path, 6, (40, 30))
    folder = torchvision.datasets.ImageFolder(tmp_path)
    paths = [path for path, _ in folder.samples]
    for dataset, count in [
        (folder, 6),
        (Subset(fl.Files(paths), [0, 2]), 2),
        (ConcatDataset([folder, fl.Files(paths)]), 12),
        (OnlyBatches(paths), 6),
    ]:
        report = fl.check(dataset)
        assert (report.ok, report.sizes) == (True, {"40x30": count})
        assert fl.Loader(dataset).preview(1).size == (48, 38)


def test_what_loads_at_a_loss_is_listed(tmp_path):
    good = encode(Image.fromarray(noise(20, 20)).resize((400, 300)))
    at, deep = len(good) // 4, np.linspace(0, 65535, 900).astype(np.uint16).reshape(30, 30)
    frames = {"save_all": True, "append_images": [photo(9, 9, 1), photo(9, 9, 2)]}
    files = {
        "good.jpg": good,
        "opaque.png": encode(photo(9, 9).convert("RGBA"), "PNG"),
        "zeroed.jpg": good[:at] + bytes(4000) + good[at + 4000 :],
        "gap.jpg": good[:at] + good[at + 900 :],
        "cut.jpg": good[:at] + b"\xff\xd9",
        "endless.jpg": good[:-2],
        "deep.png": encode(Image.fromarray(deep), "PNG"),
        "clear.png": encode(Image.fromarray(noise(9, 9, 4)), "PNG"),
        **{f"pages.{one}": encode(photo(9, 9), one, **frames) for one in ("tiff", "gif", "png")},
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)

    def names(paths):
        return sorted(os.path.basename(path) for path in paths)

    report = fl.check(fl.Files(list(files), root=tmp_path))
    assert report.ok
    assert names(report.corrupt) == ["cut.jpg", "endless.jpg", "gap.jpg", "zeroed.jpg"]
    assert report.deep == {str(tmp_path / "deep.png"): "16-bit uint16"}
    assert names(report.transparent) == ["clear.png"]
    assert names(report.many_pages) == ["pages.gif", "pages.png", "pages.tiff"]
    assert "Tolerated: 9" in str(report)
    assert all(name in str(report) for name in list(files)[2:])
    kept = fl.check(fl.Files(list(files), root=tmp_path, mode="unchanged"))
    assert not (kept.deep or kept.transparent)
    assert names(kept.many_pages) == ["pages.gif", "pages.png"]


@pytest.mark.parametrize(("dtype", "white"), [("uint16", 65535), ("float32", 1)])
def test_each_band_has_a_mean_and_a_std(dtype, white):
    array = (np.random.default_rng(0).random((13, 20, 30)) * 5000).astype(dtype)
    file = tiff(array, photometric="minisblack", planarconfig="separate")
    report = fl.check(fl.Files([file], mode="unchanged"))
    assert np.allclose(report.mean, array.mean((1, 2)) / white)
    assert np.allclose(report.std, array.std((1, 2)) / white)
    assert "13 bands" in str(fl.check(fl.Files([file], mode="RGB")))


def test_what_a_source_leaves_out_is_listed(tmp_path):
    source = fl.Coco(*write_coco(tmp_path))
    for dataset in (source, torch.utils.data.Subset(source, [0, 1, 2])):
        report = fl.check(dataset)
        assert {name: len(some) for name, some in report.left_out.items()} == {
            "Crowds": 1,
            "Empty boxes": 1,
        }
        assert "Left out: Crowds (1)" in str(report)
    annotations = json.loads((tmp_path / "coco.json").read_text())
    annotations["categories"][0]["id"] = 0
    for one in annotations["annotations"]:
        one["category_id"] = {3: 0}.get(one["category_id"], 4)
    (tmp_path / "coco.json").write_text(json.dumps(annotations))
    assert "background" in str(fl.check(fl.Coco(tmp_path / "coco", tmp_path / "coco.json")))
