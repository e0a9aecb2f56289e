"""The ways to ship a stanza's files."""
