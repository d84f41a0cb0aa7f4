"""A model and its shaders: the layouts that they ask for, and its draw bundle.

Only a model whose settings name a shader or ask for a bundle imports this file.
"""

import posixpath
from typing import TYPE_CHECKING

from assetkiln.mesh.details import BundleEntry
from assetkiln.mesh.importers.formats import GLTF_SUFFIXES
from assetkiln.mesh.kmesh.layout import depth_attributes
from assetkiln.mesh.load import load
from assetkiln.mesh.scene import Primitive, Scene
from assetkiln.mesh.settings import MeshSettings
from assetkiln.mesh.shading import record
from assetkiln.mesh.shading.fit import Fitted, complete_for_shaders, fit
from assetkiln.mesh.shading.techniques import Techniques
from assetkiln.model import Context, Cooked
from assetkiln.paths import join

if TYPE_CHECKING:
    from assetkiln.mesh.kmesh.read import Kmesh
    from assetkiln.mesh.kmesh.tables import Tables

SUFFIX = ".bundle.json"


class Shaded:
    """A model that is loaded for its shaders."""

    fitted: Fitted  # once `fit` has been called

    def __init__(self, context: Context, settings: MeshSettings) -> None:
        self._context, self._settings = context, settings
        self._kmesh_name = posixpath.basename(context.source) + ".kmesh"
        self.source = load(context, settings, completed=False)
        self._techniques = Techniques(context, self.source.document, settings)
        is_gltf = context.source.lower().endswith(GLTF_SUFFIXES)
        complete_for_shaders(self.source, self._techniques, settings, is_gltf=is_gltf)

    def fit(self, scene: Scene) -> Fitted:
        """`scene` is what the passes made of `source`."""
        self.fitted = fit(scene, self._techniques, self._settings)
        return self.fitted

    def report(self) -> None:
        if rows := record.describe(self.fitted):
            self._context.describe(shading=rows)
        findings = record.findings(self.fitted, is_bundled=self._settings.bundle)
        for message in (*findings, *self._techniques.near_misses()):
            self._context.advise(message)

    @property
    def has_depth_shader(self) -> bool:
        return any(each.depth for each in self.fitted.fits.values())

    def depth_attributes(self, scene: Scene, primitive: Primitive) -> set[str]:
        return set(self.fitted.fits[primitive].depth or depth_attributes(scene, primitive))

    def cook_bundle(self, tables: "Tables", embedded: dict[str, int]) -> None:
        """Adds it to `tables`. `embedded` has the GPU bytes of each DDS that is the model's own."""
        from assetkiln.mesh.bundle import bake, figures, memory, text, write
        from assetkiln.mesh.kmesh.summary import gpu_span

        context, known = self._context, tables.joined()
        bundle = bake.bake(self.fitted.lean, known, self._techniques.of_material, self._settings)
        ring = write.add_bundle(tables, known, bundle, self._settings.bundle_constants)
        used = {join(context.source, image.path) for image in bundle.catalog.images if image.path}
        sizes = memory.model_memory(gpu_span(tables.counts), ring, used, embedded)
        entry = BundleEntry(
            path=context.emit(SUFFIX, text.to_json(tables.joined(), self._kmesh_name, sizes)),
            list_costs=[each.cost for each in bundle.lists],
            programs=tables.count("programs"),
            placements=tables.count("placements"),
            loose=tables.count("loose"),
            memory=sizes,
        )
        context.describe(bundle=entry)
        for name, (after, before) in figures.metrics(bundle).items():
            context.measure(name, after, before)
        for message in bundle.catalog.advice:
            context.advise(message)
        images = (image.path for image in self.fitted.source.images.values() if image.path)
        for source in filter(None, dict.fromkeys([context.source, *map(context.asset, images)])):
            context.tell("bundled", source)

    def verify_bundle(self, file: "Kmesh", entry: BundleEntry, cooked: Cooked) -> None:
        from assetkiln.mesh.bundle.text import to_json
        from assetkiln.mesh.verify.bundle import check_bundle
        from assetkiln.mesh.verify.documents import Mismatch

        check_bundle(self.fitted.lean, file)
        if cooked.read(entry.path) != to_json(file.tables, self._kmesh_name, entry.memory):
            raise Mismatch("its bundle's JSON is not the bundle in its .kmesh")
