"""Moves an existing packaging to the add-on: dh-rocm migrate."""
