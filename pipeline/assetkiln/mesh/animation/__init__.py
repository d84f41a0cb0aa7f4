"""Animation clips: their tracks, how they play, and how few keys and bits they can do with."""
