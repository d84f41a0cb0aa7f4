"""Makes a scene in glTF's conventions from a format that has few of its own.

Units and axes are baked into the vertices, as engines expect of a prop.
"""

import posixpath
from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from assetkiln.errors import AssetError
from assetkiln.mesh.arrays.blocks import map_blocks
from assetkiln.mesh.importers import shapes
from assetkiln.mesh.importers.colors import SRGB_GAIN, set_aside_masks
from assetkiln.mesh.importers.far import far_middle
from assetkiln.mesh.importers.shapes import Shape, Stream
from assetkiln.mesh.measure.tally import tally
from assetkiln.mesh.scene import Accessor, Array, Floats, Json, Primitive, Scene
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context
from assetkiln.srgb import fractions_to_linear
from assetkiln.units import first_few

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}
_FURTHEST = 1e30  # leaves room below the largest float for sums and differences


class Builder:
    """Set the `positions`, turn shapes into `primitives`, `add` those to nodes, and `finish`."""

    def __init__(self, context: Context, settings: MeshSettings) -> None:
        self.context = context
        self.settings = settings
        self.name = posixpath.splitext(posixpath.basename(context.source))[0]
        self.scene = Scene({"asset": {"version": "2.0"}, "scene": 0})
        # A format that states these replaces them.
        self.unit, self.up = METRES[settings.source_unit], settings.source_up
        self.roots: list[int] = []
        self._positions: Floats = np.empty((0, 3), np.float32)
        self.origin = np.zeros(3)  # that the latest positions are measured from
        self._used = np.empty(0, bool)  # by position
        self._left_out = 0
        self._warned: set[str] = set()
        self._as_read: dict[Primitive, Primitive] = {}  # without the normals that we generated

    def warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.context.warn(message)

    def set_positions(self, positions: Array) -> None:
        """Take the file's positions, in its own units and precision."""
        scale = self.unit
        if not len(positions):
            raise AssetError("The file holds no vertices. Export the model again, or exclude it.")
        reach = max(-float(positions.min()), float(positions.max()))
        if not reach < _FURTHEST:
            raise AssetError("A position is NaN, infinite or absurdly large. Repair the mesh.")
        middle = far_middle(positions, scale, self.settings.position_tolerance)
        # In whole metres, so that tiles share a grid.
        origin = np.zeros(3) if middle is None else np.round(middle * scale)
        if scale != 1 or origin.any():
            positions = positions * np.float64(scale) - origin
        self._positions = self._upright(positions.astype(np.float32, copy=False))
        self.origin = self._upright(origin[None])[0]
        self._left_out += int(np.count_nonzero(~self._used))
        self._used = np.zeros(len(positions), bool)

    def _upright(self, vectors: Array) -> Array:
        if self.up == "y":
            return np.ascontiguousarray(vectors)
        return np.stack([vectors[:, 0], vectors[:, 2], 0 - vectors[:, 1]], axis=1)

    def normals(self, values: Array) -> Floats:
        """One that is not a number becomes zero, which stands for none."""
        values = values.astype(np.float32, copy=False)
        if not np.isfinite(values).all():
            values = np.where(np.isfinite(values).all(axis=1, keepdims=True), values, 0)
        return self._upright(values)

    def uvs(self, values: Array) -> Floats:
        """From UVs with V up."""
        values = values.astype(np.float32)
        if not (finite := np.isfinite(values)).all():
            self.warn("Some UVs are not numbers, and were set to 0. Unwrap the mesh again.")
            values[~finite] = 0
        values[:, 1] = 1 - values[:, 1]
        return values

    def colors(self, values: Array, white: float | None = None) -> Floats:
        """From RGB or RGBA, with NaN for white. Untyped numbers run to either 1 or 255."""
        white = white or (255 if (values > 2).any() else 1)
        values = np.fmin(values / np.float32(white), 1, dtype=np.float32).clip(0, 1)
        if values.shape[1] == 4 and ((alpha := values[:, 3]).min() == 1 or alpha.max() == 0):
            values = values[:, :3]  # scanners that have no alpha write either
        if self.settings.source_colors == "srgb":
            self.scene.color_gain = SRGB_GAIN
            values[:, :3] = fractions_to_linear(values[:, :3])
        return np.ascontiguousarray(values)

    def polygons(self, shape: Shape) -> dict[int, Primitive]:
        """The triangles of each part."""
        self._account(shape)
        if short := np.count_nonzero(shape.sizes < 3):
            self.warn(
                f"Faces with fewer than three corners were left out: {short:,}. "
                "Delete them in the source."
            )
        shape = shapes.as_triangles(self._positions, shape)
        if not len(shape.sizes):
            return {}
        lacking = shapes.lacking_normals(shape)
        if not lacking.all():
            return self._with_normals(shape, lacking)
        shape.streams.pop("NORMAL", None)
        bare = shapes.primitives(self._positions, shape)
        if self.settings.normals == "never":
            return bare
        lit = self._with_normals(shape, lacking)
        for part, primitive in lit.items():
            primitive.attributes["NORMAL"].generated = True
            self._as_read[primitive] = bare[part]
        return lit

    def _with_normals(self, triangles: Shape, lacking: Array) -> dict[int, Primitive]:
        if lacking.any():
            normals = shapes.fill_normals(
                self._positions, triangles, lacking, self.settings.crease_angle
            )
            triangles.streams["NORMAL"] = normals
        return shapes.primitives(self._positions, triangles)

    def lines(self, polylines: Shape) -> dict[int, Primitive]:
        return self._unlit(shapes.as_segments(polylines))

    def points(self, lists: Shape) -> dict[int, Primitive]:
        return self._unlit(shapes.as_points(lists))

    def cloud(self, streams: dict[str, Stream]) -> dict[int, Primitive]:
        """Every position as a point."""
        count = len(self._positions)
        return self._unlit(
            Shape(np.arange(count, dtype=np.int32), shapes.uniform(count, 1), streams)
        )

    def scan(self, positions: Array, streams: dict[str, Stream]) -> dict[int, Primitive]:
        """A scanner's cloud, which has NaN where it saw nothing."""
        if not np.isfinite(positions).all():
            seen = np.isfinite(positions).all(axis=1)
            self.warn(
                f"Points whose position is not a number were left out: {(~seen).sum():,}. "
                "Delete them in the source."
            )
            positions = positions[seen]
            streams = {name: Stream(stream.values[seen]) for name, stream in streams.items()}
        self.set_positions(positions)
        return self.cloud(streams)

    def _unlit(self, shape: Shape) -> dict[int, Primitive]:
        """Lines and points have no faces to take normals from."""
        if not len(shape.sizes):
            return {}
        self._account(shape)
        if shapes.lacking_normals(shape).all():
            shape.streams.pop("NORMAL", None)
        return shapes.primitives(self._positions, shape)

    def _account(self, shape: Shape) -> None:
        """Check the shape's indices, and note which positions it uses."""
        count = len(self._positions)
        if shape.corners.min(initial=0) < 0 or shape.corners.max(initial=0) >= count:
            raise AssetError(
                f"A face or line uses a vertex that is not among the file's {count:,}. "
                "The file is damaged or cut short: export it again."
            )
        map_blocks(
            lambda some: self._used.put(shape.corners[some], True), len(shape.corners), 1 << 18
        )

    def copy(self, primitive: Primitive) -> Primitive:
        """One that shares its arrays, for another material."""
        twin = replace(primitive, attributes=dict(primitive.attributes))
        if primitive in self._as_read:
            self._as_read[twin] = self._as_read[primitive]
        return twin

    def assign(self, primitive: Primitive, material: int) -> None:
        """Give a primitive its material, and the UVs that the material needs to be valid."""
        primitive.properties = {"material": material}
        described = self.scene.document["materials"][material]
        pbr = described["pbrMetallicRoughness"]
        textured = any(key.endswith("Texture") for key in described | pbr)
        if textured and "TEXCOORD_0" not in primitive.attributes:
            self.warn(
                f"Faces with the textured material '{described.get('name', '')}' have no UVs, so "
                "they show one texel. Unwrap them."
            )
            uvs = np.zeros((primitive.vertex_count, 2), np.float32)
            primitive.attributes["TEXCOORD_0"] = Accessor(uvs)

    def add(self, name: str, primitives: Iterable[Primitive], parent: int | None = None) -> int:
        """Add a node, with a mesh if there are primitives."""
        node: Json = {"name": name or self.name}
        if listed := list(primitives):
            node["mesh"] = self.scene.add_mesh(listed, name=node["name"])
        index = self.scene.add("nodes", node)
        if parent is not None:
            self.scene.document["nodes"][parent].setdefault("children", []).append(index)
            return index
        if self.origin.any():
            node["translation"] = self.origin.tolist()
        self.roots.append(index)
        return index

    def finish(self) -> Scene:
        if not self.scene.meshes:
            raise AssetError(
                "The file holds no usable faces. Export the model again, or exclude it."
            )
        if loose := self._left_out + np.count_nonzero(~self._used):
            self.warn(
                f"Vertices that are part of no face or line were left out: {loose:,}. "
                "If they are a point cloud, export them without the faces."
            )
        self.scene.add("scenes", {"nodes": self.roots})
        self.scene.as_read = tally([self._as_read.get(p, p) for p in self.scene.primitives()])
        if not self.settings.tint_textures:
            set_aside_masks(self.scene, self.context.advise)
        return self.scene


def is_shear_free(linear: Array) -> bool:
    """Whether a glTF node can have a 3x3 matrix."""
    axes = linear / np.linalg.norm(linear, axis=0)
    return bool(np.abs(axes.T @ axes - np.eye(3)).max() < 1e-5)


def listing(names: Iterable[str]) -> str:
    """A few names, for a message."""
    return first_few([repr(name[:40]) for name in sorted(set(names))], 8)
