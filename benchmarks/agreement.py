"""Whether a pretrained classifier sees the same in fastload's pixels as in torchvision's."""

import argparse

import timm
import torch
from harness import DATA, pipeline
from PIL import Image, ImageOps
from torchvision.transforms import v2

import fastload as fl
from fastload.sources.listing import all_images


@torch.inference_mode()
def main(folder: str) -> None:
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    source, reference = fl.Files(all_images(folder), with_paths=True), pipeline(v2, "eval")
    agreed = 0
    for images, paths in fl.Loader(source, 25, transform=pipeline(fl.transforms, "eval")):
        upright = (ImageOps.exif_transpose(Image.open(path)).convert("RGB") for path in paths)
        theirs = torch.stack([reference(image) for image in upright])
        agreed += int((model(images).argmax(1) == model(theirs).argmax(1)).sum())
    print(f"The top-1 class is the same for {agreed} of {len(source)} photos.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default=str(DATA / "photos"))
    main(parser.parse_args().folder)
