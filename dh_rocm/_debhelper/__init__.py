"""The only code that knows debhelper's protocol: its options, files and sequence."""
