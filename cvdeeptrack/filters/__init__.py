"""Numba estimators: particles, correlation, colour and scale."""
