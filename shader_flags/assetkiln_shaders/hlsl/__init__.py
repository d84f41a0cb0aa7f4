"""HLSL as tokens: reading it, outlining it and respelling it for Slang."""
