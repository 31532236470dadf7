"""Task content to matrices. Start with `read_content`."""

from label_studio_dav.features.cache import Cache
from label_studio_dav.features.columns import ContentType
from label_studio_dav.features.content import Content, read_content

__all__ = ["Cache", "Content", "ContentType", "read_content"]
