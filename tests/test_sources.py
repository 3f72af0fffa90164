import os

import numpy as np
import pandas as pd
import pytest
import torch
import torchvision
from support import assert_ctrl_c_ends, photo, same

import fastload as fl
from fastload import transforms as T

SMALL = T.Resize((4, 4))


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        photo(8, 8).save(root / name, "JPEG")
    return root


def everything(source):
    (batch,) = fl.Loader(source, len(source), transform=SMALL)
    return batch


def test_a_folder_as_people_leave_it(tmp_path):
    wanted = [
        "cat/B.JPG",
        "cat/a.jpg",
        "cat/no extension",
        "cat/été 1/\udcff.jpeg",
        "cat/x.jpg/c.png",
    ]
    litter = [
        ".ipynb_checkpoints/a.jpg",
        "cat/._a.jpg",
        "cat/.git/a.jpg",
        "__MACOSX/cat/a.jpg",
        "top.jpg",
    ]
    root = make(tmp_path / "données 1", *wanted, *litter)
    for name in ("Thumbs.db", "notes.txt", "README"):
        (root / "cat" / name).write_text("not an image")
    (root / "dog").symlink_to(make(tmp_path / "elsewhere", "d.jpg"))
    (root / "cat" / "loop").symlink_to(root / "cat")
    (root / "cat" / "up").symlink_to(root)

    source = fl.ImageFolder(root, with_paths=True)
    _, labels, paths = everything(source)
    assert (source.classes, source.class_to_idx) == (["cat", "dog"], {"cat": 0, "dog": 1})
    assert sorted(os.path.relpath(path, root) for path in paths) == sorted([*wanted, "dog/d.jpg"])
    assert labels.tolist() == source.targets == [0] * 5 + [1]


def test_the_order_is_torchvisions(tmp_path):
    make(
        tmp_path,
        "b/z.jpg",
        "b/a/1.jpg",
        "b/a-b/1.jpg",
        "b/a/c/1.jpg",
        "a/10.jpg",
        "a/9.jpg",
        "C/1.jpg",
    )
    _, labels, paths = everything(fl.ImageFolder(tmp_path, with_paths=True))
    assert (
        list(zip(paths, labels.tolist(), strict=True))
        == torchvision.datasets.ImageFolder(tmp_path).samples
    )


def test_a_class_keeps_its_index_where_another_is_empty_or_absent(tmp_path):
    train = fl.ImageFolder(make(tmp_path / "train", "a/1.jpg", "b/1.jpg", "c/1.jpg"))
    val = make(tmp_path / "val", "a/1.jpg", "c/1.jpg")
    assert fl.ImageFolder(val, classes=train.classes).targets == [0, 2]
    (val / "b").mkdir()
    assert fl.ImageFolder(val).targets == [0, 2]
    assert fl.ImageFolder(val, classes=["c"]).targets == [0]


def test_a_wrong_folder_says_what_was_expected(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        fl.ImageFolder(tmp_path / "nowhere")
    with pytest.raises(FileNotFoundError, match="<class>/<image>"):
        fl.ImageFolder(make(tmp_path, "flat.jpg"))
    with pytest.raises(TypeError, match="transform goes to the Loader"):
        fl.ImageFolder(tmp_path, SMALL)
    with pytest.raises(ValueError, match="'a' more than once"):
        fl.ImageFolder(tmp_path, ["a", "b", "a"])


def test_a_root_does_not_follow_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(make(tmp_path, "data/a/1.jpg"))
    sources = fl.ImageFolder("data"), fl.Files(["a/1.jpg", tmp_path / "data/a/1.jpg"], root="data")
    monkeypatch.chdir("/")
    assert [len(everything(source)[0]) for source in sources] == [1, 2]


def test_pandas_columns_are_taken_by_position(photos):
    table = pd.DataFrame({"path": photos, "label": range(24)}).iloc[[9, 2, 5]]
    images, labels = everything(fl.Files(table.path, table.label))
    assert labels.tolist() == [9, 2, 5]
    assert same(images[0], SMALL(photos[9]))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ((3, 4), torch.tensor([3, 4])),
        ([0.1, 4], torch.tensor([0.1, 4], dtype=torch.float64)),
        ([True, False], torch.tensor([True, False])),
        ([[1, 0], [0, 1]], torch.eye(2, dtype=torch.int64)),
        (np.eye(2, dtype=">f4"), torch.eye(2)),
        (torch.eye(2), torch.eye(2)),
        (pd.DataFrame(np.eye(2, dtype="f4"), index=[5, 3]), torch.eye(2)),
        (pd.Series([3, 4], dtype="Int64"), torch.tensor([3, 4])),
        (np.array(["a", "bc"]), ["a", "bc"]),
        ([1, "na"], [1, "na"]),
        ([1, None], [1, None]),
        ([[1], [2, 3]], [[1], [2, 3]]),
    ],
)
def test_labels_lose_nothing(photos, labels, expected):
    _, ours = everything(fl.Files(np.array(photos[:2]), labels))
    if isinstance(expected, list):
        assert ours == expected
    else:
        torch.testing.assert_close(ours, expected, rtol=0, atol=0)


def test_subsets(photos):
    source = fl.Files(iter(photos), range(24), with_paths=True)
    _, labels, paths = everything(source.subset(range(2, 20)).subset(torch.tensor([3, -1, 3])))
    assert (labels.tolist(), paths) == ([5, 19, 5], [photos[5], photos[19], photos[5]])
    assert source.subset(np.arange(24) > 21).targets == [22, 23]
    assert (len(source), len(source.subset([]))) == (24, 0)
    with pytest.raises(IndexError):
        source.subset([24])


def test_bad_sequences_are_refused(photos):
    with pytest.raises(ValueError, match="24 images but 2 labels"):
        fl.Files(photos, [0, 1])
    with pytest.raises(TypeError, match="one entry a sample"):
        fl.Files(photos, masks="masks/")
    with pytest.raises(TypeError, match="order"):
        fl.Files(set(photos))
    with pytest.raises(ValueError, match="orientation"):
        fl.Files(photos, orientation="sideways")


@pytest.mark.parametrize(
    ("images", "masks", "files"),
    [
        ("{id}/image.jpg", "{id}/labels.png", ["{}/image.jpg", "{}/labels.png", "{}/notes.txt"]),
        ("{id}/{id}.jpg", "./{id}/{id}.png", ["{0}/{0}.JPG", "{0}/{0}.png", "{}/other.jpg"]),
        (
            "images/{id}.*",
            "masks/{id}.*",
            ["images/{}.jpeg", "masks/{}.png", "images/{}.json", "images/._{}.jpg"],
        ),
        ("{id}.png", "{id}_mask.png", ["{}.png", "{}_mask.png"]),
        (
            "in [1]/*/{id}_left.png",
            "gt/*/{id}_ids.png",
            ["in [1]/x/{}_left.png", "gt/y/{}_ids.png", "gt/y/{}_colour.png"],
        ),
    ],
)
def test_segmentation_layouts(tmp_path, images, masks, files):
    ids = ["a (1)", "b.2", "é[3]"]
    make(tmp_path, *(file.format(name) for file in files for name in ids))
    source = fl.SegmentationFolder(tmp_path, images, masks)
    assert source.ids == ids
    assert [source.images, source.masks] == [
        [file.format(name) for name in ids] for file in files[:2]
    ]
    assert source.subset([2]).ids == ids[2:]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (
            ["images/a.jpg", "images/b.jpg", "masks/a.png"],
            r"images/b\.jpg has no mask at .*masks/b\.",
        ),
        (
            ["images/a.jpg", "masks/a.png", "masks/b.png"],
            r"masks/b\.png has no photo at .*images/b\.",
        ),
        (["images/a.jpg", "images/a.png", "masks/a.png"], r"a\.jpg and .*a\.png both match"),
        (["a.jpg"], "nothing in .* matches"),
    ],
)
def test_a_missing_or_doubtful_partner_names_both_files(tmp_path, files, cause):
    with pytest.raises((FileNotFoundError, ValueError), match=cause):
        fl.SegmentationFolder(make(tmp_path, *files))


def test_ctrl_c_does_not_wait_for_a_folder_that_is_stuck(tmp_path):
    (tmp_path / "class").mkdir()
    (tmp_path / "class" / "unnamed").touch()
    script = """
        import time
        fl.libraries._pillow.recognises = lambda _: print("stuck", flush=True) or time.sleep(1000)
        fl.ImageFolder(sys.argv[1])
    """
    assert_ctrl_c_ends(script, tmp_path)
