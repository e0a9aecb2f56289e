"""Sorts installed files into shared and per-GPU ones, and moves them to their packages."""
