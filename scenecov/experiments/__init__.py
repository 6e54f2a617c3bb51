"""Cross-validated experiments: the feature cache, fitting, scoring and the report."""
