"""What a whole task needs next, from what each of its controls does."""

from label_studio_dav.pipeline.evidence import Evidence
from label_studio_dav.store.outcomes import Outcome


def with_needs(evidence: Evidence, outcome: Outcome, *, has_blanks: bool) -> Outcome:
    """Set `next` and `review_priority`. A task `has_blanks` if some control still wants an answer."""
    brief = evidence.briefs[outcome["task"]]
    settings = evidence.settings
    verdicts = [verdict for verdict in outcome["answers"].values() if not verdict.get("rejected")]
    is_unproven = settings.budget == "steer" and outcome["source"] != "gold" and evidence.stands_alone(outcome["task"])
    if is_unproven and outcome["status"] == "settled":
        outcome["status"] = "open"
    steps = {verdict["next"] for verdict in verdicts}
    wants_vote = "vote" in steps or has_blanks or is_unproven or (not verdicts)
    wants_vote = wants_vote or (outcome["source"] == "model" and outcome["status"] != "settled")
    if brief.unclaimed:
        outcome["next"] = "unknown"
    elif outcome["review"] or (outcome["source"] == "gold" and not has_blanks):
        outcome["next"] = "review" if outcome["status"] == "disputed" else "none"
    elif wants_vote and outcome["votes"] < settings.max_votes and not any(v.get("contested") for v in verdicts):
        outcome["next"] = "vote"
    else:
        outcome["next"] = "none" if outcome["status"] == "settled" else "review"
    outcome["review_priority"] = sum(verdict["review_priority"] for verdict in verdicts)
    return outcome
