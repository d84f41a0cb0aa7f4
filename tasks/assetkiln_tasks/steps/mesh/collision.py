"""A model's collision shapes. trimesh is slow to import, so it waits until they are asked for."""

from assetkiln.mesh.details import CollisionEntry
from assetkiln.mesh.gltf.read import read_gltf
from assetkiln.mesh.scene import Scene
from assetkiln.mesh.settings import MeshSettings
from assetkiln.model import Context, Cooked

COLLISION = ".collision.glb"


def write_collision(context: Context, source: Scene, settings: MeshSettings) -> None:
    if settings.collision == "none" or not source.primitives():
        return
    from assetkiln.mesh.collision import write

    context.doing("making collision shapes")
    parts, bodies = write.write_collision(source, settings)
    context.describe(collision=CollisionEntry(context.emit(COLLISION, *parts), bodies))
    shapes = [shape for body in bodies for shape in body.shapes]
    context.measure("collision_shapes", len(shapes))
    volume, added = sum(s.volume for s in shapes), sum(body.added_volume for body in bodies)
    context.measure("collision_added_volume", round(100 * added / volume, 1) if volume else 0)


def verify_collision(
    context: Context, source: Scene, settings: MeshSettings, cooked: Cooked
) -> None:
    if settings.collision != "none" and source.primitives():
        from assetkiln.mesh.verify.collision import check_collision

        check_collision(
            source, read_gltf(context, cooked.read(context.source + COLLISION)), settings
        )
