"""Real draws and dispatches, with the shipped HLSL and the file's own bytes."""

from functools import partial

import numpy as np
import pytest

from assetkiln_shaders.locations import BINDINGS
from support import gpu, kmesh
from support.gltf_cook import SMALL

SHADERS = """
#include "kmesh.hlsli"

cbuffer Part : register(b0) { KmeshDecode decode; };

struct Varyings { float4 position : SV_Position; float3 normal : NORMAL; float4 tangent : TANGENT;
                  float2 uv : TEXCOORD0; };

Varyings Project(float3 position, float3 normal, float4 tangent, float2 uv)
{
    Varyings result = { float4(position.xy * 0.9, 0.5 - position.z * 0.4, 1), normal, tangent, uv };
    return result;
}

Varyings Plain(float3 p : POSITION, float3 n : NORMAL, float4 t : TANGENT, float2 uv : TEXCOORD0)
{
    return Project(p, n, t, uv);
}

Varyings Packed(float3 p : POSITION, float3 n : NORMAL, float4 t : TANGENT, float2 uv : TEXCOORD0)
{
    return Project(KmeshPosition(decode, p), KmeshNormal(decode, n), KmeshTangent(decode, t),
                   KmeshUv(decode, 0, uv));
}

float4 Depth(float3 p : POSITION) : SV_Position
{
    return Project(KmeshPosition(decode, p), 0, 0, 0).position;
}

float4 Normals(Varyings v) : SV_Target { return float4(v.normal, 1); }
float4 Tangents(Varyings v) : SV_Target { return v.tangent; }
float4 Uvs(Varyings v) : SV_Target { return float4(v.uv, v.position.z, 1); }
float4 Distance(float4 position : SV_Position) : SV_Target { return float4(0, 0, position.z, 1); }
"""
KERNELS = """
#include "kmesh.hlsli"

ByteAddressBuffer region : register(t0);
StructuredBuffer<KmeshMorph> morphs : register(t1);
StructuredBuffer<KmeshChunk> chunks : register(t2);
StructuredBuffer<KmeshMeshlet> meshlets : register(t3);
RWStructuredBuffer<float4> results : register(u0);
RWStructuredBuffer<KmeshDraw> draws : register(u1);

[numthreads(1, 1, 1)] void Morph(uint3 id : SV_DispatchThreadID)
{
    results[KmeshMorphVertex(region, morphs[0], id.x)] = KmeshMorphValue(region, morphs[0], id.x);
}

[numthreads(1, 1, 1)] void Gather(uint3 id : SV_DispatchThreadID)
{
    results[id.x] = KmeshMorphDelta(region, morphs[0], id.x);
}

[numthreads(1, 1, 1)] void Cull(uint3 id : SV_DispatchThreadID)
{
    float4x4 view = { 4, 0, 0, -2,  0, 4, 0, -2,  0, 0, -0.4, 0.5,  0, 0, 0, 1 };
    if (KmeshBoxIsOutside(view, chunks[id.x].low, chunks[id.x].high))
        draws[id.x].instanceCount = 0;
}

[numthreads(1, 1, 1)] void Cones(uint3 id : SV_DispatchThreadID)
{
    results[id.x] = KmeshFacesAway(meshlets[id.x], float3(0, 0, 5));
}
"""
LOCATIONS = {"POSITION0": 0, "NORMAL0": 1, "TANGENT0": 2, "TEXCOORD0": 3}
TARGET = {"size": (96, 96), "color": "rgba32float"}


@pytest.fixture
def built(built):
    return partial(built, **SMALL)


@pytest.fixture(scope="module")
def shaders(tmp_path_factory):
    gpu.device()
    entries = dict.fromkeys(("Plain", "Packed", "Depth"), "vertex")
    entries |= dict.fromkeys(("Normals", "Tangents", "Uvs", "Distance"), "pixel")
    return kmesh.compiled(tmp_path_factory.mktemp("shaders"), SHADERS, entries)


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    gpu.device()
    entries = dict.fromkeys(("Morph", "Gather", "Cull", "Cones"), "compute")
    return kmesh.compiled(tmp_path_factory.mktemp("kernels"), KERNELS, entries)


def draw_source(shaders, pixel, points, triangles, attributes):
    arrays = [np.asarray(each, np.float32) for each in (points, *attributes.values())]
    buffers = [
        {
            "array_stride": 4 * each.shape[1],
            "attributes": [
                {"format": f"float32x{each.shape[1]}", "offset": 0, "shader_location": n}
            ],
        }
        for n, each in enumerate(arrays)
    ]
    pipeline = gpu.pipeline(
        shaders["Plain"], shaders[pixel], buffers, color=TARGET["color"], cull_mode="back"
    )

    def record(encoder):
        encoder.set_pipeline(pipeline)
        for slot, each in enumerate(arrays):
            encoder.set_vertex_buffer(slot, gpu.buffer(each, "VERTEX"))
        encoder.set_index_buffer(gpu.buffer(triangles.astype(np.uint32), "INDEX"), "uint32")
        encoder.draw_indexed(triangles.size)

    return gpu.render(record, **TARGET)


def draw_kmesh(shaders, pixel, result, level=0):
    """As an engine does: one upload, and one call for the mesh."""
    from wgpu.backends.wgpu_native.extras import multi_draw_indexed_indirect

    file, header, depth = result.file, result.tables["header"], pixel == "Distance"
    uploaded = gpu.buffer(result.data[header["gpu_offset"] :], "VERTEX|INDIRECT|UNIFORM")
    at = {
        s["tag"]: int(s["offset"] - header["gpu_offset"])
        for s in file.tables["directory"]
        if s["flags"] & 2
    }
    (layout,), (mesh,) = result.tables["layouts"], result.tables["meshes"]
    buffers = kmesh.vertex_buffers(file, layout, {"POSITION0": 0} if depth else LOCATIONS)
    buffers = buffers[:1] if depth else buffers
    vertex, draws = shaders["Depth" if depth else "Packed"], file.draws(mesh, level, depth=depth)
    pipeline = gpu.pipeline(
        vertex, shaders[pixel], buffers, color=TARGET["color"], cull_mode="back"
    )

    def record(encoder):
        encoder.set_pipeline(pipeline)
        constants = {"buffer": uploaded, "offset": at[b"DECO"], "size": 64}
        encoder.set_bind_group(0, gpu.bind_group(pipeline, {0: constants}))
        for slot in range(len(buffers)):
            encoder.set_vertex_buffer(slot, uploaded, at[b"VERT"] + int(layout["offsets"][slot]))
        # Debian 12's lavapipe ignores an index buffer's offset in an indirect draw.
        encoder.set_index_buffer(gpu.buffer(file.tables["indices"], "INDEX"), "uint16")
        offset = at[b"DRAW"] + 20 * draws.start
        multi_draw_indexed_indirect(encoder, uploaded, offset=offset, count=len(draws))

    return gpu.render(record, **TARGET)


def dispatch(module, count, inputs, register, output):
    """`inputs` are by t register, and `output` is at a u register."""
    inputs, binding = (
        {BINDINGS["t"] + n: data for n, data in inputs.items()},
        BINDINGS["u"] + register,
    )
    device = gpu.device()
    pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
    buffers = {
        n: gpu.buffer(data, "STORAGE|COPY_SRC") for n, data in {**inputs, binding: output}.items()
    }
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(0, gpu.bind_group(pipeline, buffers))
    compute.dispatch_workgroups(int(count))
    compute.end()
    device.queue.submit([encoder.finish()])
    return np.frombuffer(device.queue.read_buffer(buffers[binding]), output.dtype).reshape(
        output.shape
    )


@pytest.mark.parametrize(
    ("settings", "tiles", "normal"),
    [
        ({}, 1, "R8G8_SNORM"),
        ({"depth_stream": True, "normal_tolerance": 0.5}, 3, "R10G10B10A2_UNORM"),
        ({"normal_tolerance": 0.05, "position_tolerance": 1e-6}, 1, "R16G16_SNORM"),
        ({"quantize": False}, 3, "R32G32B32_FLOAT"),
    ],
)
def test_one_multi_draw_matches_a_draw_of_the_source(
    shaders, built, model, settings, tiles, normal
):
    points, triangles, attributes = kmesh.ball(40)
    attributes["TEXCOORD_0"] = attributes["TEXCOORD_0"] * tiles - (tiles > 1)
    model.place(model.primitive(points, triangles, **attributes))
    result = built(model, max_vertices=200, **settings)
    assert len(result.tables["chunks"]) > 8
    assert result.elements()["NORMAL"][0] == normal

    turn = np.radians(settings.get("normal_tolerance", 1)) + 0.004  # and the edges' own movement
    for pixel, limit in (("Normals", turn), ("Tangents", turn + 0.01), ("Uvs", 0.003)):
        expected = draw_source(shaders, pixel, points, triangles, attributes)
        found = draw_kmesh(shaders, pixel, result)
        assert (expected[..., 3] != 0).mean() > 0.5
        assert (np.abs(found - expected).max(axis=2) > limit).sum() <= 4  # on the silhouette


def test_a_depth_pass_on_its_own_stream_and_indices_gives_the_same_depth(shaders, built, model):
    points, triangles, attributes = kmesh.ball(20)
    soup = {name: values[triangles.ravel()] for name, values in attributes.items()}
    soup["TEXCOORD_0"] = np.random.default_rng(0).random((triangles.size, 2))
    model.place(model.primitive(points[triangles.ravel()], **soup))
    result = built(model, max_vertices=500, depth_stream=True, depth_indices=True)
    (level,) = result.tables["levels"]
    assert level["first_depth_draw"] != level["first_draw"]
    colour, depth = (draw_kmesh(shaders, pixel, result)[..., 2:] for pixel in ("Uvs", "Distance"))
    assert depth.any()
    assert np.abs(colour - depth).max() < 1e-6


def test_a_lod_has_no_hole_between_its_chunks(shaders, built, model):
    points, triangles, attributes = kmesh.ball(60)
    model.place(model.primitive(points, triangles, **attributes))
    result = built(model, max_vertices=300, lods=[0.2])
    full, simple = (draw_kmesh(shaders, "Uvs", result, level) for level in (0, 1))
    inside = (np.hypot(*np.mgrid[-48:48, -48:48]) < 39) & (full[..., 3] > 0)  # less the slit
    assert simple[inside, 3].all()
    assert 0 < np.abs(full - simple)[inside, 2].max() < 0.02


def test_a_compute_pass_culls_chunks_by_their_bounds(kernels, built, model):
    points, triangles, _ = kmesh.ball(40)
    model.place(model.primitive(points, triangles))
    result = built(model, max_vertices=60)
    tables = result.tables
    draws = dispatch(
        kernels["Cull"], len(tables["chunks"]), {2: tables["chunks"]}, 1, tables["draws"]
    )
    chunks = result.file.primitives(tables["meshes"][0])
    seen = np.array(
        [(np.abs(c.attributes["POSITION"].values[:, :2] - 0.5) < 0.25).all(1).any() for c in chunks]
    )
    assert seen.any()
    assert draws["instance_count"][seen].all()
    assert draws["instance_count"].mean() < 0.4


def test_cones_cull_only_meshlets_that_face_away(kernels, built, model):
    points, triangles, _ = kmesh.ball(50)
    model.place(model.primitive(points, triangles))
    result = built(model, meshlets=True)
    file, meshlets = result.file, result.tables["meshlets"]
    output = np.zeros((len(meshlets), 4), np.float32)
    culled = dispatch(kernels["Cones"], len(meshlets), {3: meshlets}, 0, output)[:, 0] > 0
    assert culled.mean() > 0.2
    (chunk,) = file.primitives(result.tables["meshes"][0])
    for meshlet in meshlets[culled]:
        local = file.run(meshlet, "triangle", "meshlet_triangles").view("u1").reshape(-1, 4)[:, :3]
        rows = file.run(meshlet, "vertex", "meshlet_vertices")[local]
        a, b, c = chunk.attributes["POSITION"].values[rows.T]
        assert ((np.cross(b - a, c - a) * (a - (0, 0, 5))).sum(axis=1) > 0).all()


@pytest.mark.parametrize(
    ("settings", "formats"),
    [({}, {14, 13}), ({"normal_tolerance": 5}, {14, 31}), ({"quantize": False}, {6})],
)
def test_morphs_decode_in_every_format(kernels, built, model, settings, formats):
    points, triangles, attributes = kmesh.ball(8)
    targets = [{"POSITION": points * (points[:, 1:2] > 0.8) * 0.2, "NORMAL": points[:, ::-1] * 0.1}]
    model.place(model.primitive(points, triangles, targets, **attributes))
    result = built(model, **settings)
    (chunk,) = result.file.primitives(result.tables["meshes"][0])
    assert set(result.tables["morphs"]["format"]) == formats
    for morph in result.tables["morphs"]:
        inputs = {0: result.tables["vertices"], 1: np.array([morph])}
        output = np.zeros((chunk.vertex_count, 4), np.float32)
        moves = dispatch(kernels["Morph"], morph["count"], inputs, 0, output)[:, :3]
        expected = chunk.targets[0][result.file.string(morph["name"])].values
        assert expected.any()
        assert np.allclose(moves, expected, atol=1e-6)
        gathered = dispatch(kernels["Gather"], chunk.vertex_count, inputs, 0, output)[:, :3]
        assert np.array_equal(gathered, moves)
    assert len(set(result.tables["morphs"]["count"])) == 2  # one lists its vertices
