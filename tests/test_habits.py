"""What programs that were written for DataLoader expect of a loader and of a sample."""

import collections
import dataclasses
import inspect
import os
import sys
import types

import numpy as np
import pytest
import torch
from support import Made, encode, first, noise, photo
from torch.utils import data
from torch.utils.data._utils.collate import default_collate_fn_map
from torchvision import tv_tensors
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T

FLIP = T.RandomHorizontalFlip(1)
PHOTO = torch.from_numpy(noise(8, 6)).permute(2, 0, 1)


def test_the_positional_arguments_are_dataloaders():
    def positional(kind):
        parameters = inspect.signature(kind.__init__).parameters.values()
        return [one.name for one in parameters if one.kind is one.POSITIONAL_OR_KEYWORD]

    assert positional(fl.Loader) == positional(data.DataLoader)
    assert len(iter(fl.Loader[int](list(range(5)), 2))) == 3


def test_replacing_the_batch_sampler_points_to_forever():
    with pytest.raises(ValueError, match="forever"):
        object.__setattr__(fl.Loader([1]), "batch_sampler", [])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shuffle", [False, True])
def test_lightning_overfits_the_same_batches(shuffle, tmp_path):
    lightning, seen = pytest.importorskip("lightning"), []

    class Model(lightning.LightningModule):
        def training_step(self, batch):
            seen.append(batch.tolist())

        def configure_optimizers(self):
            return None

    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar"], False)
    trainer = lightning.Trainer(overfit_batches=2, max_epochs=2, accelerator="cpu", **quiet)
    trainer.fit(Model(), fl.Loader(list(range(20)), 2, shuffle))
    assert seen == [[0, 1], [2, 3]] * 2


class Ranked(list):
    rank, world_size = 1, 2


@pytest.mark.parametrize("trainer", [None, "accelerate", "lightning"])
def test_ranks_that_may_load_the_same_batches_are_refused(monkeypatch, trainer):
    monkeypatch.setattr(fl.libraries._torch, "rank_and_world", lambda: (1, 2))
    for name in ("lightning", "pytorch_lightning", "lightning_fabric", "accelerate"):
        monkeypatch.setitem(sys.modules, name, types.ModuleType(name) if name == trainer else None)
    weighted = data.WeightedRandomSampler([1, 1], 2)
    unsure = [{"sampler": weighted}, {"batch_sampler": data.BatchSampler(weighted, 1, False)}]
    sure = [{"sampler": Ranked([0, 1])}]
    (unsure if trainer else sure).append({"sampler": [0, 1]})
    for options in unsure:
        with pytest.raises(ValueError, match=r"shard=True.*shard=False"):
            list(fl.Loader([5, 6], **options))
    for options in sure + [{**one, "shard": False} for one in unsure]:
        assert len(list(fl.Loader([5, 6], **options))) == 2


def test_a_sharded_sampler_follows_torchs_seed():
    def order(seed):
        torch.manual_seed(seed)
        return first(list(range(99)), 8, sampler=data.RandomSampler(range(99)), shard=(0, 2))

    assert torch.equal(order(1), order(1))
    assert not torch.equal(order(1), order(2))


class Indexed(Exception):
    index = "its own"


def fail(how):
    if how == "direct call":
        FLIP(b"junk")
    if how == "own index":
        raise Indexed


@pytest.mark.parametrize("how", ["direct call", "own index", "None"])
def test_any_failure_is_skipped_and_no_sample_is_asked_for_twice(how):
    calls = collections.Counter()
    dataset = Made(lambda at: calls.update([at]) or (fail(how) if at % 3 == 1 else at), 300)
    loader = fl.Loader(dataset, 300, on_error="skip")
    assert next(iter(loader)).tolist() == [at for at in range(300) if at % 3 != 1]
    assert [error.index for error in loader.errors] == list(range(1, 300, 3))
    assert set(calls.values()) == {1}


def test_stand_ins_stay_in_a_subclasss_split_and_a_resume_picks_the_same():
    class Training(data.DistributedSampler):
        def __iter__(self):
            return iter(range(self.rank, 100, self.num_replicas))

    dataset = Made(lambda at: None if at % 10 == 3 else at, 200)
    loader, resumed = (
        fl.Loader(dataset, 5, sampler=Training(dataset, 2, 1), on_error="replace") for _ in range(2)
    )
    batches = iter(loader)
    begun = [next(batches) for _ in range(4)]
    resumed.load_state_dict(loader.state_dict())
    rest = torch.cat(list(batches))
    assert torch.equal(torch.cat(list(resumed)), rest)
    assert set(torch.cat([*begun, rest]).tolist()) <= set(range(1, 100, 2))


def test_subclasses_and_videos_are_transformed_and_an_unknown_tensor_is_refused():
    class Depth(tv_tensors.Mask):
        pass

    class Flow(tv_tensors.TVTensor):
        pass

    video = tv_tensors.Video(torch.stack([PHOTO, 255 - PHOTO]))
    frames, mask = first([(video, PHOTO[0].as_subclass(Depth))], transform=FLIP)
    assert torch.equal(frames[0], video.flip(-1))
    assert torch.equal(mask[0], PHOTO[0].flip(-1))
    with pytest.raises((TypeError, ValueError), match="Flow"):
        first([(video, PHOTO.as_subclass(Flow))], transform=FLIP)


@dataclasses.dataclass
class Record:
    value: object


class Plain:
    def __init__(self, value):
        self.value = value


@pytest.mark.parametrize(
    "value", [Plain(1), Record(1), collections.Counter(a=1), PHOTO.as_subclass(tv_tensors.Mask)]
)
def test_a_registered_collation_is_asked_first(monkeypatch, value):
    monkeypatch.setitem(default_collate_fn_map, type(value), lambda batch, collate_fn_map: "own")
    assert first([{"field": value}] * 2, 2) == {"field": "own"}


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (Plain, lambda batch: batch[0].value),
        (Record, lambda batch: batch.value[0]),
        (lambda field: [0, 1.5, "text", field], lambda batch: batch[3][0]),
    ],
)
def test_a_field_is_found_anywhere_in_a_sample(wrap, unwrap):
    batch = first([{"part": wrap(fl.Image(PHOTO))}], transform=FLIP)
    assert torch.equal(unwrap(batch["part"]), PHOTO.flip(-1))


@pytest.mark.parametrize("options", [{}, {"collate_fn": list}, {"on_error": "skip"}])
@pytest.mark.parametrize("is_stream", [False, True])
def test_a_refilled_buffer_is_never_read_late(options, is_stream):
    file, pixels, row = encode(photo(8, 8)), np.zeros((8, 8, 3), np.uint8), torch.zeros(1)

    def refill(at):
        pixels[:], row[:] = at, at
        return fl.Image(file), fl.Image(pixels), row

    dataset = map(refill, range(8)) if is_stream else Made(refill, 8)
    batches = list(fl.Loader(dataset, **options))
    samples = [batch[0] if "collate_fn" in options else batch for batch in batches]
    assert [(one[1].max(), one[2].item()) for one in samples] == [(at, at) for at in range(8)]


def test_a_fifo_among_shards_is_an_error(tmp_path):
    os.mkfifo(tmp_path / "a.tar")
    with pytest.raises(OSError, match="not a regular file"):
        fl.Tars([tmp_path / "a.tar"])


def test_nan_fills_share_one_cached_transform():
    dataset = Made(lambda _: (fl.Image(PHOTO), fl.Map(PHOTO[0].float(), fill=float("nan"))), 8)
    loader = fl.Loader(dataset, 2, transform=T.Pad(1), cache="1MB")
    assert all(batch[1].isnan().any() for batch in loader)
    assert len(loader._runtime.resources._identities) == 1


def test_a_step_that_may_need_a_whole_video_is_refused():
    video = tv_tensors.Video(torch.stack([PHOTO] * 4))
    with pytest.raises(ValueError, match="UniformTemporalSubsample"):
        first([(video, 0)], transform=v2.UniformTemporalSubsample(2))


@pytest.mark.parametrize("on_error", ["skip", "replace"])
def test_a_whole_batch_from_getitems_is_asked_for_again_without_its_bad_samples(on_error):
    class Whole(Made):
        def __getitems__(self, indices):
            return torch.tensor(indices), torch.tensor([100 // (at - 1) for at in indices])

    inputs, labels = first(Whole(None, 4), 4, collate_fn=lambda batch: batch, on_error=on_error)
    assert len(inputs) == (3 if on_error == "skip" else 4)
    assert labels.tolist() == [100 // (at - 1) for at in inputs.tolist()]


def test_an_exception_with_a_message_of_its_own_making_is_skipped():
    @dataclasses.dataclass(frozen=True)
    class Coded(Exception):
        code: int

        def __str__(self):
            return f"{self.code:d}"

    def load(at):
        if at:
            raise Coded(at)
        return at

    loader = fl.Loader(Made(load, 3), 3, on_error="skip")
    assert next(iter(loader)).tolist() == [0]
    assert [error.code for error in loader.errors] == [1, 2]


def test_refilled_buffers_that_are_not_stacked_are_copied():
    row = torch.zeros(8)

    def refill(at):
        return fl.Image(PHOTO), row.fill_(at)[: 1 + at % 2], Plain(row)

    batches = list(fl.Loader(Made(refill, 8), 1, collate_fn=list))
    assert [batch[0][2].value[0] for batch in batches] == list(range(8))
    batches = list(fl.Loader(Made(refill, 8), 2, ragged="list"))
    assert [batch[1][1][0] for batch in batches] == [1, 3, 5, 7]


def test_a_sample_with_no_fields_is_unwrapped_and_converted():
    kept, number = first([(fl.Keep(2), np.float32(1))], None)
    assert (kept, torch.is_tensor(number)) == (2, True)


def test_a_list_of_numbers_beside_a_tuple_is_collated_by_position():
    for samples in ([{"at": (1, 2)}, {"at": [3, 4]}], [{"at": [1, 2]}, {"at": (3, 4)}]):
        assert [column.tolist() for column in first(samples, 2)["at"]] == [[1, 3], [2, 4]]
