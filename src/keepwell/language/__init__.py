"""Words, sentences, dates and secrets in text. No SQL and no LangChain."""
