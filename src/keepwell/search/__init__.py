"""Ranking by keywords and meaning. No SQL and no LangChain."""
