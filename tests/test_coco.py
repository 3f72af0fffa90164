import json
import os
import pickle

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as mask_tools
from support import exif, noise
from test_listing import put

import fastload as fl
from fastload import transforms as T
from fastload.sources.coco import json_stream as coco_json

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

ABSENT = object()
BOX, SQUARE = [10, 5, 30, 25], [10, 5, 30, 5, 30, 25, 10, 25]
MASK = np.zeros((40, 60), np.uint8)
MASK[5:25, 10:30] = 1
RUNS = {"size": [40, 60], "counts": [405, *[20] * 39, 1215]}
POINTS = [12, 11, 2, 20, 12, 2, 28, 13, 2]
FLIP = T.RandomHorizontalFlip(1)


def record(usual, own):
    return {key: value for key, value in (usual | own).items() if value is not ABSENT}


@pytest.fixture
def coco(tmp_path):
    """Records are given by how they differ from one 60x40 photo with one object."""
    Image.fromarray(noise(60, 40)).save(tmp_path / "a.jpg")

    def make(*objects, images=({},), categories=({},), top=(), root=tmp_path, **options):
        image = {"id": 77, "file_name": "a.jpg", "width": 60, "height": 40}
        usual = {"image_id": 77, "category_id": 1, "bbox": [10, 5, 20, 20], "area": 400}
        content = {
            "annotations": [
                record({"id": 88 + at, "segmentation": [SQUARE], **usual}, own)
                for at, own in enumerate(objects or [{}])
            ],
            "images": [record(image, own) for own in images],
            "categories": [
                record({"id": at, "name": f"kind{at}"}, own) for at, own in enumerate(categories, 1)
            ],
        }
        (tmp_path / "all.json").write_text(json.dumps(record(content, dict(top))))
        return fl.Coco(root, tmp_path / "all.json", **options)

    return make


def targets(source, transform=None, **options):
    loader = fl.Loader(source, transform=transform, output="numpy", **options)
    return [{key: np.asarray(one).tolist() for key, one in batch[1][0].items()} for batch in loader]


def compressed(mask):
    rle = mask_tools.encode(np.asfortranarray(mask))
    return {"size": rle["size"], "counts": rle["counts"].decode()}


@pytest.mark.parametrize(
    ("image", "own"),
    [
        ({"id": "77", "width": "60", "height": "40.0"}, {}),
        ({"id": 77.0}, {"image_id": "77", "category_id": "1.0", "area": "400"}),
        ({}, {"bbox": ["10", "5", "20", "2e1"], "segmentation": [list(map(str, SQUARE))]}),
        *[({}, {"iscrowd": no}) for no in ("0", "0.0", "False", "", None, False)],
        *[({"width": no, "height": no}, {}) for no in (None, 0, -1, "0", "", ABSENT, np.nan)],
        ({"height": None}, {}),
        *[({}, {"area": no}) for no in (None, [], ABSENT)],
        *[({}, {"bbox": no, "area": None}) for no in ([], None, ABSENT, [0] * 4, [-1] * 4)],
        *[({}, {"bbox": line}) for line in ([5, 5, 0, 20], [5, 5, 20, 0])],
        ({}, {"bbox": [30, 25, -20, -20]}),
        ({}, {"segmentation": SQUARE}),
        ({}, {"segmentation": np.reshape(SQUARE, (4, 2)).tolist()}),
        ({}, {"segmentation": np.reshape(SQUARE, (1, 4, 2)).tolist()}),
        ({}, {"segmentation": [[1, 1, 2, 2], SQUARE, []]}),
        ({}, {"segmentation": RUNS, "bbox": []}),
        ({}, {"segmentation": {"size": ["40", "60"], "counts": list(map(str, RUNS["counts"]))}}),
        ({"width": 0}, {"segmentation": compressed(MASK), "bbox": []}),
    ],
)
def test_other_spellings_give_the_same_target(coco, image, own):
    want = {"boxes": [BOX], "labels": [1], "area": [400], "iscrowd": [0], "image_id": 77}
    want["size"] = [40, 60]
    assert targets(coco(own, images=[image])) == [want]
    assert targets(coco(own, images=[image], masks=True)) == [want | {"masks": [MASK.tolist()]}]


@pytest.mark.parametrize(
    ("own", "key"),
    [
        *[({"bbox": bad}, "bbox") for bad in ([1, 2, 3], "1234", [1, None, 3, 4], ["1,5"] * 4)],
        ({"bbox": ABSENT, "segmentation": ABSENT}, "bbox"),
        *[({"category_id": bad}, "category_id") for bad in (None, "cat", 1.5, 2**70)],
        ({"category_id": ABSENT, "label": "cat"}, "category_id"),
        *[({"image_id": bad}, "image_id") for bad in (5, None, ABSENT)],
        ({"iscrowd": "perhaps"}, "iscrowd"),
        ({"area": "large"}, "area"),
        *[({"keypoints": bad}, "keypoints") for bad in ([1, 2], [None, 1, 2], "123")],
        *[
            ({"segmentation": bad}, "segmentation")
            for bad in (None, ABSENT, [], [[]], [[1, 2, 3, 4]], [[*SQUARE, 1]], [[1e9] * 6], "x")
        ],
        *[
            ({"segmentation": empty}, "segmentation")
            for empty in ([[0] * 8], [[5] * 6], [[1, 1, 5, 5, 9, 9]], compressed(0 * MASK))
        ],
        ({"segmentation": [[0, 0, 1e9, 0, 0, 9]]}, "segmentation"),
        ({"segmentation": {"size": [40, 60], "counts": [2400]}}, "segmentation"),
        ({"segmentation": {"size": [40, 60], "counts": [5, 5]}}, "counts"),
        ({"segmentation": compressed(MASK[:20]) | {"size": [40, 60]}}, "counts"),
        ({"segmentation": compressed(MASK.T)}, "size"),
    ],
)
def test_a_bad_annotation_is_named_with_its_key(coco, own, key):
    with pytest.raises(ValueError, match=f"annotation 89.*'{key}'"):
        targets(coco({}, own, masks=True))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"images": [{}, {"id": "77", "file_name": "b.jpg"}]}, "image 77.*repeated.*a.jpg.*b.jpg"),
        ({"images": [{}, {}]}, "image 77.*repeated"),
        ({"images": [{"file_name": ABSENT}]}, "image 77.*'file_name'"),
        ({"images": [{"width": "wide"}]}, "image 77.*'width'"),
        ({"images": [{"width": 30, "height": None}]}, r"image 77.*30x\?.*60x40"),
        ({"images": [{"width": 1, "height": 1}]}, "image 77.*1x1.*60x40"),
        ({"categories": [{}, {"id": 1}]}, "category 1.*kind2.*kind1"),
        ({"categories": [{"id": None}]}, r"categories\[0\].*'id'"),
        ({"top": {"annotations": {"1": {}}}}, "'annotations' must be a list"),
        ({"top": {"annotations": [None]}}, r"annotations\[0\]"),
        *[
            ({"top": {"annotations": ABSENT, key: [{"image_id": 77}]}}, f"'annotations'.*'{key}'")
            for key in ("annotation", "Annotations", "annotations ", "labels")
        ],
        ({"top": {"annotations": ABSENT, "anotations": []}}, "'anotations'"),
        ({"top": {"annotations": ABSENT}, "images": [{"annotations": [{}]}]}, "inside image 77"),
        *[
            ({"top": {"annotations": none, "objects": grouped}}, "'annotations'.*'objects'")
            for none in (ABSENT, [])
            for grouped in ({"1": [], "77": [{"bbox": BOX}]}, {"88": {"image_id": 77}})
        ],
        ({"top": {"annotations": ABSENT}, "images": [{"objects": [{}]}]}, "inside image 77"),
        ({"crowds": True}, "crowds must be"),
        ({"mode": "BGR"}, "mode must be"),
    ],
)
def test_a_bad_file_is_refused(coco, changes, cause):
    with pytest.raises(ValueError, match=cause):
        targets(coco(**changes))


@pytest.mark.parametrize("polygon", [[5, 5, 5.1, 5, 5, 5.1], [5, 5, 5.1, 5.1, 5.2, 5.2]])
def test_a_tiny_outline_is_an_object_and_an_empty_record_is_listed(coco, polygon):
    tiny = {"segmentation": [polygon]}
    source = coco(tiny, {"bbox": [0] * 4, "segmentation": [[0] * 8]}, masks=True)
    assert targets(source)[0]["masks"] == [(0 * MASK).tolist()]
    assert source.left_out == {"Empty boxes": ["annotation 89 of image 77 (a.jpg)"]}


@pytest.mark.parametrize(
    "top",
    [
        {"annotations": ABSENT, "annotator": "Ann", "licenses": [{"id": 1}]},
        {"annotations": ABSENT, "annotators": ["Ann"]},
        {"annotations": [], "annotators": [{"name": "Ann"}], "annotation_info": {"bbox": "xywh"}},
    ],
)
def test_a_file_of_photos_alone_loads(coco, top):
    source = coco(top=top)
    assert (targets(source)[0]["boxes"], source.remarks) == ([], ["The file has no annotations."])


def test_objects_stay_with_their_photos_in_the_files_order(coco):
    ids = ["1_2", "12", "b"]
    objects = [{"image_id": ids[at % 3], "category_id": at} for at in range(9)]
    source = pickle.loads(pickle.dumps(coco(*objects, images=[{"id": id} for id in ids])))
    got = [(one["image_id"], one["labels"]) for one in targets(source.subset([2, 0, 1]))]
    assert got == [("b", [2, 5, 8]), ("1_2", [0, 3, 6]), ("12", [1, 4, 7])]


def test_ids_with_leading_zeros_are_text(coco):
    images = [{"id": id} for id in ("01", "1", "000123")]
    objects = [{"image_id": id, "category_id": at} for at, id in enumerate([1, "01", 123, "1.0"])]
    got = [(one["image_id"], one["labels"]) for one in targets(coco(*objects, images=images))]
    assert got == [("01", [1]), ("1", [0, 3]), ("000123", [2])]
    assert targets(coco({"image_id": "077", "category_id": "01"}))[0]["labels"] == [1]
    with pytest.raises(ValueError, match=r"annotation 88.*'01' or '001'"):
        coco({"image_id": 1}, images=[{"id": "01"}, {"id": "001"}])


def test_crowds(coco):
    crowd = {"iscrowd": "1", "segmentation": RUNS}
    with pytest.raises(ValueError, match=r"every object.*annotation 88.*crowds='keep'"):
        coco(crowd, crowd, {"bbox": [], "segmentation": []})
    assert targets(coco(crowd, crowds="drop"))[0]["boxes"] == []
    assert targets(coco(crowd, {}))[0]["iscrowd"] == [0]
    kept = coco(crowd, {}, crowds="keep", masks=True)
    (target,) = targets(kept)
    assert (target["iscrowd"], target["masks"], kept.left_out) == ([1, 0], [MASK.tolist()] * 2, {})


def test_what_is_left_out_or_tolerated_is_listed(coco):
    source = coco(
        {"iscrowd": 1},
        {"bbox": [], "segmentation": [], "category_id": None},
        {"bbox": [70, 5, 9, 9], "image_id": 2},
        {"bbox": [50, 5, 20, 9], "image_id": 2, "area": None},
        images=[{}, {"id": 2, "width": None}],
    )
    assert [one["boxes"] for one in targets(source)] == [[], [[50, 5, 60, 14]]]
    first = {
        "Crowds": ["annotation 88 of image 77 (a.jpg)"],
        "Empty boxes": ["annotation 89 of image 77 (a.jpg)"],
    }
    second = {"Boxes outside their photo": ["annotation 90 of image 2 (a.jpg)"]}
    assert source.left_out == first | second
    assert (source.subset([0]).left_out, source.subset([1]).left_out) == (first, second)
    for fact in (
        "missing 'area' (1 annotation: annotation 91",
        "cut",
        "missing size",
        "several ids",
    ):
        assert any(fact in remark for remark in source.remarks), fact
    assert (coco().left_out, coco().remarks) == ({}, [])


def test_a_box_that_cvat_rotated_encloses_its_object(coco):
    own = {"bbox": [10, 15, 20, 10], "attributes": {"occluded": False, "rotation": 90}}
    assert targets(coco(own | {"segmentation": []}))[0]["boxes"] == [[15, 10, 25, 30]]


def test_compressed_masks_are_pycocotools(coco):
    masks = [np.random.default_rng(0).random((40, 60)) < share for share in (0.002, 0.5, 0.99, 1)]
    objects = [{"segmentation": compressed(mask.astype(np.uint8))} for mask in masks]
    assert np.array_equal(targets(coco(*objects, masks=True))[0]["masks"], masks)


@pytest.mark.parametrize(
    ("image", "stored", "root"),
    [
        ({"file_name": "images\\b.jpg"}, "images/b.jpg", ""),
        ({"file_name": "images\\b.jpg"}, "images\\b.jpg", ""),
        ({"file_name": "images/b.jpg"}, "images/b.jpg", "images"),
        ({"file_name": "..\\..\\media\\upload\\4\\b.jpg"}, "images/b.jpg", "images"),
        ({"file_name": "C:\\work\\images\\b.jpg"}, "images/b.jpg", ""),
        *[
            ({"file_name": ABSENT, "coco_url": "http://host.invalid/val/b%20c.jpg?x=1"}, *place)
            for place in [
                ("val/b c.jpg", ""),
                ("val/b c.jpg", "val"),
                ("val/b c.jpg", "train"),
                ("all/b c.jpg", "all"),
            ]
        ],
    ],
)
def test_photos_are_found(coco, tmp_path, image, stored, root):
    (tmp_path / stored).parent.mkdir(exist_ok=True)
    (tmp_path / "a.jpg").rename(tmp_path / stored)
    source = coco(images=[image], root=tmp_path / root, with_paths=True)
    assert source[0][2] == str(tmp_path / stored)


@pytest.mark.parametrize("names", [["day/a.jpg"], ["/day/a.jpg", "/night/a.jpg"]])
def test_a_namesake_does_not_stand_in_for_a_missing_photo(coco, names):
    images = [{"id": id, "file_name": name} for id, name in enumerate(names, 77)]
    with pytest.raises(FileNotFoundError, match=os.path.join("day", "a.jpg")):
        targets(coco(images=images))


URL = "http://host.invalid/"


@pytest.mark.parametrize(
    ("names", "root", "stored", "found"),
    [
        (["../test/1.jpg"], "val", ["val/1.jpg"], [None]),
        (["../old/1.jpg"], "new", ["new/1.jpg", "old/2.jpg"], [None]),
        (["{}/all/day/1.jpg"], "all", ["all/1.jpg"], [None]),
        (["C:\\d\\cam2\\1.jpg"], "all", ["all/1.jpg", "all/cam1/1.jpg"], [None]),
        (["C:\\d\\cam2\\1.jpg"], "cam1", ["cam1/1.jpg"], [None]),
        (["C:/d/day/1.jpg"], "all", ["all/1.jpg", "all/day/2.jpg"], [None]),
        (["C:/d/day/1.jpg", "C:/d/2.jpg"], "all", ["all/1.jpg", "all/2.jpg"], [None, 1]),
        (["C:/day/1.jpg", "C:/night/2.jpg"], "night", ["night/1.jpg", "night/2.jpg"], [None, 1]),
        (["C:/day/1.jpg", "C:/night/2.jpg"], "all", ["all/1.jpg", "all/night/2.jpg"], [None, 1]),
        (["C:/train/images/1.jpg"], "val/images", ["val/images/1.jpg"], [None]),
        ([URL + "test2017/1.jpg"], "val2017", ["val2017/1.jpg"], [None]),
        (["C:/d/images/1.jpg"], "aug", ["aug/1.jpg", "images/1.jpg"], [0]),
        (["C:/d/images/1.jpg"], "aug", ["aug/2.jpg", "images/1.jpg"], [None]),
        (["/1.jpg"], "all", ["all/1.jpg"], [0]),
        (["/d/upload/3/1.jpg", "/d/upload/4/2.jpg"], "val", ["val/1.jpg", "val/2.jpg"], [0, 1]),
        *[
            ([URL + "train2017/1.jpg", URL + "val2017/2.jpg"], root, stored, [0, 1])
            for root, stored in [
                ("", ["train2017/1.jpg", "val2017/2.jpg", "1.jpg"]),
                ("val2017", ["train2017/1.jpg", "val2017/2.jpg", "val2017/1.jpg"]),
                ("train2017", ["train2017/1.jpg", "val2017/2.jpg", "train2017/2.jpg"]),
                ("all", ["all/1.jpg", "all/2.jpg"]),
            ]
        ],
    ],
)
def test_a_path_leads_to_its_own_photo_or_to_none(coco, tmp_path, names, root, stored, found):
    put(tmp_path, dict.fromkeys(stored, b""))
    images = [{"id": id, "file_name": name.format(tmp_path)} for id, name in enumerate(names, 77)]
    paths = [path for *_, path in coco(images=images, root=tmp_path / root, with_paths=True)]
    at = {str(tmp_path / name): at for at, name in enumerate(stored)}
    assert list(map(at.get, map(os.path.normpath, paths))) == found


def test_a_turned_photo_of_unknown_size(coco, tmp_path):
    Image.fromarray(noise(60, 40)).save(tmp_path / "a.jpg", exif=exif(6))

    def load(x, y, **options):
        own = {
            "bbox": [x, y, 10, 10],
            "segmentation": [np.add([0, 0, 10, 0, 10, 10, 0, 10], [x, y] * 4).tolist()],
        }
        (target,) = targets(coco(own, images=[{"width": 0, "height": 0}], masks=True, **options))
        ys, xs = np.nonzero(target["masks"][0])
        assert target["boxes"] == [[xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]]
        return target["boxes"][0], target["size"]

    assert load(45, 2) == ([28, 45, 38, 55], [60, 40])
    assert load(2, 45) == ([2, 45, 12, 55], [60, 40])
    assert load(55, 2, orientation="stored") == ([55, 2, 60, 12], [40, 60])
    assert load(35, 2, orientation="upright") == ([35, 2, 40, 12], [60, 40])
    for x in (2, 33, 65):  # it fits both frames, if with an overshoot, or neither
        with pytest.raises(ValueError, match=r"image 77.*orientation="):
            load(x, 2)


def test_classes_are_indexed_by_label(coco):
    source = coco({"category_id": 3}, {"category_id": 4}, categories=[{"id": "3"}, {"id": 1}])
    assert source.classes == ["N/A", "kind2", "N/A", "kind1", "4"]
    assert "does not list" in source.remarks[0]
    source = coco({"category_id": 10**15}, categories=[{"id": 10**15}, {"id": -1}])
    classes, (label,) = source.classes, targets(source)[0]["labels"]
    assert (classes[label], classes[-1], classes[:1]) == ("kind1", "kind2", ["N/A"])
    assert (len(classes), classes.index("kind1"), "cat" in classes) == (label + 1, label, False)


def test_a_category_0_is_pointed_out_if_objects_have_it(coco):
    categories = [{"id": 0, "name": "cat"}, {"id": 1, "name": "cat"}]
    source = coco(categories=categories)
    assert (source.classes, source.class_to_idx, source.remarks) == (["cat"] * 2, {"cat": 1}, [])
    assert "background" in coco({"category_id": 0}, categories=categories).remarks[0]


def test_only_a_single_class_needs_no_category_id(coco):
    bare = {"category_id": ABSENT}
    assert targets(coco(bare, categories=[]))[0]["labels"] == [1]
    assert targets(coco(bare, categories=[{"id": 5}]))[0]["labels"] == [5]
    for objects, categories in ([bare], [{}, {}]), ([bare, {}], [{}]):
        with pytest.raises(ValueError, match=r"annotation 88.*'category_id'"):
            coco(*objects, categories=categories)


@pytest.mark.parametrize(
    ("bbox", "points", "box"),
    [
        ([], [*POINTS, None, None, 0], [12, 11, 28, 13]),
        ([12, 11, 0, 0], [12, 11, 2], [11.5, 10.5, 12.5, 11.5]),
        ([12, 11, 8, 0], [12, 11, 2, 20, 11, 1], [12, 10.5, 20, 11.5]),
    ],
)
def test_keypoints_stand_in_for_an_empty_box(coco, bbox, points, box):
    own = {"bbox": bbox, "keypoints": points, "segmentation": [[]]}
    assert targets(coco(own))[0]["boxes"] == [box]


def test_keypoints_without_visibility_are_not_taken_for_triples(coco):
    with pytest.raises(ValueError, match=r"annotation 88.*'keypoints'"):
        coco({"keypoints": [12, 11, 20, 12, 28, 13]}, categories=[{"keypoints": list("abc")}])


def flipped(source, transform=FLIP, **options):
    """The y of each object's points, which a horizontal flip only reorders."""
    return np.array(targets(source, transform, **options)[0]["keypoints"])[..., 1].tolist()


@pytest.mark.parametrize(
    "pair",
    """left_eye,right_eye L_Eye,R_Eye eye_l,eye_r eye.L,eye.R LEye,REye eyeL,eyeR LeftEye,RightEye
    EYE-LEFT,EYE-RIGHT lefteye,righteye lhip,rhip LHIP,RHIP lt_ear,rt_ear left,right L1,R1
    front_left_paw,front_right_paw wheel_fl,wheel_fr Left_Ear,ear_r l_collar,r_collar
    left_eye_right_end,right_eye_left_end l_r_paw,r_r_paw r_l_paw,r_r_paw""".split(),
)
def test_sides_are_known_by_their_names(coco, pair):
    categories = [{"keypoints": ["rear", *pair.split(",")]}]
    assert flipped(coco({"keypoints": POINTS}, categories=categories)) == [[11, 13, 12]]


def test_an_r_beside_a_side_may_be_the_rear(coco):
    names = ["left_f_wheel", "right_f_wheel", "left_r_wheel", "right_r_wheel", "leg", "root"]
    points = [value for y in range(6) for value in (9, y, 2)]
    source = coco({"keypoints": points}, categories=[{"keypoints": names}])
    assert flipped(source) == [[1, 0, 3, 2, 4, 5]]


@pytest.mark.parametrize(
    "name", "lshoulder rsholder rhip lelbow wristr leftear wheel_fl left_r_wheel".split()
)
def test_a_sided_name_needs_a_partner(coco, name):
    source = coco({"keypoints": POINTS}, categories=[{"keypoints": ["l_eye", "r_eye", name]}])
    with pytest.raises(ValueError, match=f"'{name}' has no partners.*flip_pairs="):
        flipped(source)


def test_each_category_has_its_own_pairs_and_count(coco):
    objects = [{"keypoints": POINTS}, {"keypoints": POINTS[:6], "category_id": 2}, {}]
    objects.append({"keypoints": POINTS[:6]})
    categories = [{"keypoints": ["nose", "l_ear", "r_ear"]}, {"keypoints": ["left", "right"]}]

    def load(pairs):
        return flipped(coco(*objects, categories=categories, flip_pairs=pairs))

    assert load(None) == [[11, 13, 12], [12, 11, 0], [0, 0, 0], [11, 0, 12]]
    assert load([])[:2] == [[11, 12, 13], [11, 12, 0]]
    assert load(np.array([(0, 1)]))[:2] == [[12, 11, 13], [12, 11, 0]]
    assert load({"kind2": []})[:2] == [[11, 13, 12], [11, 12, 0]]
    assert load({1: [(0, 2)]})[:2] == [[13, 12, 11], [12, 11, 0]]
    for pairs, cause in [
        ([(1, 2)], r"category 2.*\(1, 2\)"),
        ({"cat": []}, "'cat'"),
        ([0, 1], "pairs of indices"),
        ([(0, 1), (1, 2)], "another pair"),
    ]:
        with pytest.raises(ValueError, match=cause):
            load(pairs)


@pytest.mark.parametrize(
    "names", [[], ["1", "2", "3"], ["l_eye", "r_eye", "l_ear"], ["l_eye", "r_eye"], ["l", "r", "r"]]
)
def test_a_mirror_needs_known_pairs(coco, names):
    def make(**options):
        return coco({"keypoints": POINTS}, categories=[{"keypoints": names}], **options)

    upend = T.RandomVerticalFlip(1)
    for transform in FLIP, upend, T.Compose([T.RandomChoice([T.RandomApply([FLIP], 1)])]):
        with pytest.raises(ValueError, match=r"category 1 \(kind1\).*flip_pairs="):
            flipped(make(), transform, on_error="skip")
    assert flipped(make(), T.Compose([FLIP, upend])) == [[29, 28, 27]]  # a half turn
    assert flipped(make(), None) == flipped(make(flip_pairs=[])) == [[11, 12, 13]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("chunk", [1, 2, 3, 7, 1000])
def test_json_is_read_in_pieces(tmp_path, monkeypatch, encoding, chunk):
    monkeypatch.setattr(coco_json, "_CHUNK", chunk)
    content = {"a": -1.25e-30, "b": [], "c": [1e100, {"d": ["é]\\", None]}, 12345], "e": {}}
    text, path = json.dumps(content, indent=1, ensure_ascii=False), tmp_path / "all.json"

    def read(text):
        path.write_text(text, encoding)
        pairs = coco_json.sections(path)
        return {key: list(value) if key in "bc" else value for key, value in pairs}

    assert read(text) == content
    for bad in [text[:end] for end in range(len(text))] + [text + "{}"]:
        with pytest.raises(ValueError, match=r"at line \d+"):
            read(bad)
    with pytest.raises(ValueError, match=f"line 12, character {text.index('12345')}"):
        read(text.replace("12345", "oops"))
