"""The one thing that the lead should do next, at any stage from an empty project to delivery."""

from collections.abc import Iterator
from dataclasses import dataclass

from label_studio_dav.plurals import count, lower_bound, percent

STAGES = ("Set up", "Label", "Review", "Deliver")
ALL_BY_EXPERTS = "Experts gave or checked every label. How often the experts themselves are right is not measured."
EARLY_AUDIT = 10
"""While the team is at work, the audit is worth a sitting once this many of its tasks wait."""
CONFUSED_TASKS = 10
CONFUSED_SHARE = 0.15
"""Two classes need better guidelines if they meet on that many tasks, and this share of those with several votes."""
WORTH_STEERING = 0.1
"""The share of a fixed overlap's votes that steering should save, for it to be suggested."""


@dataclass(frozen=True)
class Confusion:
    """The two classes that people disagree between most, on so many `tasks` of the `shared` ones."""

    control: str
    classes: tuple[str, str]
    tasks: int
    shared: int


@dataclass(frozen=True)
class Progress:
    """Where a project stands.

    Attributes:
        updating: Whether a change of the lead's, such as a setting or a review, has yet to take effect.
        behind: Whether votes have yet to be counted, or tasks to be opened for more.
        refitting: Whether the labels may yet move, as the next fit learns from the latest votes and reviews.
        shared: Tasks with several votes.
        queued: Tasks in Label Studio's queue.
        stranded: Whether the team has seen all of those.
        saving: The share of the fixed overlap's votes that steering would save by the finish.
        flagged: The names of the annotators whose work has a flag and still counts.
        to_audit: Drawn tasks that wait for a review.
        to_decide: Tasks in the review queue.
        unlabelled: Tasks without any label.
        accuracy: The audit's estimate for the labels, if it backs one, and `at_least` its bound.
        delivered: Whether the latest export and the latest report are of today's labels.
        dismissed: The `key` of each step that the lead has passed over.
    """

    failing: bool = False
    updating: bool = False
    behind: bool = False
    refitting: bool = False
    has_questions: bool = True
    tasks: int = 0
    annotations: int = 0
    shared: int = 0
    overlap: int = 1
    steering: bool = False
    queued: int = 0
    stranded: bool = False
    saving: float = 0
    confusion: Confusion | None = None
    flagged: tuple[str, ...] = ()
    to_audit: int = 0
    to_decide: int = 0
    unlabelled: int = 0
    target: float = 0.95
    accuracy: float | None = None
    at_least: float = 0
    all_by_experts: bool = False
    delivered: bool = False
    dismissed: frozenset[str] = frozenset()

    @property
    def proved(self) -> bool:
        """Whether the audit proves the target for all tasks, with those that lack a label counted as wrong."""
        labelled = 1 - self.unlabelled / max(self.tasks, 1)
        return self.accuracy is not None and self.at_least * labelled >= self.target - 1e-9


@dataclass(frozen=True)
class NextStep:
    """What to do and why. A step with a `key` may be passed over, and comes back if its key changes."""

    name: str
    stage: str | None
    title: str
    reason: str
    key: str | None = None


_WAIT = NextStep("wait", None, "Updating the labels", "The next step appears here as soon as that is done.")


def next_step(progress: Progress) -> NextStep:
    """The first step that applies and that the lead has not passed over."""
    return next(step for step in _steps(progress) if step.key not in progress.dismissed)


def _steps(now: Progress) -> Iterator[NextStep]:
    if now.failing:
        yield NextStep(
            "repair", None, "Fix the error that stopped the consensus", "The labels are not updated until then."
        )
    if now.updating:
        yield _WAIT
    yield from _setting_up(now)
    if not now.proved:
        yield from _labelling(now)
        yield from _reviewing(now)
    if (now.behind or now.refitting) and not now.queued:
        yield _WAIT
    yield _delivering(now)


def _setting_up(now: Progress) -> Iterator[NextStep]:
    if not now.has_questions:
        reason = "The project has no question yet whose answers can be merged."
        yield NextStep("interface", "Set up", "Set up the labelling interface", reason)
    if not now.tasks:
        reason = "The project has no tasks yet. They appear here a few seconds after you import them."
        yield NextStep("import", "Set up", "Import your tasks", reason)
    if now.overlap == 1 and not (now.steering or now.shared or now.proved):
        reason = (
            "Each task goes to one person, so nobody catches their mistakes. Steering asks another person only where "
            "a label is in doubt. A fixed overlap asks the same number of people on every task."
        )
        yield NextStep("overlap", "Set up", "Get second opinions", reason, "overlap")
    if not now.annotations and now.accuracy is None:
        reason = (
            "Send them the link from Add Members in Label Studio. They should work through Label All Tasks, where "
            "nobody sees a colleague's answer."
        )
        yield NextStep("invite", "Set up", "Invite your annotators", reason)


def _labelling(now: Progress) -> Iterator[NextStep]:
    if not now.queued:
        return
    for name in now.flagged:
        reason = "Their answers look careless. Go through a few tasks with them, or exclude their work."
        yield NextStep("flagged", "Label", f"Look at the work of {name}", reason, f"flagged {name}")
    if (pair := now.confusion) and pair.tasks >= max(CONFUSED_TASKS, CONFUSED_SHARE * pair.shared):
        title = "Fix the guidelines for “{}” and “{}”".format(*pair.classes)
        reason = (
            f"People disagree between these two on {pair.tasks:,} of the {count(pair.shared, 'task')} with several "
            "votes. A rule for such cases helps more than further votes."
        )
        yield NextStep("guidelines", "Label", title, reason, " ".join(["guidelines", pair.control, *pair.classes]))
    if now.stranded:
        return
    if now.to_audit >= EARLY_AUDIT:
        yield _audit(now, "Label")
    if now.shared and not now.steering and now.overlap > 1 and now.saving >= WORTH_STEERING:
        reason = f"It should save about {percent(now.saving)} of the votes, by closing tasks that are settled."
        yield NextStep("steer", "Label", "Turn on steering", reason, "steer")
    reason = f"The queue holds {count(now.queued, 'task')}, and you have nothing to do for now."
    yield NextStep("label", "Label", "Let the team label", reason, f"label {now.annotations}")


def _reviewing(now: Progress) -> Iterator[NextStep]:
    if now.behind:
        yield _WAIT
    if now.to_audit:
        yield _audit(now, "Review")
    if now.to_decide:
        reason = (
            f"The votes do not settle {count(now.to_decide, 'task')}. You see each vote, and your decision is final."
        )
        yield NextStep("decide", "Review", "Decide the disputed tasks", reason, "decide")
    target = _plain(now.target)
    if now.accuracy is None:
        reason = (
            "Annotators can agree and still be wrong. Check a random sample to measure how accurate the labels are."
        )
        yield NextStep("draw", "Review", "Audit a random sample", reason, "draw")
    elif now.accuracy < now.target:
        reason = (
            f"About {percent(now.accuracy, 1)} of the labels are right, and the target is {target}. The report works "
            "out how many more labels an expert must check."
        )
        yield NextStep("short", "Review", "Close the gap to your target", reason, "short")
    elif now.at_least < now.target:
        reason = (
            f"About {percent(now.accuracy, 1)} of the labels are right, but the sample so far proves only "
            f"{lower_bound(now.at_least)}, and the target is {target}."
        )
        yield NextStep("top_up", "Review", "Add more tasks to the audit", reason, "top_up")


def _audit(now: Progress, stage: str) -> NextStep:
    reason = (
        f"Label {count(now.to_audit, 'random task')} yourself, without seeing the votes. That shows how accurate the "
        "labels are, and which annotators to trust."
    )
    return NextStep("audit", stage, "Review the audit", reason)


def _delivering(now: Progress) -> NextStep:
    if now.accuracy is None:
        reason = "No audit has measured the accuracy, and the report says so."
    elif now.all_by_experts:
        reason = ALL_BY_EXPERTS
        reason += f" No label exists for {count(now.unlabelled, 'task')}." if now.unlabelled else ""
    else:
        verdict = "meets" if now.proved else "does not prove"
        reason = f"At least {lower_bound(now.at_least)} of the labels are right, with 95% confidence."
        reason += f" No label exists for {count(now.unlabelled, 'task')}." if now.unlabelled else ""
        reason += f" That {verdict} your target of {_plain(now.target)}."
    if now.delivered:
        return NextStep("delivered", "Deliver", "The labels and their report are ready", reason)
    return NextStep("export", "Deliver", "Export the labels and get the report", reason)


def _plain(share: float) -> str:
    return f"{100 * share:g}%"
