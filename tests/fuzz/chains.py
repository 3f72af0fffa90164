"""Random transform chains, with parameters at and near their extremes."""

from fastload import transforms as T


def random_chain(rng):
    def one(*values):
        return rng.choice(values)

    def size():
        return one(1, 2, 33, 200), one(1, 3, 64)

    def smooth():
        return one("nearest", "bilinear", "bicubic")

    makers = [
        lambda: T.Resize(size(), smooth()),
        lambda: T.Resize(one(1, 9), smooth(), max_size=300),
        lambda: T.RandomResizedCrop(size(), one((1e-6, 1e-5), (0.1, 9)), (1e-3, 1e3), smooth()),
        lambda: T.CenterCrop(size()),
        lambda: T.RandomCrop(size(), one(None, 5), one(True, False)),
        lambda: T.Pad(
            one(0, 1, 40, -1, (0, 70)), 0, one("constant", "edge", "reflect", "symmetric")
        ),
        lambda: T.RandomHorizontalFlip(),
        lambda: T.RandomVerticalFlip(),
        lambda: T.RandomRotate90(),
        lambda: T.RandomAffine(
            one(0, 180), (1, 1), one((1e-6, 1e-5), (1, 2), (1e5, 1e6)), one(None, 89.9), smooth()
        ),
        lambda: T.RandomRotation(one(0.001, 1e9), smooth(), center=one(None, (1e9, -1e9))),
        lambda: T.RandomPerspective(one(0, 0.5, 1), 1, smooth()),
        lambda: T.ElasticTransform(one(0.0, 50.0, 1e9), one(0.1, 5.0)),
        lambda: T.ScaleJitter(size(), (0.01, 2)),
        lambda: T.RandomZoomOut(side_range=(1, 1.5)),
        lambda: T.ColorJitter(one(0, 1e9), one(0, 50), one(0, 50), one(0, 0.5)),
        lambda: T.RandomPhotometricDistort(),
        lambda: T.RandomGrayscale(0.5),
        lambda: T.Grayscale(),
        lambda: T.GaussianBlur(one(1, 3, 101), one(1e-6, 2, 1e6)),
        lambda: T.RandomAdjustSharpness(one(0, 1e9), 1),
        lambda: T.GaussianNoise(sigma=one(0, 1e5)),
        lambda: T.RandomErasing(1, one((0, 1e-9), (0.1, 1)), value=one(0, "random")),
        lambda: T.RandomPosterize(one(0, 8), 1),
        lambda: T.RandomSolarize(one(0, 255), 1),
        lambda: T.RandomAutocontrast(1),
        lambda: T.RandomEqualize(1),
        lambda: T.RandAugment(3, one(0, 30)),
        lambda: T.TrivialAugmentWide(),
        lambda: T.ToDtype(one("float16", "float32", "uint8"), True),
        lambda: T.Normalize(0.5, one(1e-30, 0.2)),
    ]
    steps = [rng.choice(makers)() for _ in range(rng.randint(1, 5))]
    return T.Compose([one(step, step, T.RandomApply([step])) for step in steps])
