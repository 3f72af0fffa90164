"""The benchmark's datasets, none of which knows of fastload, on real photos."""

import pytest
from pipelines import PIPELINES
from unedited import mismatch

import fastload as fl


@pytest.mark.parametrize("name", PIPELINES)
def test_the_batches_are_dataloaders_and_no_pixel_is_computed_early(name, data):
    pipeline = PIPELINES[name](data)
    assert mismatch(pipeline, 16) is None
    loader = fl.Loader(pipeline.dataset, 8, sampler=range(16), collate_fn=pipeline.collate_fn)
    assert len(list(loader)) == 2
    deferral = loader._runtime.resources.deferral
    assert deferral.native
    assert not (deferral.forced or deferral.run_again or deferral.why_no_arrays)
