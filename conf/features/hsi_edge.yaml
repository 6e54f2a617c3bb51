_target_: scenecov.features.HSIEdgeHistogram
bins: [36, 32, 16]
edge_bins: 72
threshold: 32.0
