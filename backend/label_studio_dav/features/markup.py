"""The words that a browser shows for a piece of HTML."""

from html.parser import HTMLParser

_HIDDEN = {"script", "style", "template", "title"}
_INLINE = {"a", "abbr", "b", "code", "em", "font", "i", "mark", "s", "small", "span", "strong", "sub", "sup", "u"}


class _VisibleText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._hidden_by: str | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _HIDDEN and self._hidden_by is None:
            self._hidden_by = tag
        if tag not in _INLINE:
            self.pieces.append(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._hidden_by:
            self._hidden_by = None
        if tag not in _INLINE:
            self.pieces.append(" ")

    def handle_data(self, data: str) -> None:
        if self._hidden_by is None:
            self.pieces.append(data)


def visible_text(html: str) -> str:
    """Plain text, without tags, scripts or styles, and with entities decoded."""
    parser = _VisibleText()
    parser.feed(html.replace("<![", "<!-["))  # older Pythons raise on a marked section that they do not know
    parser.close()
    return " ".join("".join(parser.pieces).split())
