"""Writes meshes as OBJ, PLY, STL and compressed glTF, without any of the package's own code."""

import zipfile

import numpy as np

from .gltf import Builder

ROWS = 1 << 16


def write_rows(file, pattern, *columns):
    for start in range(0, len(columns[0]), ROWS):
        rows = np.column_stack([column[start : start + ROWS] for column in columns])
        file.write((pattern * len(rows) % tuple(rows.ravel().tolist())).encode())


def write_obj(path, positions, faces, normals=None, uvs=None, header=""):
    """Normals and UVs come together, one for each position."""
    with open(path, "wb") as file:
        file.write(header.encode())
        write_rows(file, "v %.6f %.6f %.6f\n", positions)
        corner = " %d"
        if normals is not None:
            write_rows(file, "vt %.6f %.6f\n", uvs)
            write_rows(file, "vn %.4f %.4f %.4f\n", normals)
            corner = " %d/%d/%d"
        indices = (faces + 1).repeat(corner.count("%"), axis=1)
        write_rows(file, "f" + corner * faces.shape[1] + "\n", indices)
    return path


def write_ply(path, positions, faces, normals=None, encoding="binary_little_endian"):
    vertices = positions if normals is None else np.hstack([positions, normals])
    names = ["x", "y", "z", "nx", "ny", "nz"][: vertices.shape[1]]
    header = [
        "ply",
        f"format {encoding} 1.0",
        f"element vertex {len(vertices)}",
        *(f"property float {name}" for name in names),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    size, order = faces.shape[1], ">" if "big" in encoding else "<"
    with open(path, "wb") as file:
        file.write("\n".join(header).encode())
        if encoding == "ascii":
            write_rows(file, " ".join(["%.6f"] * len(names)) + "\n", vertices)
            write_rows(file, str(size) + " %d" * size + "\n", faces)
        else:
            records = np.empty(len(faces), [("size", "u1"), ("indices", order + "i4", (size,))])
            records["size"], records["indices"] = size, faces
            file.write(vertices.astype(order + "f4").tobytes() + records.tobytes())
    return path


def write_stl(path, positions, triangles, text=False):
    corners = positions[triangles].reshape(-1, 9)
    with open(path, "wb") as file:
        if text:
            loop = "  vertex %e %e %e\n" * 3
            file.write(b"solid part\n")
            write_rows(
                file, f"facet normal 0 0 0\n outer loop\n{loop} endloop\nendfacet\n", corners
            )
            file.write(b"endsolid part\n")
        else:
            facets = np.zeros(len(corners), [("normal", "<3f4"), ("corners", "<9f4"), ("_", "<u2")])
            facets["corners"] = corners
            file.write(b"solid, but binary".ljust(80) + np.uint32(len(facets)).tobytes())
            file.write(facets.tobytes())
    return path


def write_off(path, positions, faces):
    with open(path, "wb") as file:
        file.write(f"OFF\n{len(positions)} {len(faces)} 0\n".encode())
        write_rows(file, "%.6f %.6f %.6f\n", positions)
        write_rows(file, str(faces.shape[1]) + " %d" * faces.shape[1] + "\n", faces)
    return path


def write_draco(path, positions, triangles, normals):
    import DracoPy

    data = DracoPy.encode(
        positions, triangles, normals=normals.astype(np.float64), quantization_bits=16
    )
    decoded, builder = DracoPy.decode(data), Builder()
    kinds = {0: "POSITION", 1: "NORMAL"}
    ids = {kinds[each["attribute_type"]]: each["unique_id"] for each in decoded.attributes}
    vectors = {"componentType": 5126, "count": len(decoded.points), "type": "VEC3"}
    name = "KHR_draco_mesh_compression"
    builder.use(name)
    builder.json["extensionsRequired"] = [name]
    builder.place(
        {
            "attributes": {semantic: builder.add("accessors", **vectors) for semantic in ids},
            "indices": builder.add(
                "accessors", componentType=5125, count=decoded.faces.size, type="SCALAR"
            ),
            "extensions": {name: {"bufferView": builder.view(data), "attributes": ids}},
        }
    )
    return builder.save(path)


def write_meshopt(path, positions, triangles, normals):
    import meshoptimizer

    builder, name = Builder(), "EXT_meshopt_compression"
    builder.use(name)
    builder.json["extensionsRequired"] = [name]

    def accessor(data, mode, stride, **described):
        view = builder.view(data)
        packed = builder.json["bufferViews"][view]
        count = described["count"]
        packing = {**packed, "mode": mode, "byteStride": stride, "count": count}
        packed.update(byteOffset=0, byteLength=count * stride, extensions={name: packing})
        return builder.add("accessors", bufferView=view, **described)

    def vectors(values):
        data = meshoptimizer.encode_vertex_buffer(np.ascontiguousarray(values, np.float32))
        return accessor(data, "ATTRIBUTES", 12, componentType=5126, count=len(values), type="VEC3")

    flat = np.ascontiguousarray(triangles, np.uint32).ravel()
    data = meshoptimizer.encode_index_buffer(flat, len(flat), len(positions))
    indices = accessor(data, "TRIANGLES", 4, componentType=5125, count=len(flat), type="SCALAR")
    attributes = {"POSITION": vectors(positions), "NORMAL": vectors(normals)}
    builder.place({"attributes": attributes, "indices": indices})
    return builder.save(path)


def write_3mf(path, positions, triangles, transforms=("1 0 0 0 1 0 0 0 1 0 0 0",), unit="meter"):
    """One object, placed once for each transform."""
    archive = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("3D/3dmodel.model", "w") as file:
        space = "http://schemas.microsoft.com/3dmanufacturing/core/2015/02"
        file.write(f'<model unit="{unit}" xmlns="{space}"><resources>'.encode())
        file.write(b'<object id="1" name="part"><mesh><vertices>')
        write_rows(file, '<vertex x="%.6f" y="%.6f" z="%.6f"/>', positions)
        file.write(b"</vertices><triangles>")
        write_rows(file, '<triangle v1="%d" v2="%d" v3="%d"/>', triangles)
        items = "".join(f'<item objectid="1" transform="{each}"/>' for each in transforms)
        file.write(f"</triangles></mesh></object></resources><build>{items}</build>".encode())
        file.write(b"</model>")
    return path
