"""Any word as a vector, and how much of a region it names. Nothing here imports torch, so a search starts quickly."""
