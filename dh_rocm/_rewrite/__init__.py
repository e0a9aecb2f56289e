"""Rewrites one file so that it holds only some GPUs' code, and verifies the result."""
