"""Windows Python, DXC and Direct3D 11 under Wine. Tests use them through `support.windows`."""
