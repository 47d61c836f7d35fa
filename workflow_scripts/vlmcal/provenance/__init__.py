"""Code digests and the sidecar that each job writes."""
