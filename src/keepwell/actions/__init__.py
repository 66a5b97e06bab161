"""The approval gate and its ledger."""
