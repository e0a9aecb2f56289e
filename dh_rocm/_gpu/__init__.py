"""GPUs: the tables, target IDs, target lists, targets in file names, and this machine."""
