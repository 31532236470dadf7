"""Tasks that are hard to judge by eye, answered by simulated annotators who differ in one or two places."""

import base64
import io
import json

from PIL import Image, ImageDraw

from tests.pipeline.projects import voted

WIDTH, HEIGHT = 4000, 3000
BOXES = """<View><Image name="photo" value="$photo"/>
  <RectangleLabels name="boxes" toName="photo"><Label value="Car"/><Label value="Van"/></RectangleLabels></View>"""
SPANS = """<View><Text name="note" value="$text"/>
  <Labels name="names" toName="note"><Label value="Drug"/><Label value="Dose"/></Labels></View>"""
DRUGS = ["aspirin", "insulin", "heparin", "codeine", "digoxin", "lithium", "quinine", "timolol", "menthol", "morphine"]
FILLER = "The night was quiet, and the observations that were taken on the ward stayed within their usual range. " * 4
NOTE = "\n".join(f"{FILLER}We gave {drug} at {5 * n + 5} mg in the morning." for n, drug in enumerate(DRUGS))


def view(controls, shown='<Text name="item" value="$text"/>'):
    return f"<View>{shown}{controls}</View>"


def item(name, tag, to="item", **value):
    return {"from_name": name, "to_name": to, "type": tag, "value": value}


def car_park(number=1):
    """25 small boxes on a large image. One annotator misses box 7, and another calls box 18 a van."""
    places = [(6 + 19 * (n // 5) + n % 3, 8 + 18 * (n % 5)) for n in range(25)]
    picture, file = Image.new("RGB", (WIDTH, HEIGHT), "#70757c"), io.BytesIO()
    for n, (x, y) in enumerate(places):
        left, top, draw = x * WIDTH / 100, y * HEIGHT / 100, ImageDraw.Draw(picture)
        draw.rounded_rectangle((left + 4, top + 4, left + 96, top + 56), 14, ("#b5443a", "#e8e8e8", "#27456e")[n % 3])
        draw.text((left + 30, top + 14), str(n), "black", font_size=28)
    picture.save(file, "JPEG", quality=40)

    def boxes(shift, missed=None, van=None):
        return [
            item("boxes", "rectanglelabels", "photo", x=x + shift, y=y, width=2.5, height=2, rectanglelabels=[label])
            | {"id": f"box{n}", "original_width": WIDTH, "original_height": HEIGHT}
            for n, (x, y) in enumerate(places)
            if n != missed and (label := "Van" if n == van else "Car")
        ]

    data = {"photo": "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()}
    return voted(number, [boxes(0), boxes(0.02, missed=7), boxes(-0.03, van=18)], data)


def ward_note(number=1):
    """20 spans in a long note. One annotator takes a word too many, and another misses a span."""

    def spans(longer=None, missed=None):
        found = [(f"gave {drug}" if drug == longer else drug, "Drug") for drug in DRUGS if drug != missed]
        found += [(f" {5 * n + 5} mg", "Dose") for n in range(10)]
        places = [(NOTE.index(words) + words.startswith(" "), words.strip(), label) for words, label in found]
        return [
            item("names", "labels", "note", start=start, end=start + len(words), text=words, labels=[label])
            for start, words, label in places
        ]

    return voted(number, [spans(), spans(longer="lithium"), spans(missed="menthol")], {"text": NOTE})


def ticked(*paths):
    return [json.dumps(path if isinstance(path, list) else [path]) for path in paths]
