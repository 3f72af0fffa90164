"""What a folder's listing takes, and what it says about the rest."""

import os
import pickle

import pytest
import torchvision
from PIL import Image, ImageFile
from test_sources import everything, make

import fastload as fl

EXR, DICOM = b"v/1\x01" + bytes(200), bytes(128) + b"DICM" + bytes(50)


def put(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def left_out(source, root):
    return {
        heading.partition(" (")[0]: [os.path.relpath(path, root) for path in paths]
        for heading, paths in source.left_out.items()
    }


def register_plugin(monkeypatch):
    class Scan(ImageFile.ImageFile):
        format = "SCAN"

    monkeypatch.setitem(Image.OPEN, "SCAN", (Scan, lambda head: False))
    monkeypatch.setitem(Image.EXTENSION, ".scan", "SCAN")


def test_a_flat_folder(tmp_path, monkeypatch):
    make(tmp_path / "flat", "b.jpg", "a.PNG", "more/c.jpg", "._a.jpg", ".d.jpg")
    root = put(tmp_path / "flat", {"notes.txt": b"x"})
    monkeypatch.chdir(tmp_path)
    for source in (fl.Files("flat", with_paths=True), fl.Files(".", root=root, with_paths=True)):
        images, paths = everything(source)
        assert len(images) == 3
        assert paths == [f"{root}/{name}" for name in ("a.PNG", "b.jpg", "more/c.jpg")]
        assert left_out(source, root) == {
            "Hidden images": [".d.jpg"],
            "Files that are not images": ["notes.txt"],
        }
    assert fl.Files([root / "b.jpg"]).left_out == {}


def test_messages_point_to_the_source_for_a_flat_folder(tmp_path):
    root = str(put(make(tmp_path, "a.jpg"), {"x.exr": EXR}))
    for call in (fl.ImageFolder, fl.Loader, fl.check):
        with pytest.raises((FileNotFoundError, TypeError)) as caught:
            call(root)
        assert f"fl.Files({root!r})" in str(caught.value)
    with pytest.raises(TypeError, match="nothing pairs them"):
        fl.Files(root, labels=[1])
    with pytest.raises(TypeError, match="not the one file"):
        fl.Files(tmp_path / "a.jpg")
    with pytest.raises(FileNotFoundError, match="nowhere"):
        fl.Files(tmp_path / "nowhere")


def test_class_folders_list_all_that_is_left_out(tmp_path):
    make(tmp_path, "cat/a.jpg", "dog/a.jpg")
    assert fl.ImageFolder(tmp_path).left_out == {}
    make(tmp_path, "top.jpg", "cat/.b.jpg", "cat/.old/deep/a.jpg", "cat/._a.jpg", "@eaDir/a.jpg")
    put(tmp_path, {"cat/a.txt": b"", "cat/b.exr": EXR, ".git/HEAD": b"", "cat/.DS_Store": b""})
    (tmp_path / "bird").mkdir()
    (tmp_path / "cat/up").symlink_to(tmp_path)
    source = fl.ImageFolder(tmp_path, ["bird", "cat", "fish"])
    assert source.images == ["cat/a.jpg"]
    assert left_out(pickle.loads(pickle.dumps(source.subset([0]))), tmp_path) == {
        "Images beside the class folders": ["top.jpg"],
        "Folders not in classes=": ["dog"],
        "Empty classes": ["bird"],
        "Classes with no folder": ["fish"],
        "Hidden images": ["cat/.b.jpg"],
        "Hidden folders with images": ["cat/.old"],
        "Files that are not images": ["cat/a.txt"],
        "EXR files": ["cat/b.exr"],
        "Links that lead back up": ["cat/up"],
    }


def test_pairs_list_all_that_is_left_out(tmp_path):
    make(tmp_path, "a.jpg", "masks/a.png")
    layout = tmp_path, "{id}.jpg", "masks/{id}.png"
    assert fl.SegmentationFolder(*layout).left_out == {}
    put(make(tmp_path, "b.jpeg", ".c.jpg", "._a.jpg", "masks/more/b.png"), {"a.txt": b""})
    assert left_out(fl.SegmentationFolder(*layout), tmp_path) == {
        "Hidden images": [".c.jpg"],
        "Files that are not images": ["a.txt"],
        "Entries that match neither pattern": ["b.jpeg", "masks/more"],
    }


def test_a_link_to_the_roots_parent_lists_nothing_twice(tmp_path):
    make(tmp_path, "data/cat/a.jpg", "other/b.jpg")
    (tmp_path / "data/cat/out").symlink_to(tmp_path)
    assert fl.ImageFolder(tmp_path / "data").images == ["cat/a.jpg", "cat/out/other/b.jpg"]


def test_many_classes_come_in_torchvisions_order(tmp_path):
    inside = ["1.jpg", "0.jpg", "x/0.jpg", "x/y/0.jpg", "x-y/0.jpg"]
    names = [f"{number}{end}" for number in range(40) for end in ("", "-b", ".5")]
    files = (f"{name}/{one}" for at, name in enumerate(names) for one in inside[: 1 + at % 5])
    source = fl.ImageFolder(put(tmp_path, dict.fromkeys(files, b"")))
    paths = [f"{tmp_path}/{path}" for path in source.images]
    theirs = torchvision.datasets.ImageFolder(tmp_path)
    assert (paths, source.targets) == ([path for path, _ in theirs.samples], theirs.targets)


def test_a_repeated_name_is_found_among_many(tmp_path):
    with pytest.raises(ValueError, match="'7' more than once"):
        fl.ImageFolder(tmp_path, [*map(str, range(200_000)), "7"])


def test_a_plugins_extension_counts_once_it_is_registered(tmp_path, monkeypatch):
    put(make(tmp_path, "images/a.jpg", "masks/a.png"), {"images/b.SCAN": b"", "masks/b.scan": b""})
    kinds = fl.Files, fl.ImageFolder, fl.SegmentationFolder
    assert [len(kind(tmp_path)) for kind in kinds] == [2, 2, 1]
    register_plugin(monkeypatch)
    assert [len(kind(tmp_path)) for kind in kinds] == [4, 4, 2]


@pytest.mark.parametrize("kind", [fl.Files, fl.ImageFolder, fl.SegmentationFolder])
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.exr", EXR, "EXR.*OpenEXR"),
        ("a.DCM", DICOM, "DICOM.*pydicom"),
        ("IM0001", DICOM, "DICOM.*pydicom"),
        ("1.2.840.1", DICOM, "DICOM.*pydicom"),
    ],
    ids=range(4),
)
def test_a_folder_of_another_format_names_its_reader(tmp_path, kind, name, content, cause):
    with pytest.raises(FileNotFoundError, match=f"images/{name} .*{cause}"):
        kind(put(tmp_path, {f"images/{name}": content, "images/0.txt": b"BMX"}))


def test_a_class_of_another_format_is_not_an_empty_one(tmp_path):
    put(make(tmp_path, "a/0.jpg"), {"b/0.exr": EXR})
    with pytest.raises(FileNotFoundError, match=r"b/0\.exr .*OpenEXR.*classes="):
        fl.ImageFolder(tmp_path)
    assert fl.ImageFolder(tmp_path, ["a"]).targets == [0]


def test_folders_take_the_options_for_pixels(tmp_path):
    make(tmp_path, "images/a.jpg", "masks/a.png")
    options = {"mode": "L", "background": "white"}
    expected = fl.Files([], masks=[], mask_threshold=127, **options).fields
    assert fl.SegmentationFolder(tmp_path, mask_threshold=127, **options).fields == expected
    assert fl.ImageFolder(tmp_path, **options).fields == expected[:1]


@pytest.mark.parametrize("suffix", ["pcx", "SGI", "dds"])
def test_an_image_with_a_rare_extension_is_called_an_image(tmp_path, suffix):
    (tmp_path / "b").mkdir()
    Image.new("RGB", (8, 6), (1, 2, 3)).save(path := tmp_path / f"b/0.{suffix}")
    for kind in (fl.Files, fl.ImageFolder):
        with pytest.raises(FileNotFoundError, match=f"0.{suffix} have a rare extension"):
            kind(tmp_path)
    source = fl.ImageFolder(make(tmp_path, "a/0.jpg"))
    assert source.images == ["a/0.jpg"]
    assert left_out(source, tmp_path)["Images with a rare extension"] == [f"b/0.{suffix}"]
    ((images,),) = fl.Loader(fl.Files([path]))
    assert images[0, :, 0, 0].tolist() == [1, 2, 3]
