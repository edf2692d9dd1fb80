"""Entities, whether a file gives them as offsets, as strings or as tags."""
