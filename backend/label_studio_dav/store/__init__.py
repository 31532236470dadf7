"""Our mirror of Label Studio, the results, and what only we know. Values go in and out as plain JSON."""

from label_studio_dav.store.database import Store
from label_studio_dav.store.project import ProjectStore

__all__ = ["ProjectStore", "Store"]
