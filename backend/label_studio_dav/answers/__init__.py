"""The answer kinds. To add one, write a module with a subclass of `Kind` and list it here."""

from label_studio_dav.answers.boxes import Boxes
from label_studio_dav.answers.by_item import ByItem
from label_studio_dav.answers.choice import Choice
from label_studio_dav.answers.ellipses import Ellipses
from label_studio_dav.answers.frames import Frames
from label_studio_dav.answers.html_spans import HtmlSpans
from label_studio_dav.answers.intervals import Intervals
from label_studio_dav.answers.kind import Kind
from label_studio_dav.answers.masks import Masks
from label_studio_dav.answers.multi import Multi
from label_studio_dav.answers.number import Number
from label_studio_dav.answers.option import Option
from label_studio_dav.answers.pairwise import Pairwise
from label_studio_dav.answers.paragraph_spans import ParagraphSpans
from label_studio_dav.answers.points import Points
from label_studio_dav.answers.series_spans import SeriesSpans
from label_studio_dav.answers.spans import Spans
from label_studio_dav.answers.text import Text
from label_studio_dav.answers.tracks import Tracks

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
        HtmlSpans(),
        ParagraphSpans(),
        Intervals(),
        Frames(),
        SeriesSpans(),
        Points(),
        Ellipses(),
        Tracks(),
        *map(ByItem, [Choice(), Option(), Multi(), Number(), Text()]),
    ]
}
