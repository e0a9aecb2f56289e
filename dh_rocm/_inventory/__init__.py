"""From paths to the device code in them: files, folders, .deb and .changes."""
