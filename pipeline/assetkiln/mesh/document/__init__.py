"""What the scene's JSON says: its hierarchy, materials, references and extensions."""
