"""A LangChain embedder that needs no model: texts that share words point the same way."""

import zlib

from langchain_core.embeddings import Embeddings


class WordEmbeddings(Embeddings):
    """`salt` changes the vectors but not the name. `before` is called with each batch of texts."""

    def __init__(self, model="words", size=64, salt="", before=lambda texts: None):
        self.model = model
        self.size = size
        self.salt = salt
        self.before = before
        self.seen = []

    def embed_documents(self, texts):
        self.before(texts)
        self.seen += texts
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        vector = [0.0] * self.size
        for word in text.lower().split():
            vector[zlib.crc32(f"{word.strip('.,?!')}{self.salt}".encode()) % self.size] += 1
        return vector
