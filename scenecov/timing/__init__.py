"""The throughput benchmark: scenecov beside its peers, on the same input and threads."""
