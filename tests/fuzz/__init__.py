"""Coverage-guided fuzzing of the binary parsers: "make fuzz"."""
