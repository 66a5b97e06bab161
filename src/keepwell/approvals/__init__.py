"""An action's life, from proposal to result. Start at gate.py."""
