"""Write PNG files. Pixels are row-major shades from 0 to 1, with the channels last."""

import struct
import zlib
from pathlib import Path

COLOUR_TYPES = {1: 0, 3: 2, 4: 6}  # by the number of channels


def write_png(file: Path, shades: list[float], width: int, channels: int) -> None:
    def chunk(kind: bytes, data: bytes) -> bytes:
        checksum = struct.pack(">I", zlib.crc32(kind + data))
        return struct.pack(">I", len(data)) + kind + data + checksum

    pixels = bytes(round(255 * min(max(shade, 0), 1)) for shade in shades)
    stride = width * channels
    rows = [b"\0" + pixels[at:at + stride] for at in range(0, len(pixels), stride)]
    header = struct.pack(">IIBBBBB", width, len(rows), 8, COLOUR_TYPES[channels], 0, 0, 0)
    file.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header)
                     + chunk(b"IDAT", zlib.compress(b"".join(rows))) + chunk(b"IEND", b""))


def write_heat_map(file: Path, heat: list[float], picture: list[float], width: int) -> None:
    """Lay the heat, from red to yellow, over a dim grey copy of the picture."""
    channels = len(picture) // len(heat)
    # A few pixels are often far hotter than the rest, and would leave those invisible.
    hottest = sorted(heat)[len(heat) * 99 // 100] or max(heat) or 1
    shades: list[float] = []
    for i, value in enumerate(heat):
        colour = picture[i * channels:(i + 1) * channels][:3]
        share = min(max(value / hottest, 0), 1)
        grey = 0.5 * sum(colour) / len(colour) * (1 - 0.7 * share)
        shades += [grey + 1.5 * share, grey + max(1.7 * share - 0.85, 0), grey]
    write_png(file, shades, width, 3)
    print(f"wrote {file}")
