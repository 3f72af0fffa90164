"""Random programs of library calls, run with deferred pixels and without.

To try more seeds than the tests do: programs.py FIRST COUNT [KIND ...]
"""

# One step is one line.
# ruff: noqa: E501

import copy
import random
import re
import sys
import tempfile
import warnings
from pathlib import Path

import cv2
import numpy as np
import torch
import torchvision
from PIL import Image, ImageChops, ImageDraw, ImageEnhance, ImageFilter, ImageOps, features
from support import MEAN, STD, Made, noise, photo
from torchvision import transforms, tv_tensors
from torchvision.transforms import v2

import fastload as fl

NAMES = {
    **{"np": np, "torch": torch, "nn": torch.nn.functional, "io": torchvision.io, "copy": copy},
    **{"v1": transforms, "F1": transforms.functional, "v2": v2, "F2": v2.functional},
    **{"tv": tv_tensors, "MEAN": MEAN, "STD": STD, "noise": noise, "Image": Image},
    **{"Ops": ImageOps, "Filter": ImageFilter, "Enhance": ImageEnhance},
    **{"Draw": ImageDraw.Draw, "Chops": ImageChops, "cv2": cv2},
    **{mode.name: mode for mode in transforms.InterpolationMode},
}
SIZES = (37, 29), (16, 16), (3, 4), (1, 9), (7, 1), (2, 3), (3, 3), (70, 45)
FORMATS = {
    "jpg": "RGB RGB L CMYK",
    "png": "RGB L P RGBA LA I;16 1 P+ RGB+ L+",  # a plus has a transparent colour
    "bmp": "RGB P",
    "tiff": "RGB L CMYK I;16 F I",
    **({"webp": "RGB RGBA"} if features.check("webp") else {}),
}

# In a step, {a|b} is a choice, {x} a live value, {y} another, and any other {name} a draw.
ON_IMAGES = """
{x}.convert('{RGB|RGB|L|L|RGBA|P|LA|CMYK|HSV|YCbCr|F|I|1|I;16}')
{x}.crop({box})
{x}.crop(({-2|0|0.5|1.5}, {-3|0|0.4}, {side}{|.5}, {side}))
{x}.resize({size}{|, 0|, 1|, 2|, 3|, 4|, 5})
{x}.resize({size}, {0|2|3}, {box={box}|reducing_gap={1.0|2.0}})
{x}.transpose({0|1|2|3|4|5|6})
{x}.rotate({90|180|-90|45|{angle}|{angle}}, expand={bool}{|, fillcolor={colour}|, translate=(2, -1)})
{x}.transform({size}, 0, ({1|0.5|{real}}, {0|{real}}, {0|2.5|{real}}, {0|{real}}, {1|2|{real}}, {0|-3}){|, fillcolor={colour}})
{x}.transform({size}, {1, {box}|2, (1, 0.1, 0, 0, 1, 1, 0.001, 0.002)})
{x}.point(lambda v: {255 - v|v * 1.7|v // 3 - 9|v > 99|v / 2})
{x}.filter(Filter.{GaussianBlur({radius})|BoxBlur({radius})|GaussianBlur(({radius}, {radius}))})
{x}.filter(Filter.{SHARPEN|SMOOTH|MedianFilter(3)|UnsharpMask()|ModeFilter(3)})
{x}.{copy()|split()[{0|-1}]|getchannel({0|1|'A'|'G'})}
{copy.copy|copy.deepcopy}({x})
{x}.thumbnail({size})
{x}.paste({y}, ({-2|0|1}, {-1|0|3}){||, {y}})
{x}.paste({colour}, {box})
{x}.{putpixel((0, 0), {colour})|putalpha(99)|putpalette(list(range(255, -1, -1)) * 3)|load() and None}
Draw({x}).rectangle({box}, {colour})
Image.new({x}.mode, {size}, {colour})
Image.merge('RGB', [{x}.split()[at] for at in ({0|-1}, {0|1}, {0|2})])
Image.{blend({x}, {y}, 0.3)|alpha_composite({x}, {y})|composite({x}, {y}, {x}.convert('L'))}
Chops.{difference({x}, {y})|offset({x}, 2)|invert({x})}
Ops.{invert|mirror|flip|grayscale|equalize|autocontrast|exif_transpose|solarize}({x})
Ops.{posterize({x}, 3)|autocontrast({x}, 5)|crop({x}, 1)|contain({x}, {size})|fit({x}, {size})}
Ops.{expand({x}, {2|(1, 2)|(0, 1, 2, 3)|-1}, {colour})|pad({x}, {size}, color={colour})}
np.{array|asarray|array|ascontiguousarray}({x}{||, dtype=np.{dtype}})
np.{float32|uint8|flipud|atleast_3d}({x})
{F1|F2}.{to_tensor|pil_to_tensor}({x})
{F1.to_tensor|F2.to_image|tv.Mask|tv.Image}({x})
"""
ON_BOTH = """
{F1|F2}.resize({x}, {{side}|{size}}, {NEAREST|BILINEAR|BILINEAR|BICUBIC|NEAREST_EXACT}{||, antialias=False})
{F1|F2}.{hflip|vflip|invert|equalize|autocontrast|rgb_to_grayscale}({x})
{F1|F2}.{crop({x}, {-1|0|1}, {-2|0|2}, {side}, {side})|center_crop({x}, {size})|five_crop({x}, 2)[{0|3}]}
{F1|F2}.pad({x}, {1|[2, 1]|[0, 1, 2, 3]|[-1, 2]}, {0|7|(1, 2, 3)}, '{constant|constant|edge|reflect|symmetric}')
{F1|F2}.{rotate({x}, {angle}{|, expand=True|, fill=9})|affine({x}, {angle}, [1, -2], 1.2, [5.0, 0.0])}
{F1|F2}.{solarize({x}, {0.5|99})|posterize({x}, 2)|adjust_gamma({x}, 0.7)|rgb_to_grayscale({x}, 3)}
{v1|v2}.{RandomResizedCrop({size})|RandomCrop({size}, 2, True)|RandomHorizontalFlip()|RandomRotation(30)}({x})
v2.{Pad(2, fill=FILLS)|RandomCrop({size}, pad_if_needed=True, fill=FILLS)|RandomZoomOut(FILLS, (1, 2))|RandomAffine(20, fill=FILLS)}({x}, {y})[{0|1}]
v2.{RGB()|RandomChannelPermutation()|ToPureTensor()|ToImage()|ScaleJitter((9, 9))}({x})
"""
ON_NUMBERS = """
{x}[{index}]
{x}[{index}]
{x}[{..., |:, |}[{2, 1, 0|0|0, 0, 0|-1, 0}]]
{x} {+|-|*|/|//|%|>|==|<=} {{number}|{number}|{y}|{real array}}
{number} {+|-|*|/} {x}
{-{x}|~{x}|abs({x})|{x} ** {2|0.5|0.7}|{x} & 15|{x} >> 2}
{x} {+=|-=|*=|/=|//=|**=} {{number}|{number}|{y}|{real array}}
{x}[{index}] {=|=|+=|*=} {number}
{x}[{index}] = {{y}[{same index}]|{y}[{index}]|{real array}[{same index}]}
{x}[{0|-1|..., 0|..., 1}] {=|-=} {y}[{0|1|..., 0|..., 2}]
{x}[{{x}|{y}} {>|==|<} {number}] = {number}
{x}.{reshape(-1)|reshape({x}.shape[0], -1)|reshape(-1, {x}.shape[-1])|reshape({x}.shape[::-1])|flatten()}
{x}.{squeeze()|squeeze({dim})|swapaxes({dim}, {dim})|clip({number}, 200)|round()}
{copy.copy|copy.deepcopy}({x})
{x}.{max()|sum()|mean()|sum({dim})}
list({x})[-1]
"""
ON_ARRAYS = """
{x}.{transpose({order})|T|copy()|copy('K')|ravel()}
{x}.astype({np.{dtype}|np.{dtype}|bool}{||, copy=False|, order='C'})
np.{array|asarray|ascontiguousarray}({x}{||, np.{dtype}})
np.{flip({x}, {dim})|fliplr({x})|flipud({x})|rot90({x}, {1|2|3})|moveaxis({x}, {dim}, {dim})|expand_dims({x}, {dim})}
np.{stack|concatenate}([{x}, {y}{|, {x}}], {dim})
np.{dstack([{x}, {y}, {x}])|array([{x}, {y}])|repeat({x}[..., None], 3, -1)|tile({x}, 2)|zeros_like({x})|copy({x})}
np.pad({x}, {1|{margins}|{margins}}{|, 'edge'|, 'reflect'|, 'symmetric'|, 'wrap'|, constant_values={number}})
np.{where({x} > 99, {{x}|{y}|1}, {number})|maximum({x}, {{y}|{number}})|sqrt({x})|log1p({x})|clip({x}, 9, 99)}
np.{add|multiply}({x}, {number}, out={{x}|{y}})
np.clip({x}, 9, 99, {|out=}{x})
{x}.{fill(3)|round(1)|clip(9, 99, {|out=}{x})}
np.arange(256)[::-1][{x}]
torch.{from_numpy|from_numpy|as_tensor|tensor}({x})
{F1.to_tensor|F2.to_image|Image.fromarray|Image.fromarray|F1.to_pil_image}({x})
"""
ON_TENSORS = """
{x}.{permute({order})|permute({order})|unsqueeze({dim})|contiguous()|clone()|detach()|flip({dim})|t()}
{x}.{view(-1)|unbind({dim})[-1]|chunk(2, {dim})[-1]|narrow({dim}, 0, 1)|flatten({dim})|movedim({dim}, {dim})}
{x}.{expand({3|2, -1}, -1, -1)|repeat({3|1|2, 1}, 1, 1)|expand_as({y})|type_as({y})}
{x}.{float()|long()|half()|bfloat16()|byte()|bool()|double()|to(torch.{dtype}{|, copy=True})}
{x}.{add_|mul_|div_|sub_|clamp_|fill_|clamp_max_}({number})
{x}.{copy_({y})|zero_()|masked_fill{|_}({y} > 99, {number})|add({y}, alpha={2|0.3})|div(7, rounding_mode='floor')}
{x}.{sqrt()|sigmoid()|exp()|floor()|float().div(255)|numpy()|numpy()}
torch.{stack|cat}([{x}, {y}{|, {x}}], {dim})
torch.{where({x} > 99, {x}, {{y}|{number}})|maximum({x}, {y})|zeros_like({x})|rand_like({x})|arange(256).flip(0)[{x}.long()]}
nn.pad({x}, {(1, 2)|(1, 0, 2, 1)|(-1, 1, 0, 2)|(0, 0, 0, 0, 1, 1)}{|, value={number}|, 'reflect'|, 'replicate'})
nn.interpolate({x}{[None]|[None]|}, {size}, mode={'nearest'|'area'|'{bilinear|bicubic}', antialias={bool}}){|[0]}
{F1|F2}.normalize({x}{|.float()}, {MEAN, STD|[0.5], [0.25]}, {bool})
{F1.convert_image_dtype({x}, torch.{dtype})|F2.to_dtype({x}, torch.{dtype}, {bool})}
v2.ToDtype(DTYPES, scale=True)({x}, {y})[{0|1}]
{v1|v2}.RandomErasing(1, value={0|'random'|3}, inplace={bool})({x})
{F1|F2}.adjust_{brightness|contrast|saturation|sharpness|hue}({x}, {0.3|0})
{F1|F2}.{gaussian_blur({x}, {3|1})|to_pil_image({x})}
{tv.Image|tv.Mask|tv.Video|np.asarray|np.array}({x})
"""
WITH_OPENCV = """
cv2.resize({x}, {{size}|{size}|None, fx={0.5|1.5|0.3}, fy={0.5|2}|(0, 0), fx=0.7, fy=1.1}{|, interpolation={0|1|2|3|4|5|6|99}})
cv2.cvtColor({x}, cv2.COLOR_{BGR2RGB|BGR2RGB|BGR2GRAY|GRAY2BGR|BGRA2BGR|BGRA2RGB|BGR2BGRA|BGR2HSV|HSV2BGR|BGR2LAB|BGR2YUV_I420}{||, {x}})
cv2.{flip({x}, {0|1|-1}{||, {x}|, {y}})|rotate({x}, {0|1|2})|transpose({x})}
cv2.copyMakeBorder({x}, {0|1|5}, {0|2}, {0|3|-1}, {0|1|40}, {0|0|1|2|3|4}{|, value={{number}|(1, 2, 3)|(9.5, 300, -1, 4)}})
cv2.warpAffine({x}, np.array([[{real}, {real}, 2], [0.1, 1, {real}]]), {{size}|(0, 0)}{|, flags={0|1|2}|, borderMode={1|4}|, borderValue={number}})
cv2.warpPerspective({x}, np.array([[1, {real}, 2], [0.1, 1, 0], [0.001, 0, 1]]), {size})
cv2.{GaussianBlur({x}, ({3|5|4|0}, 3), {0|1.5}{||, {x}})|blur({x}, (3, 2))|medianBlur({x}, {3|5|7})|Sobel({x}, {-1|5}, 1, 0)|Canny({x}, 50, 99{|, {y}})}
cv2.{erode|dilate}({x}, {None|np.ones((3, 2), np.uint8)}{||, {y}})
cv2.{add|subtract|multiply|divide|absdiff|bitwise_and|bitwise_xor}({{x}, {y}|{x}, {number}|{number}, {x}|{x}, (1, 2.5, 3, 0)|{x}, {real array}}{||, {x}|, {y}})
cv2.{addWeighted({x}, 0.3, {y}, 0.71, 1.5)|convertScaleAbs({x}, alpha=1.3, beta=0.7)|normalize({x}, {None|{x}}, 0, 99, cv2.NORM_MINMAX)|bitwise_not({x}, mask={y})}
cv2.{threshold({x}, {number}, 200, {0|1|2|3|8})[{0|1|1}]|inRange({x}, (9, 9, 9), (199, 199, 199))|equalizeHist({x})}
cv2.LUT({x}, np.arange(256)[::-1].astype(np.{dtype}){||, {x}})
cv2.{split({x})[{0|-1}]|merge([{x}, {y}{|, {x}}])|merge(cv2.split({x})[::-1])}
cv2.{rectangle({x}, (1, 1), (5, 6), (9, 99, 199), -1)|circle({x}, (3, 3), 2, 7)|mean({x})[0]}
{x}[{index}]
np.{hstack([{x}, {y}])|vstack([{x}, {y}])|split({x}, {1|2|3}, {dim})[{0|-1}]|tile({x}, {(1, 1, 3)|(2, 1)|(1, 1, 1, 1)|0})|take({x}, [{2, 1, 0|0|-1, 0}], {dim})}
{np.{sum|mean|max|min|argmax|any|all}({x}, |{x}.{sum|mean|max|min|argmax|any|all}(}{|axis=}{-1|2|{dim}}{|, keepdims=True})
np.{isin({x}, [0, 99, {number}]{|, invert=True})|nan_to_num({x} / {y}{|, nan=3|, False})|roll({x}, {1|-5}{|, {dim}})}
{x}[{1:|:-1|::-1}, {1:|2:-1|:}]
{x}.astype(np.{float32|float32|uint8|uint16|int16|float64})
"""
STEPS = {
    "image": (ON_IMAGES + ON_BOTH).split("\n"),
    "array": (ON_ARRAYS + ON_NUMBERS).split("\n"),
    "tensor": (ON_TENSORS + ON_NUMBERS + ON_BOTH).split("\n"),
    "opencv": (WITH_OPENCV * 4 + ON_ARRAYS + ON_NUMBERS).split("\n"),
}
STARTS = {
    "image": """Image.open({file})
        Image.open({file}).convert('{RGB|RGB|L}')
        Image.fromarray(noise(*{size}){||[..., 0]})""",
    "array": "np.{array|array|asarray}(Image.open({file}){|.convert('RGB')|.convert('L')})",
    "tensor": """F1.{to_tensor|pil_to_tensor}(Image.open({file}){|.convert('RGB')|.convert('RGB')})
        io.{read_image({file}|decode_image(io.read_file({file})}{|, io.ImageReadMode.{RGB|GRAY}})
        tv.{Image|Mask}(Image.open({file}))""",
    "opencv": """cv2.imread({file}{|||, 0|, -1|, 2|, 4|, 256})
        cv2.imdecode(np.fromfile({file}, np.uint8), {1|0|-1})""",
}
NAMES["FILLS"] = {tv_tensors.Mask: 255, Image.Image: 50, "others": 3}
NAMES["DTYPES"] = {tv_tensors.Image: torch.float32, tv_tensors.Mask: torch.int64, "others": None}


def write_files(folder):
    """Their paths, by size."""
    files = {size: [] for size in SIZES}
    for size, paths in files.items():
        for suffix, modes in FORMATS.items():
            for mode in modes.split():
                seed = len(paths)
                image = photo(*size, seed)
                image.putalpha(Image.fromarray(noise(*size, seed=seed)[..., 0]))
                if mode in ("I;16", "I", "F"):
                    image = Image.fromarray(np.asarray(image)[..., 0] * np.uint16(3))
                image = (image.convert("RGB") if "P" in mode else image).convert(mode.rstrip("+"))
                options = {"transparency": image.getpixel((0, 0))} if "+" in mode else {}
                paths.append(str(Path(folder, f"{size[0]}x{size[1]}-{seed}-{mode}.{suffix}")))
                image.save(paths[-1], **options)
    return files


def kind_of(value):
    kinds = {"image": Image.Image, "array": np.ndarray, "tensor": torch.Tensor}
    return next((name for name, kind in kinds.items() if isinstance(value, kind)), None)


def shape_of(value):
    return value.size[::-1] if kind_of(value) == "image" else tuple(value.shape)


class Draws:
    """Fills in one step."""

    def __init__(self, rng, paths, values=None, x=None):
        self.rng, self.paths, self.values, self.x = rng, paths, values, x
        self.shape, self.last_index = shape_of(values[x]) if x else (), "..."

    def filled(self, step):
        while "{" in step:
            step = re.sub(r"\{([^{}]*)\}", lambda match: str(self.draw(match[1])), step)
        return step

    def draw(self, name):
        if "|" in name:
            return self.rng.choice(name.split("|"))
        rng, dims = self.rng, len(self.shape)
        return {
            "x": lambda: self.x,
            "y": self.other,
            "file": lambda: repr(rng.choice(self.paths)),
            "side": lambda: rng.choice([1, 2, 3, 4, 8, 16, rng.randint(5, 50)]),
            "size": lambda: "({side}, {side})",
            "box": self.box,
            "bool": lambda: "{True|False}",
            "angle": lambda: round(rng.uniform(-180, 180), 1),
            "real": lambda: round(rng.uniform(-2, 2), rng.choice([1, 5])),
            "radius": lambda: rng.choice([0, 1, 2, round(rng.uniform(0, 9), 2)]),
            "colour": lambda: "{0|77|77|(9, 99, 199)|'red'|(1, 2, 3, 4)}",
            "dtype": lambda: "{uint8|float32|float32|int64|float64|int32|float16|int16|int8}",
            "number": lambda: "{0|1|2|3|100|255|0.5|127.5|-1|300|0.1|True|np.float32(1.5)}",
            "dim": lambda: rng.randint(-dims, max(dims - 1, 0)),
            "order": lambda: tuple(rng.sample(range(dims), dims)),
            "margins": lambda: [(0, 0) if n <= 4 else (rng.randint(0, 3), 1) for n in self.shape],
            "index": self.index,
            "same index": lambda: self.last_index,
            "real array": self.real_array,
        }[name]()

    def other(self):
        values, kind = self.values, kind_of(self.values[self.x])
        names = [name for name, value in values.items() if kind_of(value) == kind]
        alike = [name for name in names if shape_of(values[name]) == self.shape]
        return self.rng.choice(alike if self.rng.random() < 0.8 else names)

    def span(self, size):
        start = self.rng.randrange(size or 1)
        return start, self.rng.randint(start + 1, size or 1)

    def box(self):
        (top, bottom), (left, right) = map(self.span, self.shape)
        return left, top, right, bottom

    def index(self):
        parts = []
        for size in self.shape:
            start, stop = self.span(size)
            choices = [":", ":", f"{start}:{stop}", f"{start}:{stop}", f"{start}", "::-1", "::2"]
            parts.append(self.rng.choice([*choices, "-1", "None, :"]))
        cut = self.rng.randint(0, len(parts))
        parts = self.rng.choice([parts, parts[: cut or 1], ["...", *parts[cut:]]])
        self.last_index = ", ".join(parts) or "..."
        return self.last_index

    def real_array(self):
        shape = [size if self.rng.random() < 0.5 or size <= 4 else 1 for size in self.shape]
        array = f"np.resize(np.arange(1, 8, dtype=np.{{uint8|float32|float64}}), {shape})"
        return array if kind_of(self.values[self.x]) == "array" else f"torch.tensor({array})"


def execute(line, values):
    """The type of its exception, if it raises one."""
    torch.default_generator.manual_seed(len(line))
    try:
        exec(line, {**NAMES, **values}, values)
    except Exception as error:
        return type(error)
    return None


def random_program(seed, files, kind):
    """Each line is run as it is drawn, so that the next can suit the values."""
    rng, values, lines = random.Random(seed), {}, []
    paths = files[rng.choice(SIZES + SIZES[:2])]
    for number in range(rng.randint(3, 12)):
        live = [name for name, one in values.items() if kind_of(one)]
        live = [name for name in live if 0 < np.prod(shape_of(values[name])) < 50_000]
        if not live or rng.random() < 0.08:
            line = Draws(rng, paths).filled(rng.choice(STARTS[kind].split("\n")).strip())
        else:
            x = rng.choice([live[-1], rng.choice(live)])
            own = kind_of(values[x])
            steps = STEPS[kind if (kind, own) == ("opencv", "array") else own]
            step = rng.choice([one for one in steps if one])
            line = Draws(rng, paths, values, x).filled(step)
        if not re.search(r" [-+*/]*= ", line):
            line = f"x{number} = {line}"
        error = execute(line, values)
        if any(kind_of(one) == "image" and 0 in one.size for one in values.values()):
            break  # Pillow cannot load a file whose thumbnail is empty
        if error is None or rng.random() < 0.3:
            lines.append(line)
    return lines


def run(lines):
    values = {}
    errors = [getattr(execute(line, values), "__name__", "") for line in lines]
    values = {name: value for name, value in values.items() if value is not None}
    types = " ".join(value.__class__.__name__ for value in values.values())
    return {"errors": " ".join(errors), "types": types, **values}


def deferred(function):
    """Its result under the loader, and what the loader has noted."""
    dataset = Made(lambda index: function(), 1)
    with fl.Loader(dataset, 1, collate_fn=list, num_threads=1) as loader:
        ((result,),) = loader
        return result, loader._runtime.resources.deferral


def described(value):
    """All that must be equal: its type, its layout and then its contents."""
    if kind_of(value) == "image":
        value = value.copy()  # as the loader does, which makes Pillow settle its palette
        transparency = value.info.get("transparency")
        return Image, value.mode, value.size, value.getpalette(), transparency, value.tobytes()
    if kind_of(value) == "tensor":
        plain = value.as_subclass(torch.Tensor)
        array = (plain.float() if plain.dtype is torch.bfloat16 else plain).numpy()
        return type(value), value.dtype, *described(array)[2:]
    if isinstance(value, np.ndarray | np.generic):
        # There are many NaNs, and Pillow's True is 255.
        plain = np.where(value != value, np.nan, value) if value.dtype.kind in "fb" else value
        return type(value), value.dtype, value.shape, plain.tobytes()
    return (value,)


def difference(lines):
    """The first value that differs, in words."""
    expected, (found, _) = run(lines), deferred(lambda: run(lines))
    for name in {**expected, **found}:
        ours, theirs = described(found.get(name)), described(expected.get(name))
        for one, other in zip(ours, theirs, strict=False):
            if one != other:
                return f"{name}: " + (
                    "pixels" if type(one) is bytes else f"{one!r:.99} != {other!r:.99}"
                )
    return None


def shortest(lines):
    for at in reversed(range(len(lines))):
        if difference(fewer := lines[:at] + lines[at + 1 :]):
            lines = fewer
    return lines


def faults(seeds, files, kind):
    for seed in seeds:
        if difference(lines := random_program(seed, files, kind)):
            lines = shortest(lines)
            yield "\n    ".join([f"{kind} {seed}, {difference(lines)}", *lines])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    first, count = map(int, sys.argv[1:3])
    with tempfile.TemporaryDirectory() as folder:
        files = write_files(folder)
        for kind in sys.argv[3:] or STEPS:
            for fault in faults(range(first, first + count), files, kind):
                print(fault.replace(folder, ""), flush=True)
