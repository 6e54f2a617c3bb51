"""From words and examples to a ranking. It imports no torch."""
