import random

import pytest
import targets


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", targets.TARGETS)
def test_a_short_round(name, tmp_path):
    for number in range(400 if name in ("chains", "recorded", "tar") else 20):
        targets.TARGETS[name](random.Random(number), tmp_path)
