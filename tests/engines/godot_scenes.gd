# Runs inside Godot 3: loads each imported model, and prints its meshes with materials and bounds.
extends SceneTree

func _init():
	var found = {}
	for path in parse_json(OS.get_environment("MODELS")):
		var scene = load("res://" + path)
		found[path] = describe(scene.instance(), Transform(), {}) if scene else null
	print("SCENES ", to_json(found))
	quit()

func describe(node, world, meshes):
	if node is Spatial:
		world = world * node.transform
	if node is MeshInstance:
		var box = world.xform(node.get_aabb())
		var materials = []
		for surface in node.mesh.get_surface_count():
			var material = node.mesh.surface_get_material(surface)
			materials.append([material.resource_name, material.albedo_texture != null])
		var corners = [box.position.x, box.position.y, box.position.z, box.end.x, box.end.y, box.end.z]
		meshes[node.name] = {"materials": materials, "bounds": corners}
	for child in node.get_children():
		describe(child, world, meshes)
	return meshes
