"""One step per asset kind. Every build imports these, so heavy imports wait inside `cook`."""

# The profiles for engines that have a renderer of their own, and so no use for shaders or frames.
STOCK_ENGINES = ("web", "godot", "bevy", "unity", "unreal")
