import base64
import io
import struct

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score

from label_studio_dav.errors import InputError
from label_studio_dav.features import audio, image, media, read_content
from label_studio_dav.features.cache import MemoryCache


def saved(picture, format="PNG", **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def recorded(samples, rate=16_000, format="WAV", **options):
    soundfile.write(file := io.BytesIO(), samples, rate, format=format, **options)
    return file.getvalue()


def shape(round=True, colour="red", at=(10, 14), size=30, mode="RGB", background="white"):
    picture = Image.new(mode, (64, 64), background)
    draw = ImageDraw.Draw(picture)
    (draw.ellipse if round else draw.rectangle)([*at, at[0] + size, at[1] + size], fill=colour)
    return picture


def tone(hertz, rate=16_000, seconds=1.0):
    time = np.arange(int(rate * seconds)) / rate
    return sum(0.3 / k * np.sin(2 * np.pi * hertz * k * time) for k in (1, 2, 3))


def read(files, kind, **options):
    tasks = pd.DataFrame({"task": range(len(files)), "file": [f"file {n}" for n in range(len(files))]})
    return read_content(tasks, types={"file": kind}, fetch=lambda task, _: files[task], **options)


def accuracy(content, truth):
    return cross_val_score(RidgeClassifier(30), content.features.blocks[0].matrix, truth).mean()


def test_descriptors_tell_digits_apart():
    digits = load_digits()
    files = [saved(Image.fromarray((pixels * 15).astype(np.uint8))) for pixels in digits.images[:500]]
    assert accuracy(read(files, "image"), digits.target[:500]) > 0.9


def test_descriptors_see_shape_and_colour_wherever_they_are():
    rng = np.random.default_rng(0)
    rounds, reds = rng.random((2, 200)) < 0.5
    files = [
        saved(shape(round, "red" if red else "green", rng.integers(2, 28, 2), rng.integers(18, 34)), "JPEG")
        for round, red in zip(rounds, reds, strict=True)
    ]
    content = read(files, "image")
    assert min(accuracy(content, rounds), accuracy(content, reds)) > 0.95


def test_an_image_reads_as_a_browser_shows_it():
    upright = Image.Exif()
    upright[0x0112] = 6
    plain = np.asarray(shape(), float)
    for file in [
        saved(shape(mode="RGBA", background=(0, 0, 0, 0))),
        saved(shape().rotate(90), exif=upright),
        saved(shape().convert("P"), "GIF"),
        saved(shape().convert("CMYK"), "TIFF"),
        saved(shape().resize((1024, 1024)), "JPEG"),
        saved(shape(), "WEBP", lossless=True),
    ]:
        assert np.abs(np.asarray(image.open_image(file, 64)) - plain).mean() < 3


def test_sixteen_bit_images_keep_their_contrast():
    ramp = Image.fromarray(np.tile(np.linspace(1000, 4000, 64).astype(np.uint16), (64, 1)))
    row = np.asarray(image.open_image(saved(ramp), 64))[0, :, 0]
    assert (row[0], row[-1]) == (0, 255)


def test_summaries_tell_sounds_apart_across_formats_rates_and_levels():
    rng = np.random.default_rng(0)
    highs, pulses = rng.random((2, 90)) < 0.5
    files = []
    for number, (high, pulsing) in enumerate(zip(highs, pulses, strict=True)):
        rate = int(rng.choice([8_000, 22_050, 44_100]))
        sound = tone(rng.uniform(500, 900) if high else rng.uniform(150, 300), rate, rng.uniform(0.6, 1.2))
        sound *= rng.uniform(0.1, 1) * (1 + pulsing * np.sin(np.arange(len(sound)) / rate * 40)) / 2
        sound = sound[:, None] + rng.normal(0, 0.002, (len(sound), 1 + number % 2))
        files.append(recorded(sound, rate, ["WAV", "FLAC", "MP3"][number % 3]))
    content = read(files, "audio")
    assert min(accuracy(content, highs), accuracy(content, pulses)) > 0.95


def test_silence_is_a_recording_too():
    assert read([recorded(np.zeros(8000)), recorded(tone(440))], "audio").features.readable.all()


def test_an_unreadable_file_costs_only_its_own_task(tmp_path):
    shape().save(tmp_path / "a.png")
    (tmp_path / "cut.png").write_bytes(saved(shape())[:100])
    inline = "data:image/png;base64," + base64.b64encode(saved(shape(False))).decode()
    paths = [str(tmp_path / name) for name in ("a.png", "cut.png", "gone.png")]
    content = read_content(pd.DataFrame({"task": list("abcde"), "photo": [*paths, inline, None]}))
    assert content.features.readable.tolist() == [True, False, False, True, False]
    assert "damaged" in content.unreadable["b"]
    assert content.unreadable["c"] == "photo: no such file"
    assert "2 of 5 tasks" in content.notes[0]
    assert np.isfinite(content.features.blocks[0].matrix).all()


def test_a_column_with_no_readable_file_leaves_the_other_columns_in_use():
    content = read_content(pd.DataFrame({"task": [1, 2], "photo": ["x.png", "y.png"], "size": [3, 4]}))
    assert content.features.readable.all()
    assert "Nothing in 'photo' could be read" in content.notes[0]


def test_images_sounds_vectors_and_numbers_go_together():
    files = {"a.png": saved(shape()), "b.png": saved(shape(False))}
    files |= {"a.wav": recorded(tone(200)), "b.wav": recorded(tone(700))}
    tasks = pd.DataFrame(
        {
            "task": [1, 2, 3],
            "pages": [["a.png"], ["b.png"], ["a.png", "b.png"]],
            "sound": ["a.wav", "b.wav", "a.wav"],
            "vector": ["[1, 2]", "[2, 1]", "[0, 0]"],
            "size": [1, 5, 2],
        }
    )
    blocks = {b.name: b.matrix for b in read_content(tasks, fetch=lambda _, name: files[name]).features.blocks}
    assert set(blocks) == {"table", "pages", "sound", "vector"}
    np.testing.assert_allclose(blocks["pages"][2], blocks["pages"][:2].mean(axis=0), atol=1e-4)


def test_a_file_is_fetched_and_encoded_once_and_a_failure_is_tried_again(monkeypatch):
    files, fetched, opened = {"a.png": saved(shape()), "copy.png": saved(shape())}, [], []
    real = image.open_image
    monkeypatch.setattr(image, "open_image", lambda *given: opened.append(1) or real(*given))

    def fetch(_, address):
        fetched.append(name := address.removeprefix("s3://pets/"))
        if name not in files:
            raise InputError("not there yet")
        return files[name]

    tasks, cache = pd.DataFrame({"task": range(4), "photo": ["a.png", "a.png", "copy.png", "b.png"]}), MemoryCache()
    tasks["photo"] = "s3://pets/" + tasks["photo"]
    assert read_content(tasks, fetch=fetch, cache=cache).unreadable == {3: "photo: not there yet"}
    files["b.png"] = saved(shape(False))
    assert read_content(tasks, fetch=fetch, cache=cache).features.readable.all()
    assert (sorted(fetched), len(opened)) == (["a.png", "b.png", "b.png", "copy.png"], 2)


def test_a_local_file_that_changes_is_read_again(tmp_path):
    tasks = pd.DataFrame({"task": [1, 2], "photo": [str(tmp_path / "a.png"), str(tmp_path / "b.png")]})
    for path in tasks["photo"]:
        shape().save(path)
    assert not read_content(tasks).features.blocks
    shape(False).save(tmp_path / "b.png")
    assert read_content(tasks).features.blocks


def test_files_past_a_limit_are_refused_by_their_header(tmp_path):
    for side in (9_000, 60_000):
        header = bytearray(saved(shape(), "BMP"))
        header[18:26] = struct.pack("<ii", side, side)
        with pytest.raises(InputError, match="64 million pixels"):
            image.open_image(bytes(header), 64)
    with pytest.raises(InputError, match="20 minutes"):
        audio.audio_encoder().encode(recorded(np.zeros(2_000 * 1_201, np.int16), 2_000, "FLAC"))
    with (tmp_path / "big.png").open("wb") as big:
        big.truncate(media.MAX_BYTES + 1)
    with pytest.raises(InputError, match="64 MiB"):
        media.read_local("big.png", tmp_path)


def test_a_model_that_does_not_load_is_named_and_descriptors_take_over(monkeypatch, tmp_path):
    monkeypatch.setenv("DAV_IMAGE_MODEL", str(tmp_path / "missing.onnx"))
    content = read([saved(shape()), saved(shape(False))], "image")
    assert "missing.onnx" in content.notes[0]
    assert content.features.readable.all()


def test_an_onnx_file_embeds_images(monkeypatch, tmp_path):
    def field(number, *parts):  # a length-delimited field of a protocol buffer
        body = b"".join(parts)
        return bytes([number << 3 | 2, len(body)]) + body

    def tensor(name, *sizes):
        dimensions = field(2, *(field(1, bytes([8, size])) for size in sizes))
        return field(1, name) + field(2, field(1, b"\x08\x01", dimensions))

    node = field(1, field(1, b"x"), field(2, b"y"), field(4, b"Identity"))
    graph = field(7, node, field(2, b"g"), field(11, tensor(b"x", 1, 3, 32, 32)), field(12, tensor(b"y", 1, 3, 32, 32)))
    (tmp_path / "model.onnx").write_bytes(b"\x08\x08" + graph + field(8, b"\x10\x0d"))
    monkeypatch.setenv("DAV_IMAGE_MODEL", str(tmp_path / "model.onnx"))
    content = read([saved(Image.new("RGB", (9, 9), colour)) for colour in ("red", "blue")], "image")
    (block,) = content.features.blocks
    assert (content.notes, block.geometry, block.matrix.argmax(axis=1).tolist()) == ((), "embedding", [0, 2])


SAMPLES = [("image", saved(shape(), format)) for format in ("PNG", "JPEG", "GIF", "WEBP", "TIFF")]
SAMPLES += [("audio", recorded(tone(300, 8_000, 0.2), 8_000, format)) for format in ("WAV", "FLAC", "OGG")]


@pytest.mark.filterwarnings("ignore:::PIL")
@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.sampled_from(SAMPLES), st.dictionaries(st.integers(0, 150), st.integers(0, 255), max_size=4), st.integers(1))
def test_a_damaged_file_is_read_or_named(sample, changes, length):
    kind, file = sample
    damaged = bytes(changes.get(at, byte) for at, byte in enumerate(file[:length]))
    content = read([file, damaged], kind)
    assert set(content.unreadable) <= {1}
    assert all(np.isfinite(block.matrix).all() for block in content.features.blocks)
