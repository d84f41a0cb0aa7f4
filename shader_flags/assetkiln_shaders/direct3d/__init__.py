"""Reading DXIL and DXBC, so that reflection describes the bytecode that ships."""
