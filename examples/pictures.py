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
