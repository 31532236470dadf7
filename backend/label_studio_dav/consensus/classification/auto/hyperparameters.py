"""The constants of the default model."""

from dataclasses import dataclass


@dataclass
class Hyperparameters:
    """To try another value in a study, set it on `HYPER`: each is read when it is used."""

    # The annotator model
    prior_accuracy: float = 0.8
    """Of an annotator of whom nothing is known."""
    level_width: float = 1.0
    """Of the Gaussian prior on the typical annotator's skill, in log-odds."""
    skill_width: float = 1.0
    """The same, on each annotator's skill."""
    bias_width: float = 0.55
    """The same, on each annotator's leaning toward a label."""
    pattern_width: float = 0.7
    """The same, on the shared pattern of confusions."""
    form_strength: int = 100
    """What the shared form is worth against an annotator's own counts, in votes for each class."""

    # Subtypes, for two classes
    n_subtypes: int = 6
    """Of each class."""
    subtype_steps: int = 30
    """Of variational Bayes."""
    subtype_share: float = 0.6
    """Their share of the log-likelihood."""

    # Learning
    steps: int = 20
    """Of EM on the votes alone."""
    quick_steps: int = 2
    """Enough for the confidence of labels that another method gives from the votes alone."""
    rounds: int = 2
    """How often the blend and the annotators are fitted in turn."""
    round_steps: int = 5
    """Of EM, in each round."""
    relearning: int = 2
    """How often the kernels learn again from the consensus. More would drift toward their own output."""
    anchor: float = 0.15
    """The share of a task with n votes, times n², that EM goes on reading as it did at the start."""
    lone_per_check: int = 20
    """How many lone votes count for each task with a second vote or gold."""
    correction_weight: float = 0.1
    """Of a task whose only own votes are changed prefills, which hold people's slips and none of their assent."""
    least_tasks: int = 5
    """To learn from the content."""

    # The blend of the voters
    shared_bias: float = 0.03
    """The gain, in nats a task, that content can show by predicting the annotators' shared mistakes alone."""
    penalty: float = 2.0
    """The price of a unit of weight, in nats."""
    weak_penalty: float = 0.02
    """A further price for each task, for a voter with a validation score of 0."""
    shares_strength: int = 100
    """How many tasks the expected shares of the classes are worth, at most."""

    # The skill prior, at one vote a task
    skill_shifts: tuple[float, ...] = (0, 0.6, 1.2, 1.9)
    """Those that are tried, in log-odds: from an accuracy of 80% to 97%."""
    deference: float = 9.0
    """The evidence, in nats, that it takes to give up one unit of log-odds."""
    blunders: float = 0.1
    """How often the content misleads, however sure the domain vote is."""
    enough_checks: int = 100
    """With this many tasks that have a second vote or gold, they alone decide."""

    # Confidence
    correlation: float = 0.1
    """Annotators share mistakes, so n votes count as n / (1 + correlation · (n - 1))."""
    caution: float = 0.7
    """Where there are votes, log-odds above 1 count for this much, as they proved to on real crowds."""
    misleading: float = 0.1
    """Of the crowd's mistakes, the share that comes from tasks which mislead annotators and content alike."""
    unverified: float = 0.06
    """Doubt in every label while neither overlap, gold nor content can check a single vote."""


HYPER = Hyperparameters()
