"""A GLB's images on Windows: the same bytes, with workers that wait for each other's encoding."""

from support import cooking, windows
from support.panels import panel
from support.studio import snapshot
from support.textures import encoded, normal_map, photo


def test_shared_webp_images_are_those_of_linux(tmp_path):
    art = tmp_path / "art"
    slots = {"baseColorTexture": encoded(photo(128)), "normalTexture": encoded(normal_map(128))}
    for name in ("a.glb", "b.glb", "props/c.glb"):
        panel(art / name, **slots)
    cooking.write(art, {"assetkiln.toml": 'mesh.images = "shared"'})
    cooking.build(art, tmp_path / "linux", "--profile", "web")
    windows.build(art, tmp_path / "windows", "--profile", "web", "-j", "2")
    assert len([*(tmp_path / "windows").glob("shared/*.webp")]) == 2
    assert snapshot(tmp_path / "windows") == snapshot(tmp_path / "linux")
