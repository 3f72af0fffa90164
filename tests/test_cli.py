import argparse
import os
import re

import numpy as np
import pytest
from PIL import Image
from test_shards import tar
from test_sources import make

import fastload as fl
from fastload import _core
from fastload.cli import layout, main


def test_info_shows_the_kernels_and_the_libraries(capsys):
    main(["info"])
    shown = capsys.readouterr().out
    assert re.search(rf"kernels +{_core.kernels_in_use()}", shown)
    for library in ("libjpeg-turbo", "libpng", "zlib", "torch"):
        assert re.search(rf"{library} +\d+\.\d+", shown)


@pytest.mark.parametrize("own_folder", [False, True])
def test_the_demo_compares_and_writes_a_contact_sheet(photos, tmp_path, capsys, own_folder):
    folder = [os.path.dirname(photos[0])] if own_folder else []
    main(["demo", *folder, "--samples", "64", "--sheet", str(tmp_path / "new" / "sheet.jpg")])
    assert len(re.findall(r"\d+ samples a second", capsys.readouterr().out)) == 2
    assert np.asarray(Image.open(tmp_path / "new" / "sheet.jpg")).std() > 20


def test_a_bad_folder_gets_one_line(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["demo", str(tmp_path)])
    assert capsys.readouterr().err == f"fastload: no images in {tmp_path}\n"
    (tmp_path / "bad.jpg").write_text("no")
    with pytest.raises(SystemExit, match="2"):
        main(["demo", str(tmp_path)])
    assert "bad.jpg" in capsys.readouterr().err


def source_for(*arguments):
    layout.configure(parser := argparse.ArgumentParser())
    return layout.source(parser.parse_args(map(str, arguments)))


def test_a_folder_is_flat_unless_most_images_are_in_class_folders(tmp_path):
    source = source_for(make(tmp_path, "top.jpg", "a/0.jpg"))
    assert (type(source), source.images) == (fl.Files, ["top.jpg", "a/0.jpg"])
    source = source_for(make(tmp_path, "b/0.jpg"))
    assert source.targets == [0, 1]
    assert source.left_out == {"Images beside the class folders": [f"{tmp_path}/top.jpg"]}


@pytest.mark.parametrize(
    ("text", "colour"), [("red", (255, 0, 0)), ("9", (9, 9, 9)), ("1,2,3", (1, 2, 3))]
)
def test_the_options_for_pixels_reach_every_layout(tmp_path, text, colour):
    make(tmp_path, "images/a.jpg", "masks/a.png", "masks/a.txt", "classes/a/0.jpg")
    (tmp_path / "classes/a/a.tar").write_bytes(tar({"0.jpg": b"x"}))
    for path in ("", "images", "images/a.jpg", "masks", "classes", "classes/a/a.tar"):
        spec = source_for(tmp_path / path, "--mode", "L", "--background", text).fields[0]
        assert (spec.mode, spec.background) == ("L", colour)
    pairs = source_for(tmp_path, "--mask-threshold", 0)
    assert pairs.fields[1].threshold == 0
    assert pairs.left_out == {"Files that are not images": [f"{tmp_path}/masks/a.txt"]}


def test_coco_gets_only_the_options_that_were_given(tmp_path, monkeypatch):
    monkeypatch.setattr(fl, "Coco", lambda root, annotations, **options: options)
    assert source_for(tmp_path, "--coco", "a.json") == {}
    given = source_for(tmp_path, "--coco", "a.json", "--crowds", "keep", "--mode", "L")
    assert given == {"crowds": "keep", "mode": "L"}


@pytest.mark.parametrize(
    "option",
    [("--crowds", "keep"), ("--mask-threshold", 1), ("--label", "cls"), ("--images", "jpg")],
)
def test_an_option_that_would_do_nothing_is_refused(tmp_path, option):
    with pytest.raises(ValueError, match=option[0]):
        source_for(make(tmp_path, "a.jpg"), *option)


def test_a_shards_keys_can_be_named(tmp_path):
    (tmp_path / "a.tar").write_bytes(tar({"0.a.jpg": b"x", "0.b.jpg": b"x", "0.b.cls": b"7"}))
    assert source_for(tmp_path, "--images", "a.jpg").images[0].name == "0.a.jpg"
    assert source_for(tmp_path, "--images", "b.jpg", "--label", "b.cls").targets == [7]
