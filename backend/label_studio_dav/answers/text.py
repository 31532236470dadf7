"""Free text: `TextArea`. Words are compared without case or punctuation, and the consensus keeps both."""

import re
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist
from scipy import sparse

from label_studio_dav.answers.ballots import Ballots
from label_studio_dav.answers.cells import code, objects
from label_studio_dav.answers.inputs import FitInputs
from label_studio_dav.answers.kind import Answer, Control, Item
from label_studio_dav.answers.merger import Merged, Merger
from label_studio_dav.consensus.kinds import rasa, transcripts
from label_studio_dav.consensus.kinds.alignment import GAP, Alignment, Sequences, align
from label_studio_dav.consensus.kinds.panel import Panel, close_enough, tally, total
from label_studio_dav.errors import InputError

MAX_WORDS = 5_000
MAX_ANSWERS = 500
MAX_TASK_WORDS = 50_000

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Japanese and Chinese put no spaces between words, so each character counts as one."""
_TOKEN = re.compile(rf"\s*(?:[{_UNSPACED}][^\w\s]*|[^\s{_UNSPACED}]+)")
_TAIL = re.compile(r"(?<=[^\s.,;:!?…。、，！？])[.,;:!?…。、，！？]+$")
_PUNCTUATION = re.compile(r"[^\w'\u0300-\u036f\u0900-\u0963\u0966-\u0eff]")


@dataclass(frozen=True)
class _Words:
    """The votes as word ids, and each word's `spelling`: a place in `spellings`, with its space and punctuation."""

    sequences: Sequences
    lists: list[Sequence[int]]
    spelling: np.ndarray
    spellings: list[str]


class Text(Merger):
    """An answer is a string. The entries of a `TextArea` that takes several are its lines."""

    name = "text"
    methods = ("auto", "rover", "rasa", "hrrasa")

    def tidy(self, frame: pd.DataFrame, table: str) -> pd.DataFrame:
        frame = frame[frame["label"].notna()]
        return frame.assign(label=[str(text).strip() for text in frame["label"].tolist()])

    def merge(self, ballots: Ballots, inputs: FitInputs) -> Merged:  # type: ignore[override]
        inputs.refuse(self.name, "classes")
        panel, texts = ballots.panel, ballots.column("label")
        words = _words(ballots, texts)
        stray = _strays(panel, words.lists)
        cells = align(words.sequences, stray.round(9))
        if inputs.method in ("rasa", "hrrasa"):
            winner, weight = _nearest(panel, words.sequences, hybrid=inputs.method == "hrrasa")
            reading = transcripts.Reading(total(cells.slot, cells.word * np.isin(cells.vote, winner), 0), weight)
            label = np.full(panel.n_tasks, None)
            label[panel.task[winner]] = objects(texts)[winner]
        else:
            plain = inputs.method == "rover"
            reading = transcripts.rover(panel, cells) if plain else transcripts.weighted_rover(panel, cells, stray)
            label = _spell(panel, cells, reading, words)
        label[panel.task[panel.gold]] = objects(texts)[panel.gold]

        length = total(cells.slot_task, reading.word != GAP, panel.n_tasks)
        confidence = close_enough(cells.slot_task, transcripts.slot_chances(panel, cells, reading), length)
        slips = total(cells.vote, cells.word != reading.word[cells.slot], len(panel))
        right = 1 - slips / np.maximum(length[panel.task], slips).clip(1)
        accuracy = panel.rate(right, np.ones(len(panel)), 0.9, 2)
        # Where there is no word to doubt, the doubt is whether there should be any.
        confidence *= np.where(length > 0, 1, -np.expm1(panel.by_task(np.log(1 - accuracy)[panel.annotator])))
        return Merged(label, confidence, panel.by_task(slips) > 0, {"accuracy": accuracy})

    def handles(self, control: Control) -> bool:
        return control.tag == "textarea" and control.whole_task

    def read(self, control: Control, items: list[Item], data: Mapping[str, Any]) -> Answer | None:
        entries = [item["value"]["text"] for item in items]
        text = "\n".join(entry if isinstance(entry, str) else "\n".join(entry) for entry in entries).strip()
        if len(text) > MAX_WORDS and len(_TOKEN.findall(text)) > MAX_WORDS:
            raise InputError(f"a text of more than {MAX_WORDS:,} words")
        return None if not text and control.flag("required") else text

    def write(self, control: Control, answer: Answer, data: Mapping[str, Any]) -> list[Item]:
        one_entry = control.attributes.get("rows", "1") != "1" or control.attributes.get("maxsubmissions") == "1"
        return [control.item({"text": [answer] if one_entry else answer.split("\n")})] if answer else []

    def describe(self, answer: Answer) -> str:
        return answer or "nothing"

    def distance(self, first: Answer, second: Answer) -> float:
        """Word edits, as a share of the longer text."""
        return Levenshtein.normalized_distance(*(list(map(_word, _TOKEN.findall(text))) for text in (first, second)))


def _tokens(text: str) -> list[str]:
    """The words of a text, each with the space before it."""
    if text.isascii() and text.isprintable() and "  " not in text:  # the same, several times as fast
        return f" {text}".replace(" ", "\0 ").split("\0")[1:] if text else []
    return _TOKEN.findall(" " + text)


def _word(token: str) -> str:
    """What is compared of a token. One that is all punctuation stands for itself."""
    word = token.strip().lower()
    return word if word.isalnum() else _PUNCTUATION.sub("", word.replace("’", "'")) or word


def _words(ballots: Ballots, texts: list[str]) -> _Words:
    panel = ballots.panel
    tokens: list[str] = []
    length = np.empty(len(texts), np.int64)
    for vote, own in enumerate(map(_tokens, texts)):
        tokens += own
        length[vote] = len(own)
    if length.max(initial=0) > MAX_WORDS:
        task = ballots.index[panel.task[length.argmax()]]
        raise InputError(f"An answer to task {task} has {length.max():,} words, and the limit is {MAX_WORDS:,}.")
    if panel.size.max(initial=0) > MAX_ANSWERS:
        task = ballots.index[panel.size.argmax()]
        raise InputError(f"Task {task} has {panel.size.max():,} answers, and the limit is {MAX_ANSWERS:,}.")
    if (written := panel.by_task(length)).max(initial=0) > MAX_TASK_WORDS:
        task = ballots.index[written.argmax()]
        raise InputError(f"The answers to task {task} have over {MAX_TASK_WORDS:,} words together, which is the limit.")
    spelling, spellings = code(tokens)
    word, vocabulary = code(list(map(_word, spellings)))
    # Longer words get higher ids, and so win ROVER's ties.
    ids = np.argsort(np.argsort(list(map(len, vocabulary)), kind="stable"))[word[spelling]] + 1
    sequences, flat = Sequences(panel.task, length, ids), array("q", ids.tobytes())
    places = zip(sequences.start.tolist(), length.tolist(), strict=True)
    return _Words(sequences, [flat[start : start + size] for start, size in places], spelling, spellings)


def _strays(panel: Panel, lists: list[Sequence[int]]) -> np.ndarray:
    """Each vote's mean distance from the votes on its task."""
    one, other = panel.votes_of(panel.task)
    one, other, votes = one[one < other], other[one < other], objects(lists)
    distance = cpdist(votes[one], votes[other], scorer=Levenshtein.normalized_distance, dtype=np.float64)
    return total(np.append(one, other), np.tile(distance, 2), len(panel)) / panel.size[panel.task]


def _nearest(panel: Panel, sequences: Sequences, *, hybrid: bool) -> tuple[np.ndarray, np.ndarray]:
    """RASA or HRRASA over unit vectors of words and word pairs."""
    counts = rasa.phrase_counts(sequences.length, sequences.words, 2)
    size = np.diff(counts.indptr)
    unit = sparse.csr_array((size.repeat(size) ** -0.5, counts.indices, counts.indptr), shape=counts.shape)
    products = rasa.inner_products(panel, unit)
    products.data[size[products.indices] + size.repeat(np.diff(products.indptr)) == 0] = 1  # empty answers agree
    if not hybrid:
        return rasa.rasa(panel, products)
    shared = rasa.inner_products(panel, rasa.phrase_counts(sequences.length, sequences.words, 4))
    one, other = panel.votes_of(panel.task)
    gleu = shared.data / np.maximum(shared.diagonal()[one], shared.diagonal()[other]).clip(1)
    return rasa.rasa(panel, products, rasa.local_reliability(panel, products, gleu))


def _spell(panel: Panel, cells: Alignment, reading: transcripts.Reading, words: _Words) -> np.ndarray:
    """Each task's text. A word is spelled and punctuated as in the votes that are closest to the consensus."""
    agrees = cells.word == reading.word[cells.slot]
    weight = reading.weight / (1 + total(cells.vote, ~agrees, len(panel)))
    weight *= 1 + 1e-4 * panel.annotator / panel.n_annotators  # so that one vote wins all the ties of a task
    slots = np.flatnonzero(reading.word != GAP)
    ends = np.cumsum(np.bincount(cells.slot_task[slots], minlength=panel.n_tasks)).tolist()
    said = np.flatnonzero((cells.word != GAP) & (reading.word != GAP)[cells.slot])
    slot, vote, position = cells.slot[said], cells.vote[said], cells.position[said]
    tails = [found[0] if (found := _TAIL.search(token)) else "" for token in words.spellings]
    bodies = [token.removesuffix(tail) for token, tail in zip(words.spellings, tails, strict=True)]
    # What follows a word depends less on the word than on its place, such as at the end of the text.
    closes = np.isin(slot, slots[np.diff(cells.slot_task[slots], append=-1) != 0])
    fits = closes == (position == (words.sequences.start + words.sequences.length - 1)[vote])
    tokens = np.full(len(slots), "", object)
    for parts, worth in ((bodies, agrees[said]), (tails, (0.01 + fits) * (1 + agrees[said]))):
        part, names = code(parts)
        part = part[words.spelling[position]]
        tokens += objects(names)[part[tally(slot, part, weight[vote] * worth)[0]]]
    texts = objects(["".join(tokens[start:end]).strip() for start, end in zip([0, *ends], ends, strict=False)])
    texts[panel.size == 0] = None
    return texts
