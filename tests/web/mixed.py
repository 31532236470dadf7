"""A project with a control of every kind, answered by simulated annotators."""

import base64
import io

import numpy as np
from PIL import Image, ImageDraw

from label_studio_dav.answers import brush

WIDTH, HEIGHT = 160, 100
CONFIG = """<View>
  <Text name="item" value="$text"/><Image name="photo" value="$photo"/>
  <Text name="one" value="$one"/><Text name="two" value="$two"/>
  <Choices name="label" toName="item"><Choice value="cat"/><Choice value="dog"/></Choices>
  <Choices name="tags" toName="item" choice="multiple"><Choice value="indoor"/><Choice value="asleep"/></Choices>
  <Rating name="stars" toName="item"/><Number name="weight" toName="item"/><TextArea name="caption" toName="item"/>
  <Pairwise name="better" toName="one,two"/>
  <Labels name="names" toName="item"><Label value="Pet"/><Label value="Place"/></Labels>
  <RectangleLabels name="boxes" toName="photo"><Label value="Ball"/><Label value="Crate"/></RectangleLabels>
  <BrushLabels name="paint" toName="photo"><Label value="Ball"/></BrushLabels>
</View>"""
CONTROLS = ("label", "tags", "stars", "weight", "caption", "better", "names", "boxes", "paint")


def mixed_task(number, care=(0.95, 0.9, 0.8)):
    """Task data, and a result for each annotator, who is right on a control with the probability in `care`."""
    random = np.random.default_rng(number)
    x, y = int(random.integers(5, 60)), int(random.integers(10, 50))
    picture, file = Image.new("RGB", (WIDTH, HEIGHT), "#cfdde8"), io.BytesIO()
    ImageDraw.Draw(picture).ellipse((x, y, x + 40, y + 40), "#b5443a")
    ImageDraw.Draw(picture).rectangle((110, 50, 150, 90), "#8a6a3f")
    picture.save(file, "PNG")
    pet, pad = ("cat", "dog")[number % 2], "very " * (number % 7)
    data = {
        "text": f"The {pad}old {pet} sleeps in the kitchen.",
        "photo": "data:image/png;base64," + base64.b64encode(file.getvalue()).decode(),
        "one": f"Short answer {number}",
        "two": f"Long answer {number}",
    }
    return data, [_result(number, data["text"], pet, x, y, random, each) for each in care]


def _result(number, text, pet, x, y, random, care):
    def given(right, *wrong):
        return right if random.random() < care else (right, *wrong)[random.integers(1 + len(wrong))]

    def item(name, kind, to="item", **value):
        size = {"original_width": WIDTH, "original_height": HEIGHT} if to == "photo" else {}
        return {"id": f"{name}{len(items)}", "from_name": name, "to_name": to, "type": kind, "value": value, **size}

    def span(words, label):
        start = text.index(words)
        return item("names", "labels", start=start, end=start + len(words), text=words, labels=[label])

    items = []
    left, top = x + given(0, 25, 45) + random.normal(0, 0.7), y + random.normal(0, 0.7)
    box = {"x": 100 * left / WIDTH, "y": 100 * top / HEIGHT, "width": 25, "height": 40, "rotation": 0}
    mask = Image.new("1", (WIDTH, HEIGHT))
    ImageDraw.Draw(mask).ellipse((left, top, left + 40, top + 40), 1)
    runs = np.flatnonzero(np.diff(np.asarray(mask, int).ravel(), prepend=0, append=0)).tolist()
    items += [
        item("label", "choices", choices=[given(pet, "cat" if pet == "dog" else "dog")]),
        item("tags", "choices", choices=given(["indoor", "asleep"][: 1 + number % 2], ["asleep"], ["indoor"])),
        item("stars", "rating", rating=given(1 + number % 5, 1, 2, 3, 4, 5)),
        item("weight", "number", number=given(number % 9, 0, 4, 8) + round(random.normal(0, 0.2), 1)),
        item("caption", "textarea", text=[given(text, "Some animal.", "A photo of a ball.")]),
        item("better", "pairwise", "better", selected=given(*("left", "right")[:: 1 if number % 2 else -1])),
        span(given(pet, f"old {pet}", "The"), "Pet"),
        item("boxes", "rectanglelabels", "photo", **box, rectanglelabels=[given("Ball", "Crate")]),
        item(
            "paint", "brushlabels", "photo", format="rle", rle=brush.encode(runs, WIDTH * HEIGHT), brushlabels=["Ball"]
        ),
    ]
    return [*items, span("kitchen", "Place")]
