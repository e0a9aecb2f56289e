"""Files, programs, templates, and what the steps of one build tell each other."""
