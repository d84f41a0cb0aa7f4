"""Levels of detail and meshlets."""
