"""The names, relations, prefixes and alternatives of packages. Nothing here reads or writes a file."""
