"""Writes shapes as glTF, OBJ and PLY, with none of assetkiln's own writers."""

from pathlib import Path

import numpy as np

from tests.support.gltf import Builder

FOLDER = Path(__file__).parents[2] / "sample_assets" / "models"


def linear(code):
    """The linear RGB of an sRGB colour such as "c8643c"."""
    return (np.frombuffer(bytes.fromhex(code), np.uint8) / 255) ** 2.2


class Model(Builder):
    def material(self, name, color="ffffff", roughness=0.9, albedo="", normal="", orm="", **more):
        pbr = {"baseColorFactor": [*linear(color).round(4), 1], "roughnessFactor": roughness}
        pbr["metallicFactor"] = 0
        if albedo:
            pbr["baseColorTexture"] = self._texture(albedo)
        if normal:
            more["normalTexture"] = self._texture(normal)
        if orm:
            pbr["metallicRoughnessTexture"] = more["occlusionTexture"] = self._texture(orm)
        return self.add("materials", name=name, pbrMetallicRoughness=pbr, **more)

    def part(self, shape, material, colors=None, **more):
        """A primitive. `colors` are linear, with or without alpha."""
        if "baseColorTexture" in self.json["materials"][material]["pbrMetallicRoughness"]:
            more["TEXCOORD_0"] = shape.uvs
        if colors is not None:
            rgba = np.ones((len(shape.positions), 4))
            rgba[:, : colors.shape[1]] = colors
            codes = np.rint(rgba.clip(0, 1) * 255).astype(np.uint8)
            more["COLOR_0"] = self.accessor(codes, normalized=True)
        index_type = np.uint16 if len(shape.positions) < 65536 else np.uint32
        indices = self.accessor(shape.triangles.astype(index_type).ravel())
        return self.primitive(
            shape.positions, indices, NORMAL=shape.normals, material=material, **more
        )

    def put(self, name, *parts, **node):
        mesh = self.add("meshes", name=name, primitives=list(parts))
        return self.node(name=name, mesh=mesh, **node)

    def clip(self, name, times, tracks):
        """One animation, from (node, path, values) tracks."""
        times = self.accessor(times)
        samplers = [{"input": times, "output": self.accessor(values)} for *_, values in tracks]
        channels = [
            {"sampler": index, "target": {"node": node, "path": path}}
            for index, (node, path, _) in enumerate(tracks)
        ]
        self.add("animations", name=name, samplers=samplers, channels=channels)

    def _texture(self, name):
        image = self.add("images", uri=f"../textures/{name}")
        return {"index": self.add("textures", source=image)}


def save_obj(name, parts):
    """`parts` maps a material's name to its colour and its shape. Normals are left to the build."""
    lines, materials, count = [f"mtllib {name}.mtl", f"o {name}"], [], 1
    for material, (color, shape) in parts.items():
        materials += [f"newmtl {material}", "Kd {:.3f} {:.3f} {:.3f}".format(*linear(color))]
        points, numbers = np.unique(shape.positions.round(4) + 0, axis=0, return_inverse=True)
        lines += ["v {:g} {:g} {:g}".format(*point) for point in points]
        lines.append(f"usemtl {material}")
        quads = shape.triangles.reshape(-1, 6)[:, [0, 1, 2, 5]]
        lines += ["f {} {} {} {}".format(*quad) for quad in numbers.ravel()[quads] + count]
        count += len(points)
    for suffix, text in (("obj", lines), ("mtl", materials)):
        (FOLDER / f"{name}.{suffix}").write_text("\n".join(text) + "\n", newline="\n")


def save_ply(name, shape, colors):
    vertices = np.zeros(len(colors), [("at", "<f4", 3), ("color", "u1", 3)])
    vertices["at"], vertices["color"] = shape.positions, np.rint(colors ** (1 / 2.2) * 255)
    faces = np.zeros(len(shape.triangles), [("size", "u1"), ("corners", "<u2", 3)])
    faces["size"], faces["corners"] = 3, shape.triangles
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(vertices)}",
        *(f"property float {axis}" for axis in "xyz"),
        *(f"property uchar {channel}" for channel in ("red", "green", "blue")),
        f"element face {len(faces)}",
        "property list uchar ushort vertex_indices",
        "end_header\n",
    ]
    content = "\n".join(header).encode() + vertices.tobytes() + faces.tobytes()
    (FOLDER / f"{name}.ply").write_bytes(content)
