"""Prodigy's `db-out`: a record an answer. `answer` is the button that was pressed, and only sometimes the label."""

from label_studio_dav.files import cells
from label_studio_dav.files.formats.platform_table import PlatformTable
from label_studio_dav.files.table import Table

_BINARY_VIEWS = ("classification", "ner", "spans", "pos", "dep", "text", "image", "html", "audio", "diff", "compare")
_LISTS = ("accept", "spans", "audio_spans")
_TEXTS = ("user_input", "transcript")
_SHOWN = ("text", "image", "audio")


def read(table: Table) -> PlatformTable | None:
    """As in Prodigy's own review: a binary question is its task hash, and any other its input, where accepted."""
    frame = table.frame
    if "answer" not in frame or not (hashes := [name for name in ("_input_hash", "_task_hash") if name in frame]):
        return None
    view = cells.lowered(table, "_view_id")
    button = cells.lowered(table, "answer")
    given = [name for name in (*_LISTS, *_TEXTS) if cells.filled(table, name).any()]
    binary = not given or view.isin(_BINARY_VIEWS).all()
    answers = ["answer"] if binary else given
    # An accepted record with nothing marked has no list at all.
    table = table.with_columns({at: cells.as_text(frame[at]).replace("", "[]") for at in answers if at in _LISTS})
    key = hashes[-1] if binary else hashes[0]
    if "id" in frame:  # the more readable, where it tells the same tasks apart
        pairs = frame[["id", key]].map(str).drop_duplicates()
        key = "id" if (pairs.nunique() == len(pairs)).all() else key
    several = cells.lowered(table, "config").str.contains('"choice_style": "multiple"').any()
    return PlatformTable(
        "Prodigy",
        table,
        [key],
        next((name for name in ("_annotator_id", "_session_id") if cells.filled(table, name).all()), None),
        answers,
        [name for name in (*_SHOWN, "label", "meta") if name in frame],
        [] if binary and frame[hashes[0]].nunique() < frame[hashes[-1]].nunique() else _SHOWN,
        kind="multi" if several and answers == ["accept"] else "text" if set(answers) <= set(_TEXTS) else None,
        left_out={"ignored": button == "ignore", "rejected": (button == "reject") & (not binary)},
        notes=["The relations between spans are left out."] if cells.filled(table, "relations").any() else [],
    )
