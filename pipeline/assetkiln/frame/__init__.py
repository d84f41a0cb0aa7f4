"""Frames: choose render-target formats and place them in fast memory."""
