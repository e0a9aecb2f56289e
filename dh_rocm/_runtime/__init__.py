"""The HIP runtime: what each release loads, and the installed one on stand-in GPUs."""
