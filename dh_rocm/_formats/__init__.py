"""Readers for the containers of device code: one module a container, all on one bounded window."""
