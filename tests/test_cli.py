import os
import re

import numpy as np
import pytest
from PIL import Image

from fastload import _core
from fastload.cli import main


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
