"""How a shard's members become samples, beside the WebDataset library."""

import gzip
import io
import tarfile

import numpy as np
import pytest
import webdataset
from test_listing import EXR, left_out, register_plugin
from test_shards import tar

import fastload as fl


def shard(folder, *members):
    """Names may repeat. A bare name holds its own position."""
    path = folder / "a.tar"
    with tarfile.open(path, "w") as archive:
        for at, member in enumerate(members):
            name, data = (member, b"%d" % at) if isinstance(member, str) else member
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


def pairs(*bases):
    return [f"{base}.{key}" for base in bases for key in ("jpg", "cls")]


def ours(path, **keys):
    source, data = fl.Tars(path, **keys), path.read_bytes()
    images = [data[one.offset : one.offset + one.size] for one in source.images]
    return list(zip(images, source.targets, strict=True))


def theirs(path, image="jpg", label="cls"):
    def decode(key, data):
        return data if key.endswith(("jpg", "png")) else None

    samples = webdataset.WebDataset(str(path), shardshuffle=False).decode(decode)
    return list(samples.to_tuple(image, label))


@pytest.mark.parametrize(
    "folder",
    ["./", "../", "../up/", "././", "a/./", "a/../b/", "v1.0/", ".data/", "a/.b/c.d/", "/root/"],
)
def test_no_folders_name_hides_a_member(tmp_path, folder):
    path = shard(tmp_path, *pairs("0", f"{folder}1", f"{folder}2"))
    assert ours(path) == theirs(path) == [(b"0", 1), (b"2", 3), (b"4", 5)]
    assert fl.Tars(path).left_out == {}


@pytest.mark.parametrize(
    ("members", "keys"),
    [
        (["0.JPG", "0.Cls"], {}),
        (pairs("0", "__meta__/0", "a/__b__/0", "__c"), {"label": "cls"}),
        (pairs("./0", "./__background__/1"), {}),
        (["._0.jpg", "0.jpg", "._0.cls", "0.cls", "README", "__index__"], {}),
        (pairs("0", "1", "0"), {}),
        (["0.png", "0.cls", "1.png", "1.jpg", "1.id"], {"image": "jpg;png", "label": "cls;id"}),
        (pairs("a_1.5x", "b_1.5x"), {"image": "5x.jpg", "label": "5x.cls"}),
        (["0.jpg", ("0.jsn", b'{"a": [1]}')], {"label": "jsn"}),
        (["0.jpg", ("0.en.txt", "été\r\n".encode())], {"label": "en.txt"}),
        (["0.jpg", ("0.cls.gz", gzip.compress(b"7"))], {"label": "cls.gz"}),
    ],
)
def test_samples_are_webdatasets(tmp_path, members, keys):
    path = shard(tmp_path, *members)
    assert ours(path, **keys) == theirs(path, **keys)


def test_a_samples_members_need_not_be_neighbours(tmp_path):
    assert ours(shard(tmp_path, "b.cls", "a.jpg", "b.jpg", "a.cls")) == [(b"2", 0), (b"1", 3)]


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        (pairs("cam_1.5x"), r"cam_1\.5x\.cls gives no label.*'5x\.cls'.*label="),
        (["0.jpg", "0.5x.cls"], r"0\.5x\.cls gives no label"),
        (["0.jpg", "1.5x.CLS"], r"1\.5x\.CLS gives no label"),
        (["0.jpg", "0.cls", "1.jpg", "1.fine.cls"], r"1\.fine\.cls gives no label"),
        (pairs("0", "__bg__/1"), r"__bg__/1\.cls gives no label.*holds no samples"),
        (["0.jpg", "0.cls.txt"], r"0\.cls\.txt gives no label"),
        (pairs("0", "a/.1"), r"\.1\.cls gives no label.*starts with a dot"),
        (["0.jpg", "0.cls", "0.JPG"], "twice"),
        (["0.jpg", "1.jpg", "0.cls", "1.cls", "0.jpg"], "has no image"),
        *[
            (["0.jpg", ("0.cls", text)], r"0\.cls is not a \.cls label")
            for text in (b"", b"\r\n", b"3.0", b"3 4", b"3\n4", b"\xff")
        ],
    ],
)
def test_a_cls_member_gives_a_label_or_an_error(tmp_path, members, cause):
    with pytest.raises((ValueError, fl.DecodeError), match=cause):
        fl.Tars(shard(tmp_path, *members))


def test_extras_beside_good_labels_are_listed(tmp_path):
    path = shard(tmp_path, "./0.jpg", "./0.cls", "0.coarse.cls", "0.cls.txt", "labels.cls.json")
    source = fl.Tars(path)
    assert (list(map(repr, source.images)), source.targets) == ([f"{path}/0.jpg"], [1])
    assert left_out(source, path) == {
        "Files that are not images": ["labels.cls.json"],
        "Keys that are not read": ["*.cls.txt", "*.coarse.cls"],
    }


def test_named_keys_choose_among_labels(tmp_path):
    path = shard(tmp_path, "0.jpg", "0.cls", "0.fine.cls")
    assert [fl.Tars(path, label=key).targets for key in ("cls", "fine.cls")] == [[1], [2]]


def test_labels_that_are_all_null_are_still_labels(tmp_path):
    assert fl.Tars(shard(tmp_path, "0.jpg", ("0.json", b"null")), label="json").targets == [None]


def test_binary_labels_are_not_read_as_text(tmp_path):
    np.save(array := io.BytesIO(), np.float32([0, 0.5]))
    path = shard(tmp_path, "0.jpg", ("0.npy", array.getvalue()), ("0.mp", b"\x03"))
    assert fl.Tars(path, label="npy").table().labels.tolist() == [[0, 0.5]]
    with pytest.raises(fl.DecodeError, match=r"0\.mp cannot be a label"):
        fl.Tars(path, label="mp")


def test_a_linked_caption_is_not_an_empty_one(tmp_path):
    with tarfile.open(path := shard(tmp_path, "0.jpg"), "a") as archive:
        link = tarfile.TarInfo("0.txt")
        link.type, link.linkname = tarfile.SYMTYPE, "elsewhere.txt"
        archive.addfile(link)
    with pytest.raises(fl.DecodeError, match=r"0\.txt is a link"):
        fl.Tars(path, label="txt")


def test_64_bit_ids_stay_exact(tmp_path):
    path = shard(tmp_path, "0.jpg", ("0.id", b"%d" % (2**63 + 1)), "1.jpg", ("1.id", b"-1"))
    assert fl.Tars(path, label="id").table().labels == [2**63 + 1, -1]


def test_shards_list_all_that_is_left_out(tmp_path):
    others = ["README.md", "LICENSE", ".1.jpg", "__meta__/2.jpg", "3.exr"]
    litter = ["__MACOSX/._0.jpg", "._0.cls", ".DS_Store"]
    shard(tmp_path, "0.jpg", "0.json", "4.jpg", "4.json", *others, *litter)
    (tmp_path / "b.tar.gz").write_bytes(tar({"0.jpg": b"x"}, mode="w:gz"))
    assert left_out(fl.Tars(tmp_path), tmp_path) == {
        "Files that are not images": ["a.tar/README.md"],
        "Members with no key": ["a.tar/LICENSE"],
        "Hidden images": ["a.tar/.1.jpg"],
        "Metadata members": ["a.tar/__meta__/2.jpg"],
        "EXR files": ["a.tar/3.exr"],
        "Keys that are not read": ["a.tar/*.json"],
        "Entries that are not .tar shards": ["b.tar.gz"],
    }


@pytest.mark.parametrize("beside", [[], ["0.cls"]])
def test_a_shard_of_another_format_names_its_reader(tmp_path, beside):
    (tmp_path / "b.tar").write_bytes(tar({"0.jpg": b"x"}))
    shard(tmp_path, ("0.exr", EXR), *beside)
    with pytest.raises((FileNotFoundError, ValueError), match=r"a\.tar/0\.exr .*OpenEXR"):
        fl.Tars(tmp_path)


def test_a_plugins_extension_counts_once_it_is_registered(tmp_path, monkeypatch):
    path = shard(tmp_path, "0.jpg", "1.scan")
    assert len(fl.Tars(path)) == 1
    register_plugin(monkeypatch)
    assert len(fl.Tars(path)) == 2


def test_shards_take_the_options_for_pixels(tmp_path):
    options = {"mode": "L", "background": "white", "mask_threshold": 127}
    source = fl.Tars(shard(tmp_path, "0.jpg", "0.seg.png"), mask="seg.png", **options)
    assert source.fields == fl.Files([], masks=[], **options).fields


def test_a_range_that_runs_backwards_is_not_an_empty_one(tmp_path):
    with pytest.raises(ValueError, match="backwards"):
        fl.Tars([shard(tmp_path, "0.jpg"), tmp_path / "{3..1}.tar"])


@pytest.mark.parametrize("beside", [[], ["0.cls"]])
def test_an_image_with_a_rare_extension_needs_its_key(tmp_path, beside):
    path = shard(tmp_path, "0.pcx", *beside)
    with pytest.raises((FileNotFoundError, ValueError), match=r"0\.pcx have a rare.*image="):
        fl.Tars(path)
    assert len(fl.Tars(path, image="pcx")) == 1
