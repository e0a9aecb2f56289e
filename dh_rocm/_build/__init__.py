"""The builds of one source package: which there are, their settings, and their folders."""
