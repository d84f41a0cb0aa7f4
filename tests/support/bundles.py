"""Replays a bundle's JSON as docs/bundles.md says, and walks a glTF by the specification."""

import numpy as np

from support.gltf_cook import matrix_of

INSTANCING, VISIBILITY = "EXT_mesh_gpu_instancing", "KHR_node_visibility"
STATES = ("alpha_mode", "program", "layout", "topology", "material", "raster", "pose")


def calls(bundle):
    """The state, the image in each register, and the numbers of the argument records of each."""
    for each in bundle["lists"]:
        state, bound = {}, {}
        for op, value, *count in each["commands"]:
            if op == "draw":
                yield dict(state), dict(bound), range(value, value + count[0])
            elif op == "textures":
                bound.update(value)
            else:
                state[op] = value
    for each in bundle["loose"]:
        draws = range(each["first_draw"], each["first_draw"] + each["draw_count"])
        yield {name: each[name] for name in STATES}, dict(each["textures"]), draws


def walk(glb, posed=None):
    """Each (node, copy or None, world matrix), depth first. `posed` has changes to nodes."""

    def visit(index, parent):
        node = glb.json["nodes"][index] | (posed or {}).get(index, {})
        extensions, world = node.get("extensions", {}), parent @ matrix_of(node)
        if not extensions.get(VISIBILITY, {}).get("visible", True):
            return
        if "mesh" in node and INSTANCING in extensions:
            arrays = {
                k.lower(): glb.values(i) for k, i in extensions[INSTANCING]["attributes"].items()
            }
            for copy, row in enumerate(zip(*arrays.values(), strict=True)):
                yield index, copy, world @ matrix_of(dict(zip(arrays, row, strict=True)))
        elif "mesh" in node:
            yield index, None, world
        for child in node.get("children", ()):
            yield from visit(child, world)

    for root in glb.json["scenes"][0]["nodes"]:
        yield from visit(root, np.eye(4))
