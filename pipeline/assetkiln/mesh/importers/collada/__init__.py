"""Static COLLADA, versions 1.4 and 1.5."""
