"""Arrays, PyTorch's tensors and pictures, as the server takes and returns them."""

import base64
import io
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bytes = bytes | memoryview
Json = dict[str, Any]

# How an element of each of the server's dtypes travels. NumPy has no bfloat16.
LAYOUTS = {name: np.dtype(name).newbyteorder("<") for name in (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64"
).split()}
NAMES = {layout: name for name, layout in LAYOUTS.items()}  # dtype.name takes microseconds
LAYOUTS["bfloat16"] = np.dtype("<i2")


def given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


@dataclass(frozen=True)
class Spec:
    """An input or an output of a model. A size of -1 is free, and a shape of None unknown."""

    shape: Sequence[int] | None
    dtype: Any = None
    name: str = ""
    alias: str | None = None

    @property
    def is_float(self) -> bool:
        return "float" in str(self.dtype)


class Picture:
    """A PNG or JPEG that the server decodes, resizes and scales.

    `source` is a path, a file's bytes or a Pillow image. The keywords are the server's fields for
    images: size, fit, channels, range, mean and std.
    """

    def __init__(self, source: Any, **fields: Any) -> None:
        if isinstance(source, (str, os.PathLike)):
            source = Path(source).read_bytes()
        elif not isinstance(source, bytes):
            from PIL.ImageOps import exif_transpose
            file, image = io.BytesIO(), exif_transpose(source)
            image = image.convert("RGB") if image.mode in ("CMYK", "YCbCr", "HSV") else image
            image.save(file, "PNG", compress_level=1)
            source = file.getvalue()
        self.json = given(image=base64.b64encode(source).decode(), **fields)


class Tensor(NamedTuple):
    """Little-endian, row-major elements."""

    dtype: str
    shape: Sequence[int]
    data: Bytes

    def elements(self) -> Array:
        """Aligned, writable and in the host's byte order: a copy, unless the bytes are so."""
        layout = LAYOUTS[self.dtype]
        view = np.frombuffer(self.data, layout).reshape(self.shape)
        return view.astype(layout.type, copy=not view.flags.behaved)

    def numpy(self) -> Array:
        """bfloat16 becomes float32, of which it is the upper half."""
        if self.dtype == "bfloat16":
            bits = self.elements().astype(np.int32)
            bits <<= 16
            return bits.view(np.float32)
        return self.elements()


def is_instance(value: object, module: str, name: str) -> bool:
    """Without importing the module: until someone has, there are no instances."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_torch(value: object) -> bool:
    return is_instance(value, "torch", "Tensor")


def is_picture_file(value: object) -> bool:
    return isinstance(value, (str, bytes, os.PathLike)) or is_instance(value, "PIL.Image", "Image")


def tensor_of(values: Any) -> Tensor:
    """It shares the memory of values that already have the right layout."""
    if is_torch(values):
        torch = sys.modules["torch"]
        if values.dtype == torch.bfloat16:
            return tensor_of(values.detach().view(torch.int16))._replace(dtype="bfloat16")
        values = values.numpy(force=True)
    if is_instance(values, "numpy.ma", "MaskedArray") and values.mask.any():
        raise TypeError("a tensor has no mask; fill the masked array first")
    array = np.asarray(values)
    name = NAMES.get(array.dtype) or ("complex64" if array.dtype.kind == "c" else array.dtype.name)
    if name not in LAYOUTS:
        raise TypeError(f"a tensor cannot have the dtype {name}; there are {', '.join(LAYOUTS)}")
    flat = np.ascontiguousarray(array.view(np.int16) if name == "bfloat16" else array,
                                LAYOUTS[name]).reshape(-1)
    return Tensor(name, array.shape, flat.view(np.uint8).data)


def is_bare(value: object) -> bool:
    """Python's own numbers have no dtype, so the server gives them one."""
    if isinstance(value, (list, tuple)):
        return all(map(is_bare, value))
    return type(value) in (bool, int, float)


def input_of(name: str, value: Any) -> Any:
    """An entry of a request's inputs. A mapping is one of the server's own forms."""
    if isinstance(value, (Tensor, Mapping)) or is_bare(value):
        return value
    if isinstance(value, Spec):
        dtype = value.dtype
        return given(shape=value.shape, dtype=dtype if dtype is None or isinstance(dtype, str)
                     else np.dtype(dtype).name)
    if isinstance(value, Picture):
        return value.json
    if is_picture_file(value):
        raise TypeError(f"{name} is no array. For a picture, say how to scale it: "
                        "gradserve.Picture(file, range=[0, 1])")
    try:
        return tensor_of(value)
    except TypeError as error:
        raise TypeError(f"{name}: {error}") from None
