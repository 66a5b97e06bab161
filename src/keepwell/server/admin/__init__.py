"""The administrators' routes. The guard keeps everyone else from their paths."""
