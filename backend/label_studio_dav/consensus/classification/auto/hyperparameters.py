"""The constants of the default model. `benchmarks/ablation.py` measures what each part is worth."""

from dataclasses import dataclass

from label_studio_dav.consensus.core.priority import REPETITION


@dataclass
class Hyperparameters:
    """To try another value in a study, set it on `HYPER`: each is read when it is used."""

    # The annotator model
    prior_accuracy: float = 0.9
    """Of an annotator of whom nothing is known."""
    level_width: float = 1.0
    """Of the Gaussian prior on the typical annotator's skill, in log-odds."""
    skill_width: float = 0.8
    """The same, on each annotator's skill."""
    bias_width: float = 0.6
    """The same, on each annotator's leaning toward a label."""
    pattern_width: float = 0.2
    """The same, on the shared pattern of confusions."""
    form_strength: float = 100
    """What the shared form is worth against an annotator's own counts, in votes for each class."""
    hard_share: float = 0.1
    """The share of the tasks that are hard for everyone, until the votes say otherwise."""
    guessing: float = 0.7
    """How often a vote on a hard task is a guess."""
    shares_strength: float = 100
    """What the votes' own shares of the classes are worth as a prior on the true shares, in tasks, at most."""

    # Subtypes, for two classes
    n_subtypes: int = 6
    """Of each class."""
    subtype_steps: int = 30
    """Of variational Bayes."""
    subtype_share: float = 0.45
    """Their share of the log-likelihood."""

    # Learning
    steps: int = 20
    """Of EM on the votes alone. Half as many are taken where rounds with a domain vote follow."""
    quick_steps: int = 2
    """Enough for the confidence of labels that another method gives from the votes alone."""
    rounds: int = 3
    """How often the blend and the annotators are fitted in turn."""
    round_steps: int = 5
    """Of EM, in each round."""
    relearning: int = 2
    """How often the ridges learn again from the consensus. More would drift toward their own output."""
    correction_weight: float = 0.1
    """Of a task whose only own votes are changed prefills, which hold people's slips and none of their assent."""
    least_tasks: int = 5
    """To learn from the content."""

    # What it takes to overrule people
    shared_bias: float = 0.03
    """The gain, in nats a task, that content can show by predicting the annotators' shared mistakes alone."""
    penalty: float = 5.0
    """The price of a unit of a voter's weight, in nats."""
    model_credit: float = 0.6
    """The share that an outside model keeps of the weight with which it best predicts the votes."""
    deference: float = 2.8
    """The lead, in log-odds, that overrules a lone vote where the content is no help and nothing checks people."""
    deference_checks: int = 100
    """The number of tasks with a second vote or gold that halves this lead."""
    lone_per_check: float = 30
    """How many lone votes, set against the content, count as one such task."""
    majority_checks: float = 10
    """The number of such tasks that halves the lead it takes to overrule a majority, which starts at 1."""
    unvoted_gap: float = 0.5
    """Without a domain vote, a class that nobody chose trails the best one that somebody did by this, in log-odds."""

    # Confidence
    repetition: float = REPETITION
    """Annotators share mistakes, so n votes count as n / √(1 + repetition · (n - 1))."""
    caution: float = 0.68
    """Where there are votes, log-odds above 1 count for this much, as they proved to on real crowds."""
    misleading: float = 0.08
    """The share of tasks that mislead annotators and content alike, for each unit of the crowd's like mistakes."""
    unverified: float = 0.06
    """Doubt in every label while neither overlap, gold nor content can check a single vote."""


HYPER = Hyperparameters()
