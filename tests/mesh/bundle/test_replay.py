"""The sample's bundles, replayed on a real Vulkan driver, against drawing node by node."""

import json
import posixpath
import shutil
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from assetkiln.mesh.kmesh.read import Kmesh
from assetkiln_shaders.locations import BINDINGS
from assetkiln_shaders.permutations import look_up
from assetkiln_tasks.build import build
from support import bundles, cooking, gpu, kmesh, needs, textures
from support.gltf import Builder, Glb

BLOCKS = {71: "bc1-rgba-unorm", 77: "bc3-rgba-unorm", 98: "bc7-rgba-unorm"}
BLOCKS |= {code + 1: name + "-srgb" for code, name in BLOCKS.items()} | {83: "bc5-rg-unorm"}
STREAM = {
    "INSTANCE0": "float32x4",
    "INSTANCE1": "float32x4",
    "INSTANCE2": "float32x4",
    "INSTANCE3": "uint32",
}
OVER = {"src_factor": "src-alpha", "dst_factor": "one-minus-src-alpha"}
VIEW = np.array(
    [(0.16, 0, -0.03, 0), (-0.015, 0.2, -0.08, -0.4), (-0.01, -0.02, -0.04, 0.5), (0, 0, 0, 1)]
)
SWING = {"rotation": (0, 0, 0.28, 0.96)}


def crowd():
    """What the sample lacks: many nodes, in no order, some of them mirrored or animated."""
    model, rng = Builder(), np.random.default_rng(0)
    points, faces, attributes = kmesh.ball(7)
    points, faces, normals = (
        points + 0.4,
        faces[::-1][:50, ::-1],
        attributes["NORMAL"],
    )  # open, off centre
    for color in np.eye(3):
        factor = {"baseColorFactor": [*color, 1]}
        material = model.add("materials", pbrMetallicRoughness=factor, doubleSided=bool(color[0]))
        more = {"COLOR_0": np.abs(normals)} if color[1] else {}
        model.add(
            "meshes",
            primitives=[model.primitive(points, faces, NORMAL=normals, material=material, **more)],
        )
    arm = model.node(children=[])
    model.animate(arm, "rotation", [(0, 0, 0, 1), SWING["rotation"]])
    for index in range(60):
        place = {
            "translation": rng.uniform((-5, 0, -3), (5, 5, 3)).tolist(),
            "scale": rng.choice([-0.5, 0.5], 3).tolist(),
        }
        node = model.node(index % 4 > 0, mesh=int(rng.integers(3)), **place)
        model.json["nodes"][arm]["children"] += [node] * (index % 4 == 0)
    return model


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    gpu.device()
    art, out = tmp_path_factory.mktemp("yard") / "art", tmp_path_factory.mktemp("out")
    idle = ("frames", "ground*", "sky*", "banner*", "wheel*", "bench*", "logs*", "lit.*", "blur*")
    shutil.copytree(needs.SAMPLES, art, ignore=shutil.ignore_patterns(*idle))
    crowd().save(art / "models/crowd.glb")
    with open(art / "assetkiln.toml", "a") as file:
        file.write(
            '[[rule]]\nmatch = "crowd.glb"\nmesh = {shader = "shaders/yard.hlsl", bundle = true, '
            'pixel_shader = "shaders/yard.hlsl:PSMain", bundle_lists = 3, max_vertices = 24}'
        )
    assert not build(art, out, effort="fast").failed
    return SimpleNamespace(art=art, out=out, manifest=cooking.manifest(out))


class Engine:
    """Just enough of one. It knows nothing of bundles."""

    def __init__(self, yard, source):
        self.yard, self.source = yard, source
        self.file = Kmesh(memoryview((yard.out / f"{source}.kmesh").read_bytes()))
        self.tables = tables = self.file.tables
        self.vertices = gpu.buffer(tables["vertices"], "VERTEX")
        self.indices = gpu.buffer(tables["indices"], "INDEX")
        self.shared = {
            0: gpu.buffer(np.float32([*VIEW.T.ravel(), 0.4, 0.7, 0.6, 0]), "UNIFORM"),
            BINDINGS["t"] + 8: gpu.buffer(tables["decodes"], "STORAGE"),
            BINDINGS["s"]: gpu.device().create_sampler(
                address_mode_u="repeat", address_mode_v="repeat"
            ),
        }
        self.pipeline, self.texture = cache(self._pipeline), cache(self._texture)

    def _texture(self, path):
        code, (mips,) = textures.surfaces((self.yard.out / "models" / path).read_bytes())
        block = (4, 8 if code < 77 else 16)
        return gpu.texture([data for *_, data in mips], *mips[0][:2], BLOCKS[code], block)

    def _stage(self, name, defines):
        source, entry = name.split(":")
        asset = self.yard.manifest[source]
        row = look_up(asset, entry, **dict(defines))
        module = gpu.module((self.yard.out / row["file"]).read_bytes())
        return module, asset["reflections"][row["reflection"]]

    def _pipeline(self, vertex, pixel, defines, layout, raster, alpha_mode):
        (vs, reflection), (ps, other) = (self._stage(name, defines) for name in (vertex, pixel))
        locations = {
            each["semantic"]: each["location"] for each in reflection["inputs"] if each["used"]
        }
        stream = [
            {"format": format, "offset": 16 * at, "shader_location": locations[semantic]}
            for at, (semantic, format) in enumerate(STREAM.items())
        ]
        instances = {"array_stride": 64, "step_mode": "instance", "attributes": stream}
        blend = {"blend": {"color": OVER, "alpha": OVER}} if alpha_mode == 2 else {}
        pipeline = gpu.device().create_render_pipeline(
            layout="auto",
            vertex={
                "module": vs,
                "buffers": [
                    instances,
                    *kmesh.vertex_buffers(self.file, self.tables["layouts"][layout], locations),
                ],
            },
            fragment={"module": ps, "targets": [{"format": gpu.COLOR, **blend}]},
            primitive={
                "front_face": "cw" if raster & 1 else "ccw",
                "cull_mode": "none" if raster & 2 else "back",
            },
            depth_stencil={
                "format": gpu.DEPTH,
                "depth_write_enabled": not blend,
                "depth_compare": "less",
            },
        )
        return pipeline, {r["binding"] for each in (reflection, other) for r in each["resources"]}

    def prepare(self, encoder, program, layout, raster, alpha_mode, material, paths):
        """`paths` has the DDS in each register."""
        shaders = program["vertex"], program["pixel"], tuple(program["defines"].items())
        pipeline, used = self.pipeline(*shaders, layout, raster, alpha_mode)
        record = self.tables["materials"][material]
        glow = json.loads(self.file.string(record["json"])).get("emissiveFactor", (0, 0, 0))
        constants = np.float32([*record["base_color"], *glow, record["alpha_cutoff"]])
        resources = {BINDINGS["t"] + at: self.texture(path) for at, path in paths.items()}
        resources |= self.shared | {1: gpu.buffer(constants, "UNIFORM")}
        encoder.set_pipeline(pipeline)
        encoder.set_bind_group(0, gpu.bind_group(pipeline, {at: resources[at] for at in used}))
        record = self.tables["layouts"][layout]
        for stream in range(record["stream_count"]):
            encoder.set_vertex_buffer(1 + stream, self.vertices, int(record["offsets"][stream]))
        encoder.set_index_buffer(self.indices, "uint16")


def source_of(engine):
    path = engine.yard.art / engine.source
    return (
        Glb(path.read_bytes())
        if path.suffix == ".glb"
        else SimpleNamespace(json=json.loads(path.read_bytes()))
    )


def replay(engine, posed):
    from wgpu.backends.wgpu_native.extras import multi_draw_indexed_indirect

    bundle = json.loads((engine.yard.out / f"{engine.source}.bundle.json").read_bytes())
    arguments = gpu.buffer(engine.tables["bundle_draws"], "INDIRECT")
    placements = engine.tables["placements"].copy()
    worlds = {node: world for node, _, world in bundles.walk(source_of(engine), posed)}
    for each in placements[bundle["first_moving"] :]:
        each["world"] = worlds[each["node"]][:3]

    def record(encoder):
        encoder.set_vertex_buffer(0, gpu.buffer(placements, "VERTEX"))
        for state, bound, draws in bundles.calls(bundle):
            material = bundle["constants"][state["material"]]["index"]
            paths = {at: bundle["images"][image]["path"] for at, image in bound.items()}
            fixed = (state[key] for key in ("layout", "raster", "alpha_mode"))
            engine.prepare(encoder, bundle["programs"][state["program"]], *fixed, material, paths)
            multi_draw_indexed_indirect(
                encoder, arguments, offset=20 * draws.start, count=len(draws)
            )

    return gpu.render(record, (192, 192))


def program_for(primitive, material):
    """What a person would choose, having read the sample's shaders and rules."""
    if material.get("name") == "smoke":
        return {
            "vertex": "shaders/yard_smoke.hlsl:VSMain",
            "pixel": "shaders/yard_smoke.hlsl:PSMain",
            "defines": {},
        }
    maps = ("baseColorTexture" in material["pbrMetallicRoughness"]) + ("normalTexture" in material)
    return {
        "vertex": "shaders/yard.hlsl:VSMain",
        "pixel": "shaders/yard.hlsl:" + ("PSLeaf" if material.get("name") == "leaf" else "PSMain"),
        "defines": {"MAPS": maps, "COLORED": int("COLOR_0" in primitive["attributes"])},
    }


def node_by_node(engine, posed, heeds_mirrors=True):
    source, file = source_of(engine), engine.file
    slots = ("baseColorTexture", "normalTexture", "metallicRoughnessTexture")
    files = engine.yard.manifest[engine.source].get("material_textures")

    def draw(encoder, world, primitive, part, first_draw):
        index = primitive["material"]
        material = source.json["materials"][index]
        mode = ["OPAQUE", "MASK", "BLEND"].index(material.get("alphaMode", "OPAQUE"))
        raster = 2 * material.get("doubleSided", 0) + int(
            heeds_mirrors and np.linalg.det(world) < 0
        )
        held = files[index] if files else {}
        paths = {
            at: posixpath.join("..", held[slot]) for at, slot in enumerate(slots) if slot in held
        }
        engine.prepare(
            encoder,
            program_for(primitive, material),
            int(part["layout"]),
            raster,
            mode,
            index,
            paths,
        )
        instance = np.float32(world[:3]).tobytes() + np.uint32([part["decode"], 0, 0, 0]).tobytes()
        encoder.set_vertex_buffer(0, gpu.buffer(instance, "VERTEX"))
        for arguments in engine.tables["draws"][first_draw:][: part["chunk_count"]].tolist():
            encoder.draw_indexed(*arguments)

    def record(encoder):  # The one blended node happens to be last.
        for node, _, world in bundles.walk(source, posed):
            index = source.json["nodes"][node]["mesh"]
            mesh = engine.tables["meshes"][index]
            for primitive, part in zip(
                source.json["meshes"][index]["primitives"],
                file.run(mesh, "part", "parts"),
                strict=True,
            ):
                draw(
                    encoder,
                    world,
                    primitive,
                    part,
                    file.draws(mesh)[part["first_chunk"] - mesh["first_chunk"]],
                )

    return gpu.render(record, (192, 192))


@pytest.mark.parametrize("name", ["kiln.gltf", "pots.glb", "tree.glb", "crowd.glb"])
def test_a_replay_gives_the_image_of_drawing_node_by_node(yard, name):
    engine = Engine(yard, f"models/{name}")
    expected = node_by_node(engine, {})
    assert len(np.unique(expected.reshape(-1, 4), axis=0)) > 100
    assert np.array_equal(replay(engine, {}), expected)


def test_mirrored_and_animated_nodes_stay_right(yard):
    engine, posed = Engine(yard, "models/crowd.glb"), {0: SWING}
    image = replay(engine, posed)
    assert np.array_equal(image, node_by_node(engine, posed))
    assert not np.array_equal(image, node_by_node(engine, {}))
    assert not np.array_equal(image, node_by_node(engine, posed, heeds_mirrors=False))


def test_the_manifest_totals_memory_with_each_shared_texture_once(yard):
    summary = json.loads((yard.out / "manifest.json").read_bytes())["summary"]["mesh"]
    assets = yard.manifest.values()
    sizes = [a["metrics"]["gpu_bytes"]["after"] for a in assets if a["kind"] == "texture"]
    sizes += [(yard.out / a["kmesh"]["path"]).stat().st_size for a in assets if "kmesh" in a]
    pages = sum(-(-size // 65536) for size in sizes)
    assert summary["gpu_bytes"] == pages * 65536 + summary["ring_bytes"]
    assert (
        summary["gpu_bytes"] == sum(summary["bundles"].values())
        and not summary["uncounted_textures"]
    )


def test_the_sample_has_the_shipped_decode_functions():
    copy = needs.SAMPLES / "shaders/kmesh.hlsli"
    assert copy.read_text() == (kmesh.INCLUDE / "kmesh.hlsli").read_text()
