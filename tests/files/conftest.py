import json

import pytest

from label_studio_dav.files import ReadOptions, load_inputs


@pytest.fixture
def save(tmp_path):
    """Writes text, bytes, or records as JSON Lines."""

    def write(content, name="votes.csv"):
        if isinstance(content, list):
            content = "\n".join(map(json.dumps, content))
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read():
    """The inputs in some files, with their votes as a sorted list in `rows` and their notes as one text in `said`."""

    def load(*paths, gold=None, **options):
        inputs = load_inputs(paths, gold=gold, options=ReadOptions(**options))
        votes = inputs.votes.dropna(subset=inputs.kind.columns[-1])
        columns = [
            name for name in dict.fromkeys(["task", "annotator", *inputs.kind.columns, "label"]) if name in votes
        ]
        inputs.rows = sorted(votes[columns].itertuples(index=False, name=None), key=str)
        inputs.said = " ".join(inputs.notes)
        return inputs

    return load
