"""The answer kinds. To add one, write a module with a subclass of `Kind` and list it here."""

from label_studio_dav.answers.boxes import Boxes
from label_studio_dav.answers.choice import Choice
from label_studio_dav.answers.kind import Kind
from label_studio_dav.answers.masks import Masks
from label_studio_dav.answers.multi import Multi
from label_studio_dav.answers.number import Number
from label_studio_dav.answers.option import Option
from label_studio_dav.answers.pairwise import Pairwise
from label_studio_dav.answers.spans import Spans
from label_studio_dav.answers.text import Text

KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in [
        Choice(),
        Option(),
        Multi(),
        Number(),
        Text(),
        Pairwise(),
        Spans(),
        Boxes(),
        Masks(),
    ]
}
