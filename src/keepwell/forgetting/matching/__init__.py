"""Which sentences give a fact away. Start at rules.py."""
