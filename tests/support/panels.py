"""A textured square, and the images of a cooked one, read with none of the product's code."""

import io

import numpy as np
from PIL import Image

from support.gltf import Builder, Glb

_CORNERS = np.array([[0, 1], [1, 1], [1, 0], [0, 0]], np.float32)
_IN_PBR = ("baseColorTexture", "metallicRoughnessTexture")


def panel(path, samplers=None, alpha_mode="OPAQUE", **slots):
    """Each slot is a URI, or an image file's bytes to embed. Equal ones are one image."""
    builder, images = Builder(), {}
    material = {"alphaMode": alpha_mode, "pbrMetallicRoughness": {"metallicFactor": 0}}
    for slot, image in slots.items():
        if image not in images and isinstance(image, str):
            images[image] = builder.add("images", uri=image)
        elif image not in images:
            kind = Image.MIME[Image.open(io.BytesIO(image)).format]
            images[image] = builder.add("images", bufferView=builder.view(image), mimeType=kind)
        texture = {"source": images[image]}
        if slot in (samplers or {}):
            texture["sampler"] = builder.add("samplers", **samplers[slot])
        owner = material["pbrMetallicRoughness"] if slot in _IN_PBR else material
        owner[slot] = {"index": builder.add("textures", **texture)}
    square = builder.primitive(
        [(u, 1 - v, 0) for u, v in _CORNERS],
        [0, 1, 2, 0, 2, 3],
        NORMAL=[(0, 0, 1)] * 4,
        TANGENT=[(1, 0, 0, 1)] * 4,
        TEXCOORD_0=_CORNERS,
        material=builder.add("materials", **material),
    )
    builder.place(square, name="panel")
    path.parent.mkdir(parents=True, exist_ok=True)
    return builder.save(path)


def image_files(path):
    """The bytes of each image of a GLB."""
    glb = Glb(path.read_bytes())
    return [
        (path.parent / image["uri"]).read_bytes()
        if "uri" in image
        else bytes(glb.view(image["bufferView"]))
        for image in glb.json["images"]
    ]


def opened(data):
    return Image.open(io.BytesIO(data))
