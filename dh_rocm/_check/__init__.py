"""From an inventory to findings."""
