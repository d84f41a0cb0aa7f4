"""Runs inside Blender: imports GLBs, and prints where their objects and bones are at rest."""

import json
import sys

import bpy
import numpy as np

np.bool = bool  # Blender 3.4's importer is older than the NumPy that Debian gives it.


def rest_pose(path):
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=path)
    found = {}
    for armature in (each for each in bpy.data.objects if each.type == "ARMATURE"):
        armature.data.pose_position = "REST"
        for bone in armature.data.bones:
            found[f"bone {bone.name}"] = [*(armature.matrix_world @ bone.head_local)]
    graph = bpy.context.evaluated_depsgraph_get()
    for thing in (each.evaluated_get(graph) for each in bpy.data.objects if each.type == "MESH"):
        points = np.array([thing.matrix_world @ vertex.co for vertex in thing.data.vertices])
        found[f"mesh {thing.name}"] = [*points.min(axis=0), *points.max(axis=0)]
    return found


paths = sys.argv[sys.argv.index("--") + 1 :]
print("POSES", json.dumps({path: rest_pose(path) for path in paths}))
