"""Comparing trackers on annotated footage."""
