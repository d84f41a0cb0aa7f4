"""The compilers, behind the one interface in `base`."""
