"""Valid-mode float32 correlation with PyTorch and NPP. Each peer returns the function to time."""

import ctypes
from ctypes import c_int, c_size_t, c_void_p

import cupy
import torch
from conv_gpu_peers import NppPair, NppStreamContext, make_npp_context


def prepare_grouped_conv2d(areas, patches):
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    data, weights = torch.from_dlpack(areas)[None], torch.from_dlpack(patches)[:, None]
    return lambda: torch.nn.functional.conv2d(data, weights, groups=len(patches))[0]


def prepare_npp_zncc(scene, template):
    library = ctypes.CDLL("libnppist.so.13")
    get_buffer_size = library.nppiValidNormLevelGetBufferHostSize_32f_C1R_Ctx
    get_buffer_size.argtypes = [NppPair, c_void_p, NppStreamContext]
    function = library.nppiCrossCorrValid_NormLevel_32f_C1R_Ctx
    image = [c_void_p, c_int, NppPair]
    function.argtypes = [*image, *image, c_void_p, c_int, c_void_p, NppStreamContext]
    out = cupy.empty(
        [n - k + 1 for n, k in zip(scene.shape, template.shape, strict=True)], "float32"
    )
    context, size = make_npp_context(), c_size_t()
    get_buffer_size(NppPair(*scene.shape[::-1]), ctypes.byref(size), context)
    scratch = cupy.empty(size.value + 1, "uint8")

    def run_correlation():
        inputs = [
            v
            for a in (scene, template)
            for v in (a.data.ptr, a.strides[0], NppPair(*a.shape[::-1]))
        ]
        if status := function(*inputs, out.data.ptr, out.strides[0], scratch.data.ptr, context):
            raise RuntimeError(f"NPP status {status}")
        return out

    return run_correlation
