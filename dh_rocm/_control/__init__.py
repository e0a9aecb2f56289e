"""debian/control: its text, the configuration in it, and the stanzas that dh-rocm generates."""
