"""Short-term memory: transcripts, leases, checkpoints and summaries."""
