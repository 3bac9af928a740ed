"""Models at the edges of what their formats can say. Most were found by scripts/fuzz."""
