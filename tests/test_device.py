import contextlib
import time
from unittest import mock

import pytest
import torch
from support import needs_cuda

import fastload as fl
from fastload import transforms as T
from fastload.libraries import _torch
from fastload.loader.device import Copier


def make(photos, **options):
    source = fl.Files(photos * 4, range(96), with_paths=True)
    return fl.Loader(source, 8, seed=0, transform=T.RandomResizedCrop(64), **options)


def test_every_tensor_arrives_on_the_device(photos):
    images, labels, paths = next(iter(make(photos, device="meta")))
    assert (images.is_meta, labels.is_meta, paths) == (True, True, photos[:8])


def test_boxes_keep_their_labels_on_the_device(photos):
    sample = {"image": fl.Image(photos[0]), "boxes": fl.Boxes([[1, 1, 9, 9]], "xyxy", labels=[3])}
    (boxes,) = next(iter(fl.Loader([sample], device="meta")))["boxes"]
    assert boxes.is_meta and boxes.labels.is_meta


def test_the_consumer_waits_for_the_copy_and_is_recorded(monkeypatch):
    cuda, copy = mock.MagicMock(), mock.Mock()
    monkeypatch.setattr(torch, "cuda", cuda)
    monkeypatch.setattr(torch.Tensor, "to", lambda *args, **options: copy)

    def work():
        return [torch.zeros(1)]
        yield

    copier = Copier(torch.device("cuda:1"))
    with pytest.raises(StopIteration) as end:
        next(copier.after(work()))
    assert copier.hand_over(end.value.value) == [copy]
    cuda.current_stream().wait_event.assert_called_once_with(cuda.Stream().record_event())
    copy.record_stream.assert_called_once_with(cuda.current_stream())


@pytest.mark.parametrize(
    ("device", "open_ones", "opened"), [(None, [], [3]), ("cuda:2", [], [2]), (None, [1], [])]
)
def test_pinning_opens_no_gpu_but_this_rank_s(monkeypatch, device, open_ones, opened):
    used = []
    monkeypatch.setenv("LOCAL_RANK", "3")
    monkeypatch.setattr(_torch, "gpu_count", lambda: 4)
    monkeypatch.setattr(_torch, "empty_pinned", lambda size: None)
    monkeypatch.setattr(torch._C, "_cuda_hasPrimaryContext", open_ones.__contains__, raising=False)
    monkeypatch.setattr(torch.cuda, "device", lambda at: contextlib.nullcontext(used.append(at)))
    _torch.open_own_gpu(device and torch.device(device))
    assert used == opened


@needs_cuda
@pytest.mark.parametrize("device", [None, "cuda"])
def test_batches_arrive_intact_behind_a_stalled_stream(photos, device):
    expected = [images.clone() for images, *_ in make(photos, pin_memory=False)]
    torch.cuda._sleep(2 * 10**9)
    arrived = [
        images.to("cuda", non_blocking=True) + 0 for images, *_ in make(photos, device=device)
    ]
    assert all(map(torch.equal, expected, [images.cpu() for images in arrived]))


def test_stats_count_samples_waiting_and_stages(photos):
    with make(photos) as loader:
        assert loader.stats()["samples_per_second"] == 0
        for _ in loader:
            time.sleep(0.01)
    stats = loader.stats()
    assert (stats["samples"], stats["batches"]) == (96, 12)
    assert stats["seconds"] * (1 - stats["waiting_share"]) >= 0.12
    assert stats["samples_per_second"] == 96 / stats["seconds"]
    assert [name for name, seconds in stats["stage_seconds"].items() if seconds > 0] == [
        "read",
        "decode",
        "transform",
    ]
