import numpy as np
import pandas as pd

from label_studio_dav import aggregate
from label_studio_dav.features import read_content
from label_studio_dav.studio.config import parse_config


def series(random, label):
    time = np.arange(random.integers(80, 160))
    shape = {"up": time / len(time), "down": -time / len(time), "wave": 0.4 * np.sin(time + random.uniform(0, 6))}[
        label
    ]
    return {"at": time.tolist(), "value": (shape + random.normal(random.normal(0, 2), 0.15, len(time))).tolist()}


def test_a_series_tells_the_label_of_a_task_without_votes():
    random = np.random.default_rng(0)
    truth = random.choice(["up", "down", "wave"], 120)
    tasks = pd.DataFrame({"task": range(120), "series": [series(random, label) for label in truth]})
    votes = pd.DataFrame([(task, who, truth[task]) for task in range(80) for who in "ab"])
    shown = parse_config('<View><TimeSeries name="s" value="$series" valueType="url"/></View>').fields
    result = aggregate(votes.set_axis(["task", "annotator", "label"], axis=1), read_content(tasks, types=shown))
    assert (result.labels.label[80:] == truth[80:]).mean() >= 0.95


def test_a_file_reads_as_the_same_series_in_the_task_does_and_a_bad_one_costs_only_its_task(tmp_path):
    first, second = (series(np.random.default_rng(0), label) for label in ("up", "wave"))
    pd.DataFrame(first).to_csv(tmp_path / "a.csv", sep=";", index=False)
    (tmp_path / "b.csv").write_text("only,words\nin,here\nand,here\n")
    cells = [first, str(tmp_path / "a.csv"), second, str(tmp_path / "b.csv")]
    content = read_content(pd.DataFrame({"task": range(4), "series": cells}), types={"series": "series"})
    (block,) = content.features.blocks
    assert np.allclose(block.matrix[0], block.matrix[1]) and not np.allclose(block.matrix[0], block.matrix[2])
    assert content.unreadable == {3: "series: the time series has no column of numbers"}
