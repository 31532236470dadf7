"""What a person can say about their files where the files do not say it themselves."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ReadOptions:
    """Each attribute is the command-line option of the same name.

    Attributes:
        kind: The kind of answer. By default the control's, or else `choice`.
        key: The column, or the field of an export's task data, that identifies a task; or several, between commas.
        config: The project's labelling config, as an XML file.
        control: The control of an export, or the column of a table, that holds the answers.
        annotator: The column that names the annotator, in a table with a row a vote.
        annotators: The annotators' columns, in a table with a row a task.
        classes: Every allowed label, where some have no vote.
        fields: The columns or fields that are content. An empty tuple means none.
        missing: Further ways in which the files write "no vote".
        blank: The answer that an empty cell stands for, where it is one.
        repeats: What an annotator's several answers to one task are: `last` counts, or each is a `separate` person's.
        exact: Take labels and annotators as they are spelled, with no merging of letter case.
        ground_truth: Whose ground-truth flags in an export are gold: `ignore`, `marked` or `all`.
        sheet: The sheet to read, in workbooks that have one of this name; or several, between commas.
        for_llm: Choose the fields that are content even for a kind that has no domain vote.
        encoding: Of CSV and TSV files.
    """

    kind: str | None = None
    key: str | None = None
    config: Path | None = None
    control: str | None = None
    annotator: str | None = None
    annotators: tuple[str, ...] = ()
    fields: tuple[str, ...] | None = None
    missing: tuple[str, ...] = ()
    exact: bool = False
    ground_truth: str = "ignore"
    sheet: str | None = None
    for_llm: bool = False
    encoding: str = "utf-8"
    blank: str | None = None
    repeats: str | None = None
    classes: tuple[str, ...] = ()

    @property
    def key_parts(self) -> list[str]:
        """The names in `key`."""
        return [part.strip() for part in self.key.split(",")] if self.key else []
