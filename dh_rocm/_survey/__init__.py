"""Which GPUs many packages serve: dh-rocm diff and dh-rocm archive."""
