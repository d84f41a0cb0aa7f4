"""Textures: read an image, make its mips, compress them and write DDS."""
