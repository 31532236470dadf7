"""The tools whose files are known by their columns. Each is a module with a `read`, and a line in `FORMATS`."""

from collections.abc import Callable

from label_studio_dav.files.formats import appen, doccano, label_studio_flat, mturk, potato, prodigy, qualtrics, toloka
from label_studio_dav.files.formats.platform_table import PlatformTable
from label_studio_dav.files.options import ReadOptions
from label_studio_dav.files.table import Export, Table
from label_studio_dav.studio.config import Config

FORMATS: tuple[Callable[[Table], PlatformTable | None], ...] = (
    mturk.read,
    toloka.read,
    appen.read,
    prodigy.read,
    potato.read,
    doccano.read,
)


def recognised(table: Table, options: ReadOptions, config: Config | None) -> Table | PlatformTable | Export:
    """A table as the tool that wrote it means it, or else as it is."""
    table = qualtrics.as_survey(table, options)
    if options.annotators or table.frame.empty:
        return table
    if export := label_studio_flat.read(table, options, config):
        return export
    known = next(filter(None, (read(table) for read in FORMATS)), None)
    return known if known and (known.certain or options.kind != "multi") else table
