import json

import pytest
from reference import CASES, HASHES, hash_of


@pytest.mark.parametrize("name", CASES)
def test_draws_and_pixels_are_the_stored_ones(name):
    assert hash_of(name) == json.loads(HASHES.read_text())[name]
