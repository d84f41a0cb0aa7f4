"""3MF, through trimesh, which reads its meshes, components and instances but not its colours."""

import io
import re
import zipfile
from typing import Any

import numpy as np

from assetkiln.errors import AssetError
from assetkiln.mesh.importers.builder import METRES, Builder
from assetkiln.mesh.importers.shapes import Shape, uniform
from assetkiln.mesh.scene import Array

MOST_UNPACKED = 2**29  # bytes; about 7 million triangles, which take 10 GB to read

_UNITS = {"micron": 1e-6, "millimeter": 1e-3, "centimeter": 1e-2, "meter": 1.0}
_UNITS |= {"inch": METRES["in"], "foot": METRES["ft"]}
_UNREAD = re.compile(rb"<(?:\w+:)?(basematerials|colorgroup|texture2d|beamlattice|slicestack)\b")
_Z_TO_Y = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])


def read(builder: Builder, data: memoryview) -> None:
    try:
        source = _load(builder, io.BytesIO(data))
        placed = [(node, *source.graph[node]) for node in sorted(source.graph.nodes_geometry)]
        builder.unit, builder.up = _UNITS[source.units.rstrip("s")], "z"
    except AssetError:
        raise
    except Exception as error:  # trimesh passes on whatever zipfile, lxml or NumPy raises
        raise AssetError(
            f"The 3MF file cannot be read ({type(error).__name__}). Export or copy it again."
        ) from None

    first_nodes: dict[str, dict[str, Any]] = {}
    for _, matrix, name in placed:
        if not np.isfinite(matrix).all():
            raise AssetError(f"The transform of '{name}' is not numbers. Export the model again.")
        if not _is_shear_free(matrix):  # which a glTF node must be
            _add(builder, name, source.geometry[name], matrix)
            continue
        if name not in first_nodes:
            node = _add(builder, name, source.geometry[name], np.eye(4))
            first_nodes[name] = dict(node)
        else:
            node = builder.scene.document["nodes"][builder.add(name, ())]
            node |= first_nodes[name]
        converted = np.eye(4)
        converted[:3, :3] = _Z_TO_Y @ matrix[:3, :3] @ _Z_TO_Y.T
        converted[:3, 3] = _Z_TO_Y @ matrix[:3, 3] * builder.unit
        converted[:3, 3] += converted[:3, :3] @ node.pop("translation", np.zeros(3))
        if (converted != np.eye(4)).any():
            node["matrix"] = converted.T.ravel().tolist()


def _load(builder: Builder, file: io.BytesIO) -> Any:
    import trimesh

    with zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > MOST_UNPACKED:
            raise AssetError(f"It unpacks to over {MOST_UNPACKED >> 20} MiB. Export it as PLY.")
        builder.context.reserve(22 * size)
        models = (name for name in archive.namelist() if name.lower().endswith(".model"))
        if any(_UNREAD.search(archive.read(name)) for name in models):
            builder.warn(
                "The colours, textures, lattices or slices of a 3MF file are left out. "
                "Export it as glTF to keep its materials."
            )
    file.seek(0)
    return trimesh.load_scene(file, file_type="3mf", process=False)


def _is_shear_free(matrix: Array) -> bool:
    axes = matrix[:3, :3] / np.linalg.norm(matrix[:3, :3], axis=0)
    return bool(np.abs(axes.T @ axes - np.eye(3)).max() < 1e-5)


def _add(builder: Builder, name: str, mesh: Any, matrix: Array) -> dict[str, Any]:
    """Add a node whose vertices have `matrix` applied to them."""
    faces = np.asarray(mesh.faces)[:, :: -1 if np.linalg.det(matrix) < 0 else 1]
    builder.set_positions(np.asarray(mesh.vertices) @ matrix[:3, :3].T + matrix[:3, 3])
    parts = builder.polygons(Shape(faces.reshape(-1), uniform(len(faces), 3)))
    index = builder.add(name, parts.values())
    node: dict[str, Any] = builder.scene.document["nodes"][index]
    return node
