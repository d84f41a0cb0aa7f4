"""Reads a report's pages, and makes a kind's sections in this process."""

import base64
import html
import importlib
import io
import json
import re
import zlib

import numpy as np
from PIL import Image

from assetkiln.report.names import page_name
from assetkiln.report.sections import Subject
from support import cooking
from support.gltf import Builder
from support.kmesh import ball
from support.textures import encoded

MARKUP = "<img src=x onerror=alert(1)></script><b>&amp;\"'"


def textured(texels, segments=6):
    """A ball with one embedded image, whose primitive is the `Builder`'s only one."""
    model, (points, triangles, attributes) = Builder(), ball(segments)
    image = model.add("images", uri=f"data:;base64,{base64.b64encode(encoded(texels)).decode()}")
    color = {"baseColorTexture": {"index": model.add("textures", source=image)}}
    material = model.add("materials", pbrMetallicRoughness=color | {"metallicFactor": 0})
    model.place(model.primitive(points, triangles, **attributes) | {"material": material})
    return model


def page(out, source=None):
    name = page_name(source) if source else "index.html"
    return (out / "report" / name).read_text("utf-8")


def words(markup):
    """A page's text, with single spaces where its tags were."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def pixels(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGBA"))


def subject_of(step, path, project=None, **settings):
    """Cook one file, and return what its page is made from."""
    cooked = cooking.cook(step, path, project=project, **settings)
    context, typed, _ = cooking.open_step(step, path, settings, project=project)
    return Subject(cooked, context, typed)


def sections_of(step, subject):
    made = (make(subject) for make in importlib.import_module(step.page).SECTIONS)
    return {section.title: section for section in made if section}


def sections(step, path, **settings):
    """Cook one file, and return its page's sections by title."""
    return sections_of(step, subject_of(step, path, **settings))


def open_parcel(text):
    """Its header, and a function that unpacks an array, as the viewers' script does."""
    whole = zlib.decompress(base64.b64decode(text))
    length = int.from_bytes(whole[:4], "little")

    def array(place, like=None):
        dtype, start, count, columns, colors = place
        size = np.dtype(dtype).itemsize
        planes = np.frombuffer(whole, "u1", count * columns * size, 4 + length + start)
        rows = planes.reshape(-1, count).T.copy().view(f"u{size}")
        if colors:
            rows[:, 0:3:2] += rows[:, 1:2]
        shared = 0 if like is None else min(like.shape[1], columns)
        if shared:
            rows[:, :shared] += like.view(rows.dtype)[:, :shared]
        rows[:, shared:] = rows[:, shared:].cumsum(axis=0, dtype=rows.dtype)
        return rows.view(dtype)

    return json.loads(whole[4 : 4 + length]), array


def texels_of(subject, mip):
    """A mip's "result", what the encoder was "given", and the "file" if that is another."""
    header, array = open_parcel(subject.parcels[mip["parcel"]["name"]])
    entries, found = header[mip["at"]], {}
    for name, entry in entries.items():
        found[name] = array(entry["texels"], found["given"] if entry["like"] else None)
    return {name: found[name].reshape(*entries[name]["window"][:1:-1], -1) for name in found}


def rows(section):
    """The text of its first table."""
    table = next(block for block in section.blocks if hasattr(block, "head"))
    return [[getattr(cell, "text", cell) for cell in row] for row in table.rows]
