"""Real ranks under torchrun, with gloo on this host."""

import json
import os
import subprocess
import sys

import pytest
import torch
from support import ROOT

from fastload.cli import shapes
from fastload.native import host

COUNT = 13


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    shapes.write_classes(folder, COUNT, (60, 50))
    return folder


def torchrun(ranks, job, folder, out, killed_at=None):
    out.mkdir(exist_ok=True)
    launch = ["--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={ranks}"]
    job = [ROOT / "tests/ranks/jobs.py", job, folder, out, *([str(killed_at)] if killed_at else [])]
    done = subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *launch, *job],
        capture_output=True,
        text=True,
        timeout=200,
        env={
            **os.environ,
            "PYTHONPATH": str(ROOT / "examples"),
            "HF_HUB_OFFLINE": "1",
            "CUDA_VISIBLE_DEVICES": "",
        },
    )
    assert "SIGKILL" in done.stderr if killed_at else done.returncode == 0, done.stderr[-6000:]
    report = out / "report.json"
    return json.loads(report.read_text()) if report.exists() else done.stdout


def test_ranks_are_read_late_and_a_look_on_one_keeps_them_in_step(folder, tmp_path):
    report = torchrun(3, "plain", folder, tmp_path)
    assert "shard=True" in report["refusal"]
    assert [list(map(len, batches)) for batches in report["seen"]] == [[2, 2, 1]] * 3
    assert {one for batches in report["seen"] for batch in batches for one in batch} == {
        *range(COUNT)
    }
    assert "shard=False if" in report["unsharded"]
    assert sorted(one for share in report["drawn"] for one in share) == list(range(12))
    assert report["threads"] == max(1, host.default_threads() // 3)


@pytest.mark.parametrize(("ranks", "step"), [(2, 3), (3, 2)])
def test_a_killed_run_ends_with_the_weights_of_an_unbroken_one(folder, tmp_path, ranks, step):
    assert f"of {COUNT} right" in torchrun(ranks, "example", folder, tmp_path / "unbroken")
    torchrun(ranks, "example", folder, tmp_path / "broken", killed_at=step)
    early = torch.load(tmp_path / "broken/checkpoint.pt")["model"]
    torchrun(ranks, "example", folder, tmp_path / "broken")
    unbroken, resumed = (
        torch.load(tmp_path / name / "checkpoint.pt")["model"] for name in ("unbroken", "broken")
    )
    # With three ranks, the order in which DDP adds gradients up changes after its first step.
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=1e-6 * (ranks > 2))
    assert (early["0.weight"] - unbroken["0.weight"]).abs().max() > 1e-3


@pytest.mark.parametrize(("job", "step"), [("accelerate", 6), ("trainer", 3), ("lightning", 7)])
def test_a_trainer_shards_resumes_and_evaluates_each_sample_once(folder, tmp_path, job, step):
    unbroken = torchrun(2, job, folder, tmp_path / "unbroken")
    assert unbroken["seen"] == list(range(COUNT))
    if job == "accelerate":
        assert sorted(unbroken["shuffled"]) == list(range(COUNT))
        assert unbroken["ends"] == [False, False, False, True] * 3
    torchrun(2, job, folder, tmp_path / "broken", killed_at=step)
    assert torchrun(2, job, folder, tmp_path / "broken")["weights"] == unbroken["weights"]
