"""What an assistant is made of, less the model. Building it imports no LangChain."""

from keepwell.documents.library import Documents
from keepwell.memory.policy.policy import Screen, load_policy
from keepwell.memory.recall import Recall
from keepwell.memory.repository import Memories
from keepwell.memory.search import MemorySearch
from keepwell.search.embedders.loading import load_embedder
from keepwell.settings import Settings
from keepwell.storage.database import Database
from keepwell.storage.indexes import Indexes
from keepwell.threads.leases import Leases
from keepwell.threads.search import ConversationSearch


class Parts:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        embedder = load_embedder(settings.embedder)
        self.screen = Screen(load_policy(settings.policy), embedder)
        self.db = Database(settings.home, settings.database.get_secret_value() if settings.database else None)
        self.indexes = Indexes(self.db, embedder, settings.search)
        self.leases = Leases(self.db, settings.threads.lease_seconds)
        self.memories = Memories(self.db, self.indexes, self.screen)
        self.memory_search = MemorySearch(self.db, self.indexes)
        self.recall = Recall(self.memory_search, settings.memory.budget)
        self.conversations = ConversationSearch(self.db, self.indexes, self.screen)
        self.documents = Documents(self.db, self.indexes, settings.search)
