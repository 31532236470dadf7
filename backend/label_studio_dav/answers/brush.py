"""Label Studio's encoding of a brush stroke, to and from the runs of a mask, with no image in between.

It is a stream of bits over four bytes a pixel. After a header, each block says whether it repeats one byte or lists
several, which of four widths its length has, the length less one, and the byte or bytes.
"""

from label_studio_dav.errors import InputError

_WIDTHS = (3, 4, 8, 16)
_OPAQUE = 128


def decode(rle: list[int], pixels: int) -> list[int]:
    """The runs of the pixels that are at least half opaque."""
    bits = format(int.from_bytes(bytes(rle)), f"0{8 * len(rle)}b")
    if int(bits[:32], 2) != 4 * pixels or bits[32:37] != "00111":
        raise InputError("a brush stroke that does not fit the size of its image")
    widths = [int(bits[start : start + 4], 2) + 1 for start in range(37, 53, 4)]
    runs: list[int] = []
    at = 53
    done = 0
    while done < 4 * pixels:
        start = at + 3 + widths[int(bits[at + 1 : at + 3], 2)]
        length = int(bits[at + 3 : start], 2) + 1
        values, each = (1, length) if bits[at] == "1" else (length, 1)
        at = start + 8 * values
        for byte in range(start, at, 8):
            # Only the last byte of a pixel counts: its opacity.
            if (done + each) // 4 > done // 4 and (int(bits[byte : byte + 8], 2) >= _OPAQUE) != len(runs) % 2:
                runs.append(done // 4)
            done += each
    if done > 4 * pixels:
        raise InputError("a brush stroke that runs past the end of its image")
    return [*runs, pixels] if len(runs) % 2 else runs


def encode(runs: list[int], pixels: int) -> list[int]:
    """The stream for a mask that is opaque on its runs."""
    blocks = [f"{4 * pixels:032b}00111", *(f"{width - 1:04b}" for width in _WIDTHS)]
    for number, (start, end) in enumerate(zip([0, *runs], [*runs, pixels], strict=True)):
        for first in range(4 * start, 4 * end, 2 ** _WIDTHS[-1]):
            more = min(4 * end - first, 2 ** _WIDTHS[-1]) - 1
            size = next(size for size, width in enumerate(_WIDTHS) if more < 2**width)
            blocks.append(f"1{size:02b}{more:0{_WIDTHS[size]}b}{255 * (number % 2):08b}")
    bits = "".join(blocks)
    bits += "0" * (-len(bits) % 8)
    return list(int(bits, 2).to_bytes(len(bits) // 8))
