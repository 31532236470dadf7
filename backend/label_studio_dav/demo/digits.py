"""scikit-learn's handwritten digits (Alpaydin and Kaynak, UCI) as tasks, with the votes of simulated annotators."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

ACCURACIES = (0.95, 0.9, 0.85, 0.75, 0.65, 0.4)
"""Of each simulated annotator."""
MOST_VOTES = 3
UNLABELLED_SHARE = 0.1
_LOOKALIKES = np.array([6, 7, 3, 8, 9, 6, 5, 1, 3, 4])
_CHOICES = "".join(f'<Choice value="{digit}" hotkey="{digit}"/>' for digit in range(10))
CONFIG = f"""<View>
  <Header value="Which digit is this?"/>
  <Image name="image" value="$image" maxWidth="140px" zoom="false" zoomControl="false"/>
  <Choices name="digit" toName="image" showInline="true" required="true">{_CHOICES}</Choices>
</View>"""


@dataclass(frozen=True)
class Digit:
    """A task. `image` is a `data:` URI, and `votes` is by annotator, as numbered in `ACCURACIES`."""

    image: str
    truth: str
    votes: dict[int, str]


def simulate(count: int, random: np.random.Generator) -> list[Digit]:
    """Tasks with one to three votes, then some with none. Half of all mistakes name a digit that looks alike."""
    data = load_digits()
    digits = []
    for number, row in enumerate(random.permutation(len(data.target))[:count]):
        truth = data.target[row]
        votes = {}
        voters = 1 + number % MOST_VOTES if number < count * (1 - UNLABELLED_SHARE) else 0
        for annotator in random.choice(len(ACCURACIES), voters, replace=False).tolist():
            mistake = _LOOKALIKES[truth] if random.random() < 0.5 else (truth + random.integers(1, 10)) % 10
            votes[annotator] = str(truth if random.random() < ACCURACIES[annotator] else mistake)
        digits.append(Digit(_picture(data.images[row]), str(truth), votes))
    return digits


def _picture(ink: np.ndarray) -> str:
    """Eight by eight levels of ink, from 0 to 16, as a smooth dark stroke on white."""
    smooth = np.asarray(Image.fromarray(ink.astype(np.float32)).resize((64, 64), Image.Resampling.BICUBIC))
    grey = 255 - 15 * np.round(smooth.clip(0, 17)).astype(np.uint8)  # few shades keep the file small
    file = io.BytesIO()
    Image.fromarray(np.pad(grey, 8, constant_values=255)).save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
