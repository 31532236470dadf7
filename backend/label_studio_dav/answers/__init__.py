"""The answer kinds. To add one, write a module with a subclass of `Kind` and list it here."""

from label_studio_dav.answers.choice import Choice
from label_studio_dav.answers.kind import Kind

KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in [
        Choice(),
    ]
}
