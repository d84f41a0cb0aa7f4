"""Random skinned characters with clips, for a `Builder`."""

import numpy as np

from .gltf import Builder
from .playing import REST, compose, unit


def add_clip(model, tracks, **more):
    """A track is (target, times, values, interpolation), and a target (node, path) or a pointer."""
    samplers, channels, lines = [], [], {}
    for target, times, values, how in tracks:
        line = np.asarray(times, np.float32)
        if line.tobytes() not in lines:
            lines[line.tobytes()] = model.accessor(line)
        output = model.accessor(values)
        samplers.append({"input": lines[line.tobytes()], "output": output, "interpolation": how})
        if isinstance(target, str):
            aim = {"path": "pointer", "extensions": {"KHR_animation_pointer": {"pointer": target}}}
            model.json["extensionsUsed"] = ["KHR_animation_pointer"]
        else:
            aim = {"node": target[0], "path": target[1]}
        channels.append({"sampler": len(channels), "target": aim})
    return model.add("animations", samplers=samplers, channels=channels, **more)


def waves(rng, times, width, roughness=0.0):
    """Smooth curves between -1 and 1, with some noise on top."""
    speeds, phases = rng.uniform(0.5, 6, (2, 2, width))
    smooth = np.sin(times[:, None, None] * speeds + phases).mean(axis=1)
    return smooth + roughness * rng.normal(size=smooth.shape)


def skeleton(rng, joints, *, scale=1.0, branching=3, morphs=0):
    """Joints are nodes 0 and up. Each has a few vertices, which it shares with its parent."""
    model, worlds, parents = Builder(), [], []
    for joint in range(joints):
        own = {
            "translation": rng.normal(0, 0.2, 3).astype("f4").tolist(),
            "rotation": unit(rng.normal(size=(1, 4)))[0].astype("f4").tolist(),
            "scale": [scale] * 3 if joint == 0 else [1, 1, 1],
        }
        model.node(root=joint == 0, name=f"joint{joint}", **own)
        worlds.append(compose(*(np.array([own[path]], float) for path in REST))[0])
        parents.append(max(joint - int(rng.integers(1, branching + 1)), 0))
        if joint:
            model.json["nodes"][parents[-1]].setdefault("children", []).append(joint)
            worlds[-1] = worlds[parents[-1]] @ worlds[-1]
    worlds, owners = np.array(worlds), np.arange(joints).repeat(6)
    points = worlds[owners, :3, 3] + rng.normal(0, 0.08 * scale, (len(owners), 3))
    share, zeros = rng.uniform(0.5, 1, len(owners)), np.zeros((len(owners), 2))
    share[owners == 0] = 1
    primitive = model.primitive(
        points,
        targets=[{"POSITION": rng.normal(0, 0.05 * scale, points.shape)} for _ in range(morphs)],
        JOINTS_0=np.c_[owners, np.array(parents)[owners], zeros].astype(np.uint16),
        WEIGHTS_0=np.c_[share, 1 - share, zeros],
    )
    binds = model.accessor(np.linalg.inv(worlds).transpose(0, 2, 1).reshape(-1, 16))
    skin = model.add("skins", joints=list(range(joints)), inverseBindMatrices=binds)
    model.place(primitive, skin=skin, name="body")
    return model


def motion(rng, model, node, path, times, how="LINEAR", *, size=1.0, roughness=0.0):
    """A track about the node's rest pose."""
    if path == "weights":
        rest = np.full(len(model.json["meshes"][0]["primitives"][0]["targets"]), 0.5)
    else:
        rest = np.array(model.json["nodes"][node][path])
    reach = size * {"translation": 0.1, "rotation": 0.6, "scale": 0.2 * rest, "weights": 0.5}[path]
    values = rest + reach * waves(rng, times, len(rest), roughness)
    if path == "rotation":
        values = unit(values) * (rng.choice([-1, 1], (len(times), 1)) if how == "LINEAR" else 1)
    if how == "CUBICSPLINE":
        values = np.stack([reach * rng.normal(size=values.shape), values, values * 0], axis=1)
    values = values.reshape(-1, 1 if path == "weights" else len(rest))
    return (node, path), times, values, how
