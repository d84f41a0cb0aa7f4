"""Reads a report's pages, and makes a kind's sections in this process."""

import base64
import html
import importlib
import io
import re

import numpy as np
from PIL import Image

from assetkiln.report.names import page_name
from assetkiln.report.sections import Subject
from support import cooking

MARKUP = "<img src=x onerror=alert(1)></script><b>&amp;\"'"


def page(out, source=None):
    name = page_name(source) if source else "index.html"
    return (out / "report" / name).read_text("utf-8")


def words(markup):
    """A page's text, with single spaces where its tags were."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def images(markup):
    found = re.findall(r'src="data:image/(?:png|webp);base64,([^"]*)"', markup)
    return [pixels(base64.b64decode(text)) for text in found]


def pixels(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGBA"))


def sections(step, path, **settings):
    """Cook one file, and return its page's sections by title."""
    cooked = cooking.cook(step, path, **settings)
    context, typed, _ = cooking.open_step(step, path, settings)
    subject = Subject(cooked, context, typed)
    made = (make(subject) for make in importlib.import_module(step.page).SECTIONS)
    return {section.title: section for section in made if section}


def rows(section):
    """The text of its first table."""
    table = next(block for block in section.blocks if hasattr(block, "head"))
    return [[getattr(cell, "text", cell) for cell in row] for row in table.rows]
