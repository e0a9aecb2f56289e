"""Thin copies of files, folders and packages: what to leave out, and the writing."""
