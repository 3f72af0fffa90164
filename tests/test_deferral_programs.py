"""Any program gives the same with deferred pixels as without."""

import programs
import pytest

pytestmark = pytest.mark.filterwarnings("ignore")

OPEN = "x = Image.open(files['RGB.png'])"
GREY = "x = np.array(Image.open(files['L.png']))"
TENSOR = f"{OPEN}; x = F1.pil_to_tensor(x)"
TRAPS = [
    f"{GREY}; np.clip(x, 9, 99, x)",
    f"{GREY}; x = x / 7; x.round(1, x)",
    f"{GREY}; y = Image.fromarray(x); y.paste(9, (1, 1, 5, 5))",
    f"{GREY}; y = Image.fromarray(x); y.putpixel((1, 1), 9)",
    f"{GREY}; y = Image.fromarray(x); Draw(y).line((1, 1, 5, 5), 9); del y",
    f"{GREY}; y = Image.fromarray(x); x[2:5] = 9",
    f"{GREY}; x[1:] = x[:-1]",
    f"{GREY}; x[3:3] = 9; x[3:3] = 300; x[3:3] = np.ones(2)",
    f"{GREY}; y = np.split(x, 1)[0]; y += 1",
    f"{OPEN}; x = np.asarray(x); x[:] = x",
    f"{OPEN}; x = np.array(x)[..., [2, 1, 0]]; y = x.reshape(-1); y += 1",
    f"{OPEN}; x = np.array(x).T; x = np.stack([x, x]); y = x.reshape(-1); y += 1",
    f"{OPEN}; x = x.crop(tuple(np.array([0, 0, 5, 5])))",
    f"{OPEN}; x = x.convert('L'); x.paste(x, (1, 0), x)",
    "x = Image.open(files['RGB.webp']); x.paste('red', (1, 1, 5, 5))",
    "x = Image.open(files['RGB.webp']); x.thumbnail((9, 9))",
    f"{GREY}; x = (x > 99) ** 2",
    f"{GREY}; x = (x / 7)[:, ::-1]; x = np.log(x)",
    "x = Image.open(files['P.png']); x.thumbnail((9, 9))",
    f"{OPEN}; x.thumbnail((1, 9))",
    f"{TENSOR}; x = tv.Image(x); x += 1",
    f"{TENSOR}; x = x[:, 3:, 5:] / 255; y = x[..., 1:] ** 0.7; z = x.sigmoid()",
    f"{TENSOR}; x[:1][::-1] = 0",
    f"{TENSOR}; x = x[:1]; y = F1.adjust_hue(x, 0.1); y += 1",
    f"{TENSOR}; x = F2.autocontrast(x); y = x.contiguous(); y += 1",
    f"{TENSOR}; x = nn.interpolate(x[None], (9, 9)).view(-1)",
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return programs.write_files(tmp_path_factory.mktemp("programs"))


@pytest.mark.parametrize("kind", programs.STEPS)
def test_random_programs(files, kind):
    assert not "\n".join(programs.faults(range(400), files, kind))


@pytest.mark.parametrize("program", TRAPS)
def test_a_trap(files, program, monkeypatch):
    by_name = {path.rpartition("-")[2]: path for path in files[programs.SIZES[0]]}
    monkeypatch.setitem(programs.NAMES, "files", by_name)
    assert not programs.difference(program.split("; "))


def test_an_array_stays_read_only_beside_its_tensor(files):
    start = f"x = np.asarray(Image.open({files[programs.SIZES[0]][0]!r}))"
    assert not programs.difference([start, "y = torch.from_numpy(x)", "x += 1"])
