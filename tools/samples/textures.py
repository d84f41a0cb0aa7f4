"""Paints the yard's textures. Run as `python -m tools.samples.textures`.

Noise is shaped in the frequency domain, so every surface tiles. Normals follow glTF: green is up.
"""

from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image

FOLDER = Path(__file__).parents[2] / "sample_assets" / "textures"
SIZE = 512


def noise(rng, feature, shape=(SIZE, SIZE), falloff=1.5):
    """Tiling noise of unit deviation, whose largest features span about `feature` texels."""
    frequency = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    spectrum = np.fft.rfft2(rng.normal(size=shape)) / (1 + (frequency * feature) ** 2) ** falloff
    field = np.fft.irfft2(spectrum, shape)
    return (field - field.mean()) / field.std()


def ramp(low, high, value):
    t = np.clip((value - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


def mix(first, second, share):
    return np.asarray(first) + (np.asarray(second) - first) * share[..., None]


def normals(height):
    right = (np.roll(height, -1, 1) - np.roll(height, 1, 1)) / 2
    down = (np.roll(height, -1, 0) - np.roll(height, 1, 0)) / 2
    vectors = np.dstack([-right, down, np.ones_like(height)])
    return vectors / np.linalg.norm(vectors, axis=2, keepdims=True) * 127.5 + 127.5


def save(name, texels, **options):
    image = Image.fromarray(np.clip(np.rint(texels), 0, 255).astype(np.uint8))
    image.save(FOLDER / name, optimize=True, **options)


def bricks(rng, across=4, courses=12):
    y, x = np.mgrid[:SIZE, :SIZE] + 0.5
    course, v = np.divmod(y * courses / SIZE, 1)
    column, u = np.divmod(x * across / SIZE + course % 2 / 2, 1)
    brick = (course * across + column % across).astype(int)
    inset = np.minimum(np.minimum(u, 1 - u) / across, np.minimum(v, 1 - v) / courses) * SIZE
    inset += 0.6 * noise(rng, 24, falloff=1)
    face = ramp(2.2, 4.2, inset)
    firing, lift = rng.random((2, across * courses))[:, brick]
    grain, pits = noise(rng, 10, falloff=0.8), ramp(2.0, 3.0, noise(rng, 8))

    clay = mix((192, 112, 72), (134, 64, 48), np.clip(firing + 0.14 * noise(rng, 70), 0, 1))
    clay = mix(clay, (78, 56, 52), 0.4 * ramp(0.5, 2.4, noise(rng, 160, falloff=1)))
    shade = 1 + 0.035 * grain - 0.25 * pits
    save("brick_albedo.png", mix((190, 180, 162), clay, face) * shade[..., None])

    height = ramp(1.5, 6.5, inset) * (2.5 + lift) + 0.12 * grain - 0.8 * pits
    save("brick_normal.png", normals(height))
    occlusion = 0.55 + 0.45 * ramp(1, 7, inset) - 0.2 * pits
    roughness = 0.95 - face * (0.1 + 0.18 * firing) + 0.015 * grain
    save("brick_orm.png", np.dstack([occlusion, roughness, np.zeros_like(face)]) * 255)


def ground(rng):
    grain = noise(rng, 8, falloff=0.7)
    stones = ramp(1.9, 2.4, noise(rng, 16, falloff=3))
    moss = ramp(0.6, 1.7, noise(rng, 150, falloff=0.9) + 0.25 * grain)
    earth = mix((158, 130, 96), (122, 96, 70), ramp(-2, 2, noise(rng, 120, falloff=0.9)))
    color = mix(mix(earth, (98, 112, 58), 0.75 * moss), (170, 162, 148), stones)
    save("ground_albedo.jpg", color * (1 + 0.045 * grain)[..., None], quality=90)
    height = 1.8 * stones + 0.15 * grain + 0.8 * noise(rng, 60)
    save("ground_normal.jpg", normals(height), quality=92, subsampling=0)


def leaf(rng, size=256):
    """One leaf, tip up, on clear black as painting programs export it."""
    y, x = (np.mgrid[:size, :size] + 0.5) / size
    along = np.clip((0.88 - y) / 0.85, 0, 1)
    aside = np.abs(x - 0.5 - 0.02 * np.sin(y * 5))
    rib = (along - 0.9 * aside) * 8
    outline = 0.3 * np.sin(np.pi * along**0.75) * (1 - 0.07 * (rib * 3 % 1))
    blade = ramp(0, 1.5, (outline - aside) * size)
    stem = ramp(-0.75, 0.75, (0.011 * y - aside) * size) * (y > 0.1) * (y < 0.98)
    veins = np.maximum(stem, 0.55 * ramp(0.42, 0.5, np.abs(rib % 1 - 0.5)))
    green = mix((52, 104, 40), (112, 152, 56), ramp(-2, 3, noise(rng, 60, y.shape) + aside * 6))
    alpha = np.rint(np.maximum(blade, stem) * 255)
    color = mix(green, (176, 192, 104), veins) * (alpha > 0)[..., None]
    save("leaf_albedo.png", np.dstack([color, alpha]))


def sky(rng, shape=(128, 256)):
    """A latitude-longitude panorama of late afternoon."""
    y, x = np.indices(shape) + 0.5
    latitude, longitude = (0.5 - y / shape[0]) * np.pi, (x / shape[1] - 0.62) * 2 * np.pi
    up, elevation = np.sin(latitude), 0.42
    facing = up * np.sin(elevation) + np.cos(latitude) * np.cos(elevation) * np.cos(longitude)
    angle = np.arccos(np.clip(facing, -1, 1))
    light = mix((1.0, 0.82, 0.62), (0.12, 0.28, 0.72), np.clip(up, 0, 1) ** 0.45)
    clouds = ramp(0.3, 1.8, noise(rng, 40, (shape[0] * 3, shape[1]), 1.1)[::3])
    light = mix(light, (1.15, 1.02, 0.92), clouds * ramp(0, 0.2, up) * ramp(1, 0.7, up))
    sun = 1.5 * np.exp(-angle * 6) + 400 * ramp(0.045, 0.02, angle)
    light += sun[..., None] * (1.0, 0.8, 0.55)
    light = mix(light, (0.2, 0.15, 0.1), ramp(0.01, -0.06, up))
    (FOLDER / "sky.hdr").write_bytes(imagecodecs.rgbe_encode(light.astype(np.float32)))


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    for seed, paint in enumerate([bricks, ground, leaf, sky]):
        paint(np.random.default_rng(seed))
