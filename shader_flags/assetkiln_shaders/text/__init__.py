"""From files to tokens: reading a shader and its includes, and preprocessing them for Slang."""
