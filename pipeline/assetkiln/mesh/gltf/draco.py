"""Primitives under KHR_draco_mesh_compression, through DracoPy.

Attributes are taken by the ids that the glTF gives them. DracoPy's `points`, `normals` and the
like go by Draco's own types, which cannot tell joints from weights or one UV set from another.
"""

import DracoPy
import numpy as np
from msgspec import Struct

from assetkiln.errors import AssetError
from assetkiln.mesh.document.schema import convert
from assetkiln.mesh.scene import Array, Json


class _Extension(Struct):
    attributes: dict[str, int]


def decode_primitive(extension: Json, data: memoryview) -> tuple[dict[str, Array], Array | None]:
    """The attributes by semantic, and the triangles unless it is a point cloud."""
    ids = convert(extension, _Extension).attributes
    try:
        decoded = DracoPy.decode(bytes(data))
        found = {attribute["unique_id"]: attribute["data"] for attribute in decoded.attributes}
    except Exception:  # DracoPy raises many types, MemoryError among them
        raise AssetError("a primitive's Draco data is damaged. Compress the model again.") from None
    for name, number in ids.items():
        if found.get(number) is None:
            raise AssetError(f"a primitive's Draco data lacks its {name}. Compress it again.")
    faces = np.asarray(decoded.faces) if isinstance(decoded, DracoPy.DracoMesh) else None
    return {name: found[number] for name, number in ids.items()}, faces
