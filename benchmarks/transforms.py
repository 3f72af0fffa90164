"""Each transform alone on one thread, beside OpenCV, Pillow and torchvision, in microseconds.

Every library gets an 8-bit RGB image in its own layout and returns a new one. fastload and
torchvision are called as users call them, draws included; OpenCV and Pillow get fixed parameters.
Pillow is pillow-simd where `make pillow-simd` has built it. A blank is something that a library
lacks. OpenCV's antialiased shrink is INTER_AREA.
"""

import argparse
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from harness import MEAN, PILLOW_SIMD, STD

sys.path.insert(0, str(PILLOW_SIMD))

import cv2
import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from torchvision.transforms import v2

from fastload import transforms as T
from fastload.cli import shapes

Function = Callable[[Any], Any]
LEVELS = np.arange(256)
SMOOTH = np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]], np.float32) / 13
GAMMA = ((LEVELS / 255) ** 1.1 * 255).astype(np.uint8)
HUE_TURN = np.dstack([(LEVELS + 18) % 180, LEVELS, LEVELS]).astype(np.uint8)


class Case(NamedTuple):
    label: str
    name: str
    options: dict[str, Any]
    opencv: Function | None = None
    pillow: Function | None = None


def cv_grey(image: Any) -> Any:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def cv_grey3(image: Any) -> Any:
    return cv2.cvtColor(cv_grey(image), cv2.COLOR_GRAY2RGB)


def cv_brightness(image: Any) -> Any:
    return cv2.convertScaleAbs(image, alpha=1.2)


def cv_contrast(image: Any) -> Any:
    return cv2.convertScaleAbs(image, alpha=0.8, beta=0.2 * cv2.mean(cv_grey(image))[0])


def cv_saturation(image: Any) -> Any:
    return cv2.addWeighted(image, 1.2, cv_grey3(image), -0.2, 0)


def cv_hue(image: Any) -> Any:
    return cv2.cvtColor(
        cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), HUE_TURN), cv2.COLOR_HSV2RGB
    )


def cv_jitter(image: Any) -> Any:
    return cv_hue(cv_saturation(cv_contrast(cv_brightness(image))))


def cv_by_channel(function: Function) -> Function:
    return lambda image: cv2.merge([function(channel) for channel in cv2.split(image)])


def cv_noise(image: Any) -> Any:
    noise = cv2.randn(np.empty(image.shape, np.int16), (0, 0, 0), (25, 25, 25))
    return cv2.add(image, noise, dtype=cv2.CV_8U)


def cv_elastic(side: int) -> Function:
    grid = np.indices((side, side), np.float32)[::-1]

    def warp(image: Any) -> Any:
        fields = (cv2.randu(np.empty((side, side), np.float32), -25, 25) for _ in grid)
        maps = [
            cv2.GaussianBlur(field, (41, 41), 5) + axis
            for field, axis in zip(fields, grid, strict=True)
        ]
        return cv2.remap(image, *maps, cv2.INTER_LINEAR)

    return warp


def resizes(side: int) -> list[Case]:
    def to(size: int, cv_filter: int, pil_filter: int) -> tuple[Function, Function]:
        return (
            lambda image: cv2.resize(image, (size, size), interpolation=cv_filter),
            lambda image: image.resize((size, size), pil_filter),
        )

    small, large, edge = side * 5 // 8, side * 3 // 2, side // 8
    shrink, grow = (
        to(small, cv2.INTER_AREA, Image.BILINEAR),
        to(large, cv2.INTER_LINEAR, Image.BILINEAR),
    )
    return [
        Case("down", "Resize", {"size": small}, *shrink),
        Case("up", "Resize", {"size": large}, *grow),
        Case(
            "up, bicubic",
            "Resize",
            {"size": large, "interpolation": "bicubic"},
            *to(large, cv2.INTER_CUBIC, Image.BICUBIC),
        ),
        Case(
            "down, nearest",
            "Resize",
            {"size": small, "interpolation": "nearest"},
            *to(small, cv2.INTER_NEAREST, Image.NEAREST),
        ),
        Case("", "RandomResize", {"min_size": small, "max_size": small + 1}, *shrink),
        Case("", "RandomShortestSize", {"min_size": small}, *shrink),
        Case("", "ScaleJitter", {"target_size": (large, large), "scale_range": (1, 1)}, *grow),
        Case(
            "",
            "RandomResizedCrop",
            {"size": small, "scale": (0.5625, 0.5625), "ratio": (1, 1)},
            lambda image: shrink[0](image[edge:-edge, edge:-edge]),
            lambda image: image.resize(
                (small, small), Image.BILINEAR, (edge, edge, side - edge, side - edge)
            ),
        ),
    ]


def moves(side: int) -> list[Case]:
    edge = side // 16
    crop = (
        lambda image: image[edge:-edge, edge:-edge].copy(),
        lambda image: ImageOps.crop(image, edge),
    )
    pad = (
        lambda image: cv2.copyMakeBorder(image, *[edge] * 4, cv2.BORDER_CONSTANT),
        lambda image: ImageOps.expand(image, edge),
    )
    turns = [cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_COUNTERCLOCKWISE, None]

    def cv_turn(image: Any) -> Any:
        turns.append(turn := turns.pop(0))
        return image.copy() if turn is None else cv2.rotate(image, turn)

    return [
        Case("", "CenterCrop", {"size": side - 2 * edge}, *crop),
        Case("", "RandomCrop", {"size": side - 2 * edge}, *crop),
        Case("", "Pad", {"padding": edge}, *pad),
        Case(
            "reflect",
            "Pad",
            {"padding": edge, "padding_mode": "reflect"},
            lambda image: cv2.copyMakeBorder(image, *[edge] * 4, cv2.BORDER_REFLECT_101),
        ),
        Case("", "PadIfSmaller", {"size": side + 2 * edge}, *pad),
        Case(
            "", "RandomHorizontalFlip", {"p": 1}, lambda image: cv2.flip(image, 1), ImageOps.mirror
        ),
        Case("", "RandomVerticalFlip", {"p": 1}, lambda image: cv2.flip(image, 0), ImageOps.flip),
        Case("", "RandomRotate90", {}, cv_turn),
    ]


def warps(side: int) -> list[Case]:
    size, turn = (side, side), cv2.getRotationMatrix2D((side / 2, side / 2), 15, 1)
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    moved = np.array([[0.1, 0.15], [0.85, 0.1], [0.9, 0.85], [0.15, 0.9]], np.float32)
    tilt = cv2.getPerspectiveTransform(moved * side, corners * side)

    def turned(cv_filter: int, pil_filter: int) -> tuple[Function, Function]:
        return (
            lambda image: cv2.warpAffine(image, turn, size, flags=cv_filter),
            lambda image: image.rotate(15, pil_filter),
        )

    return [
        Case(
            "nearest",
            "RandomRotation",
            {"degrees": (15, 15)},
            *turned(cv2.INTER_NEAREST, Image.NEAREST),
        ),
        Case(
            "bilinear",
            "RandomAffine",
            {"degrees": (15, 15), "interpolation": "bilinear"},
            *turned(cv2.INTER_LINEAR, Image.BILINEAR),
        ),
        Case(
            "bicubic",
            "RandomAffine",
            {"degrees": (15, 15), "interpolation": "bicubic"},
            *turned(cv2.INTER_CUBIC, Image.BICUBIC),
        ),
        Case(
            "",
            "RandomPerspective",
            {"p": 1},
            lambda image: cv2.warpPerspective(
                image, tilt, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            ),
            lambda image: image.transform(
                size, Image.PERSPECTIVE, tilt.ravel()[:8].tolist(), Image.BILINEAR
            ),
        ),
        Case("", "ElasticTransform", {}, cv_elastic(side)),
    ]


def colours() -> list[Case]:
    def enhance(kind: Any) -> Function:
        return lambda image: kind(image).enhance(1.2)

    def blur(kernel: int, sigma: float) -> Case:
        return Case(
            f"{kernel} taps",
            "GaussianBlur",
            {"kernel_size": kernel, "sigma": sigma},
            lambda image: cv2.GaussianBlur(image, (kernel, kernel), sigma),
            lambda image: image.filter(ImageFilter.GaussianBlur(sigma)),
        )

    solarized = np.where(LEVELS < 128, LEVELS, 255 - LEVELS).astype(np.uint8)
    sharpen = 2 * np.pad(np.ones((1, 1), np.float32), 1) - SMOOTH
    scale = np.c_[np.diag(1 / 255 / np.array(STD)), -np.divide(MEAN, STD)]
    return [
        Case(
            "brightness",
            "ColorJitter",
            {"brightness": 0.4},
            cv_brightness,
            enhance(ImageEnhance.Brightness),
        ),
        Case(
            "contrast",
            "ColorJitter",
            {"contrast": 0.4},
            cv_contrast,
            enhance(ImageEnhance.Contrast),
        ),
        Case(
            "saturation",
            "ColorJitter",
            {"saturation": 0.4},
            cv_saturation,
            enhance(ImageEnhance.Color),
        ),
        Case("hue", "ColorJitter", {"hue": 0.1}, cv_hue),
        Case(
            "all four",
            "ColorJitter",
            {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.1},
            cv_jitter,
        ),
        Case("", "RandomPhotometricDistort", {"p": 1}, cv_jitter),
        Case("", "Grayscale", {}, cv_grey, lambda image: image.convert("L")),
        Case(
            "",
            "RandomGrayscale",
            {"p": 1},
            cv_grey3,
            lambda image: image.convert("L").convert("RGB"),
        ),
        Case("", "RandomInvert", {"p": 1}, cv2.bitwise_not, ImageOps.invert),
        Case(
            "",
            "RandomSolarize",
            {"threshold": 128, "p": 1},
            lambda image: cv2.LUT(image, solarized),
            ImageOps.solarize,
        ),
        Case(
            "",
            "RandomPosterize",
            {"bits": 4, "p": 1},
            lambda image: cv2.bitwise_and(image, (240,) * 3),
            lambda image: ImageOps.posterize(image, 4),
        ),
        Case(
            "",
            "RandomGamma",
            {"p": 1},
            lambda image: cv2.LUT(image, GAMMA),
            lambda image: image.point(GAMMA.tolist() * 3),
        ),
        Case(
            "",
            "RandomAutocontrast",
            {"p": 1},
            cv_by_channel(lambda plane: cv2.normalize(plane, None, 0, 255, cv2.NORM_MINMAX)),
            ImageOps.autocontrast,
        ),
        Case("", "RandomEqualize", {"p": 1}, cv_by_channel(cv2.equalizeHist), ImageOps.equalize),
        Case(
            "",
            "RandomAdjustSharpness",
            {"sharpness_factor": 2, "p": 1},
            lambda image: cv2.filter2D(image, -1, sharpen),
            enhance(ImageEnhance.Sharpness),
        ),
        blur(5, 1.0),
        blur(23, 2.0),
        Case("", "GaussianNoise", {}, cv_noise),
        Case(
            "",
            "Normalize",
            {"mean": MEAN, "std": STD},
            lambda image: cv2.transform(image.astype(np.float32), scale),
        ),
    ]


def microseconds(calls: dict[str, tuple[Function, Any]], seconds: float) -> dict[str, float]:
    """The best of several short turns each, so that the machine's drift hits all alike."""
    best = dict.fromkeys(calls, float("inf"))
    for turn in range(7):
        for library, (function, image) in calls.items():
            if turn > 1 and best[library] > 3 * min(best.values()):
                continue
            start, count = time.perf_counter(), 0
            while (
                (elapsed := time.perf_counter() - start) < seconds
                or (count % 4 and elapsed < 5 * seconds)
                or not count
            ):
                function(image)
                count += 1
            best[library] = min(best[library], elapsed / count * 1e6)
    return best


def run(case: Case, image: Image.Image, seconds: float) -> dict[str, float]:
    array = np.array(image)
    tensor = torch.from_numpy(array).permute(2, 0, 1).contiguous()
    calls = {"fastload": (getattr(T, case.name)(**case.options), tensor)}
    if case.opencv:
        calls["OpenCV"] = case.opencv, array
    if case.pillow:
        calls["Pillow"] = case.pillow, image
    warps_bicubic = case.label == "bicubic"  # which torchvision does for PIL images only
    if hasattr(v2, case.name) and not warps_bicubic:
        theirs = getattr(v2, case.name)(**case.options)
        prepare = (lambda x: x.float().div_(255)) if case.name == "Normalize" else (lambda x: x)
        calls["torchvision"] = (lambda x: theirs(prepare(x)).contiguous()), tensor
    return microseconds(calls, seconds)


def main(only: str, sides: list[int], seconds: float) -> None:
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    print(f"OpenCV {cv2.__version__}, Pillow {Image.__version__}, torch {torch.__version__}")
    libraries = ["fastload", "OpenCV", "Pillow", "torchvision"]
    for side in sides:
        image = shapes.scene("disc", (side, side), 0)[0]
        print(
            f"\n{f'{side} x {side}':34}" + "".join(f"{name:>12}" for name in [*libraries, "lead"])
        )
        for case in [*resizes(side), *moves(side), *warps(side), *colours()]:
            if only in case.name:
                times = run(case, image, seconds)
                cells = "".join(
                    f"{times[name]:12.1f}" if name in times else " " * 12 for name in libraries
                )
                ours = times.pop("fastload")
                print(
                    f"{case.name + ' ' + case.label:34}{cells}{min(times.values()) / ours:11.2f}x"
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="part of a transform's name")
    parser.add_argument("--sides", type=int, nargs="+", default=[224, 1024])
    parser.add_argument("--seconds", type=float, default=0.01, help="of one turn")
    main(**vars(parser.parse_args()))
