"""A small file that several test modules share."""

import numpy as np

from mesh.importers.fbx.writing import QUAD, Z_UP, File, layer, picture


def puppet():
    """A little of everything."""
    file = File(centimetres=2.54, axes=Z_UP)
    hip = file.node("hip", kind="LimbNode", Lcl_Rotation=(0, 20, 0))
    knee = file.node("knee", hip, "LimbNode", Lcl_Translation=(1, 0, 0), PreRotation=(10, 0, 0))
    layers = [
        layer("Normal", [(0, 0, 1)] * 7),
        layer("UV", np.array(QUAD)[:, :2], rows=[0, 1, 2, 3, 0, 1, 2]),
        layer("Color", [(1, 0.5, 0, 1)] * 5, "ByVertice"),
        layer("Material", [0, 1], "ByPolygon"),
    ]
    body, mesh = file.model("body", [*QUAD, (2, 0, 0)], [(0, 1, 2, 3), (1, 4, 2)], layers=layers)
    file.texture(file.material(body), "DiffuseColor", "skin.png", picture("tan"))
    file.material(body, "glow", EmissiveColor=(1, 0, 0))
    file.skin(mesh, (hip, (0, 0, 0), {0: 1, 1: 0.5}), (knee, (1, 0, 0), {1: 0.5, 2: 1, 4: 1}))
    bulge = file.blend(mesh, "bulge", {50: {2: (0, 0, 1)}, 100: {2: (0, 1, 0)}})
    file.model("hat", parent=knee, Lcl_Scaling=(-1, 1, 2), GeometricTranslation=(0, 0, 1))
    lens = {"ApertureMode": 2, "FieldOfView": 40.0, "NearPlane": 1.0, "FarPlane": 500.0}
    file.add("NodeAttribute", "", "Camera", file.node("eye", kind="Camera"), props=lens)
    lamp = file.node("lamp", kind="Light", Visibility=0.0)
    file.add("NodeAttribute", "", "Light", lamp, props={"LightType": 2, "OuterAngle": 50.0})
    take = file.take("kick", 0, 1)
    file.animate(take, knee, "Lcl Rotation", Z={0: 0, 1: 90})
    file.animate(take, bulge, "DeformPercent", DeformPercent={0: 0, 1: 100})
    return file
