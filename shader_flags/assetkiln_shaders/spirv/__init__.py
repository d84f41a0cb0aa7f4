"""Reading and editing SPIR-V, whichever compiler made it."""
