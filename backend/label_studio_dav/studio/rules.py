"""What the admin, and the history of the labelling config, say about a project's annotations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from label_studio_dav.answers.kind import Item
from label_studio_dav.studio.repeater import Repeated, folded
from label_studio_dav.studio.results import relabelled
from label_studio_dav.studio.tasks import Annotation


@dataclass(frozen=True)
class Rules:
    """How annotations count.

    Attributes:
        ground_truth: Whose ground-truth flags are gold. Label Studio flags every imported annotation by itself,
            so `marked` leaves those out.
        exclusions: `annotator`, with `start` and `end` as inclusive ISO dates in UTC, or None for no bound.
        renames: What labels count as, by control and label. That may count as a third in turn.
        renamed_controls: Controls' names today, by their earlier ones.
        arrivals: When controls and labels joined the config. See `history.Arrivals`.
        experts: The users whose annotations and corrections are decisions.
        repeated: The controls that are inside a repeater.
    """

    ground_truth: Literal["ignore", "marked", "all"] = "ignore"
    exclusions: Sequence[Mapping[str, Any]] = ()
    renames: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    renamed_controls: Mapping[str, str] = field(default_factory=dict)
    arrivals: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    experts: Sequence[str] = ()
    repeated: Repeated = ()

    def excludes(self, annotator: str, at: str) -> bool:
        """Whether work by this annotator at this time is left out."""
        return any(
            rule["annotator"] in (annotator, annotator.partition("#")[0])
            and (rule["start"] or "") <= at[:10] <= (rule["end"] or "9999")
            for rule in self.exclusions
        )

    def is_gold(self, annotation: Annotation) -> bool:
        """Whether the annotation has a ground-truth flag that is to be believed."""
        trusted = self.ground_truth == "all" or (self.ground_truth == "marked" and not annotation["imported"])
        return annotation["ground_truth"] and trusted

    def is_by_expert(self, annotation: Annotation) -> bool:
        """Whether an expert gave it its result. Label Studio puts what names nobody under its importer's name."""
        if editor := annotation.get("edited_by"):
            return editor in self.experts
        return annotation["user"] in self.experts and not annotation["imported"]

    def today(self, result: list[Item]) -> list[Item]:
        """A result with its controls and labels under today's names."""
        result = folded(result, self.repeated)
        return [self._renamed(item) for item in result] if self.renames or self.renamed_controls else result

    def _renamed(self, item: Item) -> Item:
        name = str(item.get("from_name"))
        if name in self.renamed_controls:
            name = self.renamed_controls[name]
            item = {**item, "from_name": name}
        return relabelled(item, partial(_last_name, self.renames[name])) if name in self.renames else item


def name_chain(renames: Mapping[str, str], label: str) -> list[str]:
    """A label, what it counts as, what that counts as, and so on."""
    chain = [label]
    while chain[-1] in renames and renames[chain[-1]] not in chain:
        chain.append(renames[chain[-1]])
    return chain


def _last_name(renames: Mapping[str, str], label: str) -> str:
    return name_chain(renames, label)[-1]
