"""Textures: read an image, make its mips, compress them and write a texture file."""
