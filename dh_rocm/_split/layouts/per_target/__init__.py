"""After per-target builds: a prefix for each target, and alternatives that lead into one of them."""
