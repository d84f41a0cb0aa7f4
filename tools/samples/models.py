"""Models the potter's yard. Run as `python -m tools.samples.models`.

The files share one world, so loading them all gives the scene. Each shows a feature:

    ground.glb    over 65,535 vertices, as one strip    banner.glb   a skin, animated
    kiln.gltf     tiling UVs, blended smoke, a light    wheel.glb    a morph target, animated
    pots.glb      GPU instancing                        bench.obj    quads and an MTL
    tree.glb      cut-out leaves                        logs.ply     vertex colours
"""

import numpy as np

from tools.samples import models_shapes as shapes
from tools.samples.models_files import FOLDER, Model, linear, save_obj, save_ply
from tools.samples.models_shapes import box, cylinder, faceted, joined, lathe, sheet, smoothed, tube
from tools.samples.textures import mix, noise, ramp

RADIUS = 5.5
BRICK_TILE = 0.9
KILN = (-1.0, 0.0, -1.2)
BENCH, SHELVES = (2.3, 0.0, 1.0), (0.3, 0.85)
INSTANCING = "EXT_mesh_gpu_instancing"

# (radius, height): up the outside, over the lip and down the inside, for a pot one unit tall.
POTS = {
    "jar": [(0, 0), (0.24, 0), (0.26, 0.04), (0.48, 0.45), (0.42, 0.74), (0.17, 0.85), (0.27, 1.02),
            (0.2, 1.02), (0.12, 0.85), (0.3, 0.6), (0, 0.5)],
    "bottle": [(0, 0), (0.17, 0), (0.2, 0.03), (0.36, 0.28), (0.24, 0.55), (0.06, 0.68),
               (0.07, 0.9), (0.14, 1.02), (0.07, 1.01), (0.04, 0.85), (0, 0.8)],
    "bowl": [(0, 0), (0.22, 0), (0.2, 0.06), (0.46, 0.2), (0.54, 0.46), (0.48, 0.47), (0.42, 0.24),
             (0.2, 0.12), (0, 0.11)],
}  # fmt: skip


def ground(rng, side=257):
    """A round island, level in the middle, whose rim curls down."""
    u, v = np.meshgrid(np.linspace(-1, 1, side), np.linspace(1, -1, side))
    x, z = u * np.sqrt(1 - 0.495 * v * v), v * np.sqrt(1 - 0.495 * u * u)
    out = np.hypot(x, z)
    swell, patches, grain = (noise(rng, size, (side, side)) for size in (90, 30, 5))
    grass = ramp(0.6, 0.74, out + 0.05 * patches + 0.02 * grain)
    rim = ramp(0.93, 1.03, out)
    y = grass * (0.03 + 0.025 * swell + 0.005 * grain) + 0.003 * patches - 0.8 * rim**2
    shape = sheet(np.dstack([x * RADIUS, y, z * RADIUS]))
    green = mix(linear("86d05a"), linear("c0e06e"), ramp(-1.5, 1.5, patches + 0.5 * grain))
    colors = mix(mix(np.ones(3), green, grass), linear("a08c78"), ramp(0.3, 0.6, rim))

    shape = shape._replace(uvs=shape.positions[:, ::2] / 2.5)
    model = Model()
    earth = model.material("earth", albedo="ground_albedo.jpg", normal="ground_normal.jpg")
    model.put("ground", model.part(shape, earth, colors.reshape(-1, 3)))
    model.save(FOLDER / "ground.glb")


def kiln():
    """A bottle kiln with its fire lit, and the wall behind it."""
    model = Model()
    maps = {name: f"brick_{name}.png" for name in ("albedo", "normal", "orm")}
    brick, iron = (
        model.material("brick", roughness=1, **maps),
        model.material("iron", "38343a", 0.5),
    )
    stone = model.material("stone", "b9b0a0")
    fire = model.material("fire", "301008", emissiveFactor=[1, 0.32, 0.04])
    outline = smoothed(
        [(1.4, -0.1), (1.5, 1.2), (1.35, 2.1), (0.55, 3), (0.42, 3.6), (0.4, 4.2)], 3
    )
    body = lathe(outline, 64, BRICK_TILE)
    crown = [(0.4, 4.1), (0.5, 4.15), (0.5, 4.33), (0.3, 4.33), (0.3, 3.9), (0, 3.9)]
    soot = 1 - 0.6 * ramp(2.6, 4.4, body.positions[:, 1:2]).repeat(3, axis=1)
    hoops = []
    for height in (1.62, 2.15, 2.75, 3.5):
        ends = [height - 0.04, height + 0.04]
        low, high = zip(np.interp(ends, outline[:, 1], outline[:, 0]) + 0.02, ends, strict=True)
        hoops.append(faceted([(0.3, ends[0]), low, high, (0.3, ends[1])], sides=48))

    arch = [(0.62, 0), (0.62, 0.75), (0.4, 0.75), (0.4, 0)]
    porch = [faceted(arch, sides=12, tile=BRICK_TILE, arc=(90, 270)).turned("x", 90)]
    porch = [porch[0].moved(0, 0.75, 1.1)]
    porch += [box(0.22, 0.85, 0.75, BRICK_TILE).moved(x, -0.1, 1.475) for x in (-0.51, 0.51)]
    mouth = [box(0.8, 0.75, 0.02), lathe([(0.41, 0), (0, 0)], 12).turned("x", 90).moved(0, 0.75, 0)]
    model.put(
        "kiln",
        model.part(body, brick, soot),
        model.part(joined(porch), brick),
        model.part(joined([*hoops, faceted(crown)]), iron),
        model.part(joined(mouth).moved(0, 0, 1.56), fire),
        model.part(box(1.5, 0.12, 1).moved(0, -0.06, 1.8), stone),
        translation=KILN,
    )
    wall = faceted(
        [(4.5, -0.2), (4.5, 1), (4.25, 1), (4.25, -0.2)], tile=BRICK_TILE, arc=(165, 275)
    )
    cap = faceted([(4.2, 1), (4.55, 1), (4.55, 1.08), (4.2, 1.08), (4.2, 1)], arc=(165, 275))
    pier, top = box(0.45, 1.5, 0.45, BRICK_TILE).moved(0, -0.2, 4.38), box(0.56, 0.1, 0.56)
    piers, tops = (
        [s.turned("y", a) for a in (165, 220, 275)] for s in (pier, top.moved(0, 1.3, 4.38))
    )
    bricks, stones = joined([wall, *piers]), joined([cap, *tops])
    model.put("wall", model.part(bricks, brick), model.part(stones, stone))
    _smoke(model)

    model.use("KHR_lights_punctual")
    glow = {"type": "point", "color": [1, 0.45, 0.15], "intensity": 20}
    model.json["extensions"] = {"KHR_lights_punctual": {"lights": [glow]}}
    light = {"KHR_lights_punctual": {"light": 0}}
    model.node(name="glow", translation=np.add(KILN, (0, 0.5, 1.9)).tolist(), extensions=light)
    model.save(FOLDER / "kiln.gltf")


def _smoke(model):
    angles = np.linspace(0, np.pi, 11)
    puffs, colors = [], []
    for rise in np.linspace(0, 1, 7):
        ball = lathe(np.c_[np.sin(angles), -np.cos(angles)] * (0.2 + 0.3 * rise), 16)
        puffs.append(ball.moved(1.5 * rise**2, 4.45 + 1.3 * rise, 0.15 * np.sin(9 * rise)))
        colors.append(np.tile([0.9, 0.9, 0.92, 0.7 - 0.55 * rise], (len(ball.positions), 1)))
    smoke = model.material("smoke", alphaMode="BLEND")
    model.put("smoke", model.part(joined(puffs), smoke, np.vstack(colors)), translation=KILN)


def pots(rng):
    """Rows on the bench, and a few big ones on the ground. Each is (x, y, z, height)."""
    x, _, z = BENCH
    low, high = SHELVES
    places = {
        "jar": [(x + at, high, z - 0.1, 0.36) for at in (-0.75, 0.05, 0.75)]
        + [(0.75, 0, -0.2, 0.95), (1.4, 0, -0.75, 0.7), (0.95, 0, 0.55, 0.5), (-2.75, 0, 0.5, 0.8)],
        "bottle": [(x + at, high, z + 0.1, 0.45) for at in (-0.36, 0.42)]
        + [(-2.2, 0, 0.85, 0.7), (-2.8, 0, 1.2, 0.5), (3.1, 0, 1.9, 0.75)],
        "bowl": [(x + at, low, z + 0.08, 0.36) for at in (-0.6, -0.2, 0.2, 0.6)]
        + [(0.4 + 0.42 * (at % 3), 0, 2.7 + 0.42 * (at // 3), 0.32) for at in range(6)],
    }
    glazes = {"jar": "e8d9b5", "bottle": "1f7f8c", "bowl": "2c4f9e"}
    model = Model()
    model.use(INSTANCING)
    glazed = model.material("glazed", roughness=0.3)
    for name, profile in POTS.items():
        shape = lathe(smoothed(profile))
        across, up, _ = shape.positions.T
        dipped = ramp(0.44, 0.5, up / up.max() + 0.03 * np.sin(25 * across))
        colors = mix(linear("c06a3e"), linear(glazes[name]), dipped)
        rows = np.array(places[name])
        attributes = {
            "TRANSLATION": model.accessor(rows[:, :3]),
            "ROTATION": model.accessor(_turns(1, rng.uniform(0, 6, len(rows)))),
            "SCALE": model.accessor(rows[:, 3:].repeat(3, axis=1)),
        }
        extensions = {INSTANCING: {"attributes": attributes}}
        model.put(name, model.part(shape, glazed, colors), extensions=extensions)
    model.save(FOLDER / "pots.glb")


def _turns(axis, radians):
    """Quaternions about one axis."""
    quaternions = np.zeros((len(radians), 4))
    quaternions[:, axis], quaternions[:, 3] = np.sin(radians / 2), np.cos(radians / 2)
    return quaternions


def tree(rng, boughs=9, leaves=220):
    trunk = smoothed([(0, -0.2, 0), (0.1, 0.8, 0), (-0.12, 1.7, 0.05), (0, 3.2, 0)])
    wood, tips = [tube(trunk, np.geomspace(0.22, 0.05, len(trunk)), 10)], [trunk[-1] + (0, 0.3, 0)]
    for bough in range(boughs):
        start, rise = trunk[5 + bough % 3], bough / boughs
        out = np.array([np.cos(2.4 * bough), 0, np.sin(2.4 * bough)]) * (1.25 - 0.6 * rise)
        tips.append(out + np.array([0, 2.3 + 1.2 * rise, 0]))
        path = smoothed([start, start + 0.6 * out + (0, 0.25, 0), tips[-1]])
        wood.append(tube(path, np.geomspace(0.07, 0.015, len(path)), 6))

    count = len(tips) * leaves
    outward = shapes.unit(rng.normal(size=(count, 3)))
    stems = np.repeat(tips, leaves, axis=0) + outward * rng.uniform(0.2, 0.6, (count, 1)) * (
        1,
        0.7,
        1,
    )
    normals = shapes.unit(outward + rng.normal((0, 0.9, 0), 0.3, (count, 3)))
    across = shapes.unit(np.cross(normals, rng.normal(size=(count, 3))))
    uvs = np.array([(0, 1), (1, 1), (1, 0), (0, 0)])
    blade = across[:, None] * (uvs[:, :1] - 0.5) + np.cross(normals, across)[:, None] * (
        1 - uvs[:, 1:]
    )
    foliage = shapes.Shape(
        (stems[:, None] + 0.3 * blade).reshape(-1, 3),
        normals.repeat(4, axis=0),
        np.tile(uvs, (count, 1)).astype(float),
        (4 * np.arange(count)[:, None] + (0, 1, 2, 0, 2, 3)).reshape(-1, 3),
    )
    model = Model()
    bark = model.material("bark", "6b5340")
    leaf = model.material("leaf", albedo="leaf_albedo.png", alphaMode="MASK", doubleSided=True)
    parts = model.part(joined(wood), bark), model.part(foliage, leaf)
    model.put("tree", *parts, translation=(2.9, 0, -2.3))
    model.save(FOLDER / "tree.glb")


def banner(bones=6, length=1.4):
    """A swallow-tailed flag on a chain of bones, with a wave that runs along it."""
    along, up = np.meshgrid(np.linspace(0, 1, 31), np.linspace(-1, 1, 17))
    x = length * along * (0.75 + 0.25 * np.abs(up))
    cloth = sheet(np.dstack([x, 0.36 * up * (1 - 0.3 * along), 0 * x]))
    colors = mix(linear("f2e6c8"), linear("1f6f8c"), ramp(0.26, 0.36, np.abs(up))).reshape(-1, 3)
    spacing = length / (bones - 1)
    share, bone = np.modf((x.ravel() / spacing).clip(0, bones - 1.001))
    joints = np.c_[bone, (bone + 1) * (share > 0), 0 * bone, 0 * bone].astype(np.uint8)
    weights = np.c_[1 - share, share, 0 * share, 0 * share]

    model, times = Model(), np.linspace(0, 2, 25)
    waves = [_turns(1, 0.45 * np.sin(np.pi * times - 1.3 * bone)) for bone in range(bones)]
    for bone, wave in enumerate(waves):
        place = (spacing, 0, 0) if bone else (-3.3, 2.75, 2)
        chain = {"children": [bone + 1]} if bone + 1 < bones else {}
        rotation = wave[0].tolist()
        model.node(not bone, name=f"bone{bone}", translation=place, rotation=rotation, **chain)
    binds = np.tile(np.eye(4).ravel(), (bones, 1))
    binds[:, 12] = -spacing * np.arange(bones)
    skin = model.add("skins", joints=[*range(bones)], inverseBindMatrices=model.accessor(binds))
    linen = model.material("linen", doubleSided=True)
    model.put(
        "flag", model.part(cloth, linen, colors, JOINTS_0=joints, WEIGHTS_0=weights), skin=skin
    )
    pole = faceted([(0.05, -0.2), (0.03, 3.2), (0.07, 3.26), (0, 3.42)], sides=10)
    model.put("pole", model.part(pole, model.material("ash", "8a6c4a")), translation=(-3.3, 0, 2))
    model.clip("wind", times, [(bone, "rotation", wave) for bone, wave in enumerate(waves)])
    model.save(FOLDER / "banner.glb")


def wheel():
    """A kick wheel, on which a lump of clay rises into a jar."""
    model = Model()
    oak, clay = model.material("oak", "94704a"), model.material("wet clay", "b5714e", 0.4)
    jar = lathe(smoothed(POTS["jar"][1:]) * 0.42)
    angles = np.linspace(0, np.pi / 2, len(smoothed(POTS["jar"][1:])))
    lump = lathe(np.c_[np.cos(angles), np.sin(angles)] * 0.17)
    thrown = {"POSITION": jar.positions - lump.positions, "NORMAL": jar.normals - lump.normals}
    part = model.part(lump, clay, targets=[thrown])
    piece = model.put("clay", part, root=False, translation=(0, 0.7, 0))
    model.json["meshes"][0] |= {"weights": [0.9], "extras": {"targetNames": ["thrown"]}}
    turning = [
        cylinder(0.45, 0.04, 0.16, 32),
        cylinder(0.04, 0, 0.65),
        cylinder(0.26, 0.65, 0.7, 32),
    ]
    place = {"translation": (-0.9, 0, 2.7), "children": [piece]}
    spindle = model.put("wheel", model.part(joined(turning), oak), **place)
    legs = [box(0.05, 0.45, 0.05).moved(0, 0, 0.13).turned("y", angle) for angle in (0, 120, 240)]
    stool = joined([*legs, cylinder(0.21, 0.45, 0.5)])
    model.put("stool", model.part(stool, oak), translation=(-1.65, 0, 2.55))
    times = np.linspace(0, 6, 25)
    rising = ramp(0.5, 5, times)
    tracks = [(spindle, "rotation", _turns(1, 2 * np.pi * times)), (piece, "weights", rising)]
    model.clip("throw", times, tracks)
    model.save(FOLDER / "wheel.glb")


def bench():
    planks = [box(2, 0.04, 0.19).moved(0, y - 0.04, z) for y in SHELVES for z in (-0.2, 0, 0.2)]
    frame = [box(0.08, 0.86, 0.08).moved(x, -0.05, z) for x in (-0.9, 0.9) for z in (-0.24, 0.24)]
    frame += [box(0.06, 0.06, 0.5).moved(x, y - 0.1, 0) for x in (-0.9, 0.9) for y in SHELVES]
    parts = {"planks": ("b89464", planks), "frame": ("7a5a3c", frame)}
    save_obj("bench", {name: (c, joined(s).moved(*BENCH)) for name, (c, s) in parts.items()})


def logs(rng):
    parts, colors = [], []
    for row, place in np.argwhere(np.tri(5)[:0:-1]):
        radius, half = rng.uniform(0.095, 0.11), rng.uniform(0.36, 0.44)
        profile = [(0, -half), (radius, -half), (radius, half), (0, half)]
        for at, color in enumerate(("e0bd88", "5e4633", "e0bd88")):
            part = lathe(profile[at : at + 2], 12).turned("x", 90)
            parts.append(part.moved(-3.65 + 0.21 * (place + row / 2), 0.1 + 0.18 * row, -0.7))
            colors.append(np.tile(linear(color) * rng.uniform(0.7, 1), (len(part.positions), 1)))
    save_ply("logs", joined(parts), np.vstack(colors))


def main():
    FOLDER.mkdir(exist_ok=True)
    for seed, make in enumerate((ground, pots, tree, logs)):
        make(np.random.default_rng(seed))
    for make in (kiln, banner, wheel, bench):
        make()


if __name__ == "__main__":
    main()
