# Query by example alone.
method: null
scored: cov
scorers: {}
