"""How precisely each attribute must be kept, and packing it to that."""
