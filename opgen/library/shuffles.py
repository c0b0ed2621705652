"""Ops that move the elements of images between channels, pixels and frames."""

import math
from functools import partial
from typing import Any

from opgen import EVERY, composite, empty, write
from opgen.library import _copy_references as references

Array = Any
_shuffle = partial(
    composite, dtypes=EVERY, traced=True, tolerance=0, choices={"data_format": ("NCHW", "NHWC")}
)
_gradient = partial(composite, traced=True)


def _sizes(x: Array, data_format: str) -> tuple[Any, ...]:
    """Returns the sizes of an image, as N, C, H and W."""
    if x.ndim != 4:
        raise ValueError(f"x must have the 4 axes of {data_format}")
    return tuple(x.shape[data_format.index(letter)] for letter in "NCHW")


def _quotient(length: Any, factor: int, name: str, power: int = 1) -> Any:
    if factor < 1 or length % factor**power != 0:
        subject = "it" if power == 1 else "its square"
        raise ValueError(f"{name} is {factor}, and {subject} must divide a size of {length}")
    return length // factor**power


def _rearranged(x: Array, data_format: str, old: str, new: str, **sizes: Any) -> Array:
    """Copies an image whose N, C, H and W are made of the letters in the words of `old`.

    The result's axes are made of the same letters, as `new` groups them.
    """
    before, after = (
        [words.split()["NCHW".index(letter)] for letter in data_format] for words in (old, new)
    )
    source, target = "".join(before), "".join(after)
    out = empty((math.prod(sizes[letter] for letter in word) for word in after), x.dtype)
    parts = x.reshape(map(sizes.get, source)).transpose(map(source.index, target))
    out.reshape(parts.shape)[...] = parts
    return out


@_shuffle(reference=references.channel_shuffle, sample=references.image("groups"))
def channel_shuffle(ops: Any, x: Array, groups: int, data_format: str) -> Array:
    """Splits the channels into groups, and interleaves the groups."""
    n, c, h, w = _sizes(x, data_format)
    sizes = {"n": n, "g": groups, "c": _quotient(c, groups, "groups"), "h": h, "w": w}
    return _rearranged(x, data_format, "n gc h w", "n cg h w", **sizes)


@_gradient
def channel_shuffle_grad(ops: Any, out_grad: Array, groups: int, data_format: str) -> Array:
    """Computes the gradient of channel_shuffle."""
    n, c, h, w = _sizes(out_grad, data_format)
    sizes = {"n": n, "g": groups, "c": _quotient(c, groups, "groups"), "h": h, "w": w}
    return _rearranged(out_grad, data_format, "n cg h w", "n gc h w", **sizes)


@_shuffle(reference=references.pixel_shuffle, sample=references.image("upscale_factor"))
def pixel_shuffle(ops: Any, x: Array, upscale_factor: int, data_format: str) -> Array:
    """Enlarges an image, by turning each run of channels into a square block of pixels."""
    n, c, h, w = _sizes(x, data_format)
    c, r = _quotient(c, upscale_factor, "upscale_factor", power=2), upscale_factor
    return _rearranged(x, data_format, "n cij h w", "n c hi wj", n=n, c=c, h=h, w=w, i=r, j=r)


@_gradient
def pixel_shuffle_grad(ops: Any, out_grad: Array, upscale_factor: int, data_format: str) -> Array:
    """Computes the gradient of pixel_shuffle."""
    return ops.pixel_unshuffle(out_grad, upscale_factor, data_format)


@_shuffle(reference=references.pixel_unshuffle, sample=references.image("downscale_factor"))
def pixel_unshuffle(ops: Any, x: Array, downscale_factor: int, data_format: str) -> Array:
    """Shrinks an image, by turning each square block of pixels into a run of channels."""
    n, c, *sides = _sizes(x, data_format)
    h, w = (_quotient(side, downscale_factor, "downscale_factor") for side in sides)
    r = downscale_factor
    return _rearranged(x, data_format, "n c hi wj", "n cij h w", n=n, c=c, h=h, w=w, i=r, j=r)


@_gradient
def pixel_unshuffle_grad(
    ops: Any, out_grad: Array, downscale_factor: int, data_format: str
) -> Array:
    """Computes the gradient of pixel_unshuffle."""
    return ops.pixel_shuffle(out_grad, downscale_factor, data_format)


def _shifted(x: Array, seg_num: int, ratio: float, data_format: str, is_reversed: bool) -> Array:
    frames, channels, *_ = _sizes(x, data_format)
    if not 0 < ratio < 0.5:
        raise ValueError(f"shift_ratio is {ratio}, and must lie between 0 and 0.5")
    shape = _quotient(frames, seg_num, "seg_num"), seg_num, *x.shape[1:]
    # Paddle rounds these products to float32 first, so 0.29 of 100 channels is 29 of them.
    first, both = (math.floor(count * channels * ratio * (1 + 2**-24)) for count in (1, 2))
    out, sizes = empty(x.shape, x.dtype), [first, both - first, channels - both]
    (late, early, kept), (to_delay, to_advance, rest) = (
        array.reshape(shape).split(sizes, 1 + data_format.index("C")) for array in (out, x)
    )
    if is_reversed:
        late, early, to_delay, to_advance = early, late, to_advance, to_delay
    targets = late[:, 1:], late[:, 0], early[:, :-1], early[:, -1], kept
    write(targets, [to_delay[:, :-1], 0, to_advance[:, 1:], 0, rest])
    return out


@_shuffle(reference=references.temporal_shift, sample=references.to_shift)
def temporal_shift(ops: Any, x: Array, seg_num: int, shift_ratio: float, data_format: str) -> Array:
    """Delays a share of the channels by one frame, and advances another, in clips of seg_num."""
    return _shifted(x, seg_num, shift_ratio, data_format, is_reversed=False)


@_gradient
def temporal_shift_grad(
    ops: Any, out_grad: Array, seg_num: int, shift_ratio: float, data_format: str
) -> Array:
    """Computes the gradient of temporal_shift."""
    return _shifted(out_grad, seg_num, shift_ratio, data_format, is_reversed=True)
