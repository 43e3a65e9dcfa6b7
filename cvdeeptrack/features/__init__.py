"""Pixels to arrays: patches, gradient and colour channels."""
