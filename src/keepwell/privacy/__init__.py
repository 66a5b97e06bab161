"""Detectors and the memory policy. No SQL and no LangChain."""
