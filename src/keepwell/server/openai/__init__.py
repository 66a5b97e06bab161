"""OpenAI's chat completions, for clients that speak nothing else."""
