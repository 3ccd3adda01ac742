"""Convolution with CuPy, cuDNN and NPP: mode "same", zero boundary, odd kernels, float32.

A peer takes two CuPy arrays, does any precomputation, and returns the function to time.
"""

import ctypes
from ctypes import c_int, c_size_t, c_uint, c_void_p

import cupy
from cupyx.scipy import ndimage, signal


def prepare_cupy_fft(x, kernel):
    return lambda: signal.fftconvolve(x, kernel, "same")


def prepare_cupy_overlap_add(x, kernel):
    return lambda: signal.oaconvolve(x, kernel, "same")


def prepare_cupy_ndimage(x, kernel):
    out = cupy.empty_like(x)
    return lambda: ndimage.convolve(x, kernel, output=out, mode="constant")


def prepare_cudnn(x, kernel):
    import torch

    # TF32 would keep only 10 mantissa bits of each factor.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    correlate = getattr(torch.nn.functional, f"conv{x.ndim}d")
    data, weights = (torch.from_dlpack(a)[None, None] for a in (x, cupy.flip(kernel).copy()))
    padding = [length // 2 for length in kernel.shape]
    return lambda: correlate(data, weights, padding=padding)[0, 0]


class NppPair(ctypes.Structure):
    """NppiSize and NppiPoint."""

    _fields_ = (("x", c_int), ("y", c_int))


class NppStreamContext(ctypes.Structure):
    _fields_ = (
        ("stream", c_void_p),
        ("device", c_int),
        ("multiprocessors", c_int),
        ("threads_per_multiprocessor", c_int),
        ("threads_per_block", c_int),
        ("shared_bytes_per_block", c_size_t),
        ("major", c_int),
        ("minor", c_int),
        ("stream_flags", c_uint),
        ("reserved", c_int),
    )


def make_npp_context():
    properties = cupy.cuda.runtime.getDeviceProperties(0)
    names = "multiProcessorCount maxThreadsPerMultiProcessor maxThreadsPerBlock sharedMemPerBlock"
    return NppStreamContext(
        None,
        0,
        *(properties[name] for name in names.split()),
        properties["major"],
        properties["minor"],
    )


def prepare_npp(x, kernel):
    function = ctypes.CDLL("libnppif.so.13").nppiFilter_32f_C1R_Ctx
    image = [c_void_p, c_int]
    function.argtypes = [*image, *image, NppPair, c_void_p, NppPair, NppPair, NppStreamContext]
    context = make_npp_context()
    # NPP reads beyond the image. A margin of 64 covers every kernel here, and keeps the rows
    # aligned.
    margin = 64
    interior, out = cupy.pad(x, margin)[margin:-margin, margin:-margin], cupy.empty_like(x)
    size, taps = NppPair(*x.shape[::-1]), NppPair(*kernel.shape[::-1])
    anchor = NppPair(taps.x // 2, taps.y // 2)

    def run_filter():
        images = (interior.data.ptr, interior.strides[0], out.data.ptr, out.strides[0])
        if status := function(*images, size, kernel.data.ptr, taps, anchor, context):
            raise RuntimeError(f"NPP status {status}")
        return out

    return run_filter


PEERS = {
    "CuPy FFT": prepare_cupy_fft,
    "CuPy overlap-add": prepare_cupy_overlap_add,
    "CuPy ndimage": prepare_cupy_ndimage,
    "cuDNN": prepare_cudnn,
    "NPP": prepare_npp,
}
