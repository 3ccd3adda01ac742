"""Writes a directory of small valid inputs for each target. Usage: seeds.py GSIG DIRECTORY"""

import io
import re
import shlex
import struct
import subprocess
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path

import nibabel
import numpy as np
import obspy
import pyedflib
import tifffile
import xarray
from PIL import Image
from scipy import sparse
from scipy.io import mmwrite, savemat, wavfile

RNG = np.random.default_rng(0)


def run_gsig(line, stdin=b""):
    arguments = [sys.argv[1], *line.split()]
    return subprocess.run(arguments, input=stdin, stdout=subprocess.PIPE, check=True).stdout


def save_to_bytes(save, *args, **options):
    file = io.BytesIO()
    save(file, *args, **options)
    return file.getvalue()


def make_noise(*shape, dtype="u1"):
    return RNG.integers(0, 256, shape).astype(dtype)


def encode_image(mode, image_format, **options):
    image = Image.fromarray(make_noise(11, 19, 4))
    if mode == "P" and image_format != "PNG":  # only a PNG palette supports alpha
        image = image.convert("RGB")
    return save_to_bytes(image.convert(mode).save, image_format, **options)


def generate_csv():
    def format_rows(template):
        return "".join(template.format(i=i, t=i / 8, v=i * i % 7) + "\n" for i in range(8))

    for text in [
        "time_ms,a,b\n" + format_rows("{t},{v},-{v}.5e3"),
        '\ufeff"t (µs)";"a;b";\r\n' + format_rows('{i},5;"{v},25";\r'),
        "Title\nRate: 5\n\n# x  y\n" + format_rows("  {t}   {v}.0D-2"),
        "when\tvalue\tlabel\n" + format_rows("2024-02-29T23:59:0{i}.250+01:00\t{v}\tok"),
        "X,CH1,Start,Increment,\nSequence,Volt,-3.5e-3,5e-6\n" + format_rows("{i},{v},"),
        "year|a|b\ns|V|V\n" + format_rows("199{i}|{v}|1") + "% end\n1998|NA|nan\n1999||inf",
        format_rows("{v},05"),
        "1,2,3,4,5,6,7\n",
    ]:
        yield text.encode()


def generate_arrays():
    for dtype in ["?", "i1", ">u2", "<f2", ">f8", "c8", "U2", "M8[s]", "i2,f4"]:
        yield save_to_bytes(np.save, np.zeros((2, 3), dtype))
    for version in [(2, 0), (3, 0)]:
        yield save_to_bytes(np.lib.format.write_array, make_noise(2, 3, 4).T, version)
    yield save_to_bytes(np.savez, data=make_noise(5), other=make_noise(2, 2).T, text="a")
    yield save_to_bytes(np.savez_compressed, data=make_noise(40))
    for kind in ["npz", "mat"]:
        yield run_gsig(f"dwt --levels 1 --to {kind}", save_to_bytes(np.save, make_noise(8)))
    variables = {"data": make_noise(3, 2, dtype="c8"), "fs": 8.0, "text": "a", "record": {"a": 1}}
    for options in [{}, {"do_compression": True}]:
        yield save_to_bytes(savemat, variables, **options)
    yield save_to_bytes(savemat, {"data": make_noise(3, 2, dtype="f8")}, format="4")


def unpack_npz(npz):
    """Converts an npz file to the input format of build_npz."""
    archive = zipfile.ZipFile(io.BytesIO(npz))
    members = [f"\n@{name[:-4]}=".encode() + archive.read(name) for name in archive.namelist()[1:]]
    return np.load(io.BytesIO(npz))["meta"].item().encode() + b"".join(members)


def generate_meta():
    wav_bytes = save_to_bytes(wavfile.write, 1000, make_noise(24, 2, dtype="i2"))
    for line in ["convert", "cwt --voices 2", "cwt --voices 2 --values power --step 2", "xcorr"]:
        yield unpack_npz(run_gsig(line, wav_bytes))
    for line in ["dwt --wavelet db2 --levels 2", "xcorr --peak", "peaks"]:
        yield unpack_npz(run_gsig(f"{line} --to npz", wav_bytes))
    for line in ["stft --window 8", "coherence --voices 2", "pca"]:
        yield unpack_npz(run_gsig(line, wav_bytes))
    for kind in ["stationary", "packets"]:
        yield unpack_npz(run_gsig(f"dwt --{kind} --wavelet db2 --levels 2", wav_bytes))
    yield unpack_npz(run_gsig("cwt --voices 2", save_to_bytes(np.save, make_noise(16, dtype="c8"))))
    for line in ["dwt --wavelet cdf53 --levels 2", "xcorr --max-lag 2", "regions --above 200"]:
        yield unpack_npz(run_gsig(f"{line} --to npz", encode_image("L", "PNG")))
    yield unpack_npz(run_gsig("convert", encode_image("RGBA", "PNG")))
    yield unpack_npz(run_gsig("dwt --levels 1", save_to_bytes(np.save, make_noise(4, 5, 3))))
    with tempfile.NamedTemporaryFile() as frame:
        Path(frame.name).write_bytes(save_to_bytes(np.save, make_noise(16, 24)))
        yield unpack_npz(run_gsig(f"xcorr {frame.name} {frame.name} --window 8 --to npz"))


def generate_figure():
    return generate_meta()


def generate_audio():
    samples = make_noise(40, 2, dtype=">i2").tobytes()
    for dtype in ["u1", "i4", "f4", "i2"]:
        yield (wav := save_to_bytes(wavfile.write, 8000, make_noise(40, 2, dtype=dtype)))
    yield run_gsig("convert --to flac", wav)
    yield b"fLaC" + bytes(30)
    yield wav[:4] + b"\xff" * 4 + wav[8:40] + b"\xff" * 4 + wav[44:]
    sizes = struct.pack("<4sI3QI", b"ds64", 28, len(wav) + 28, len(samples), 40, 0)
    yield b"RF64\xff\xff\xff\xffWAVE" + sizes + wav[12:40] + b"\xff" * 4 + wav[44:]
    common_chunk = struct.pack(">4sIHIHHQ", b"COMM", 18, 2, 40, 16, 0x400B, 8000 << 51)
    body = b"AIFF" + common_chunk + struct.pack(">4sI8x", b"SSND", len(samples) + 8) + samples
    yield b"FORM" + struct.pack(">I", len(body)) + body
    yield b"".join(b"OggS\0%c" % flags + bytes(20) + b"\1\3abc" for flags in (2, 0, 4))
    yield struct.pack(">4s5I", b".snd", 24, len(samples), 3, 8000, 2) + samples
    description_chunk = struct.pack(">4sqd4s5I", b"desc", 32, 8000, b"lpcm", 0, 4, 1, 2, 16)
    yield (
        b"caff\0\1\0\0"
        + description_chunk
        + struct.pack(">4sq4x", b"data", len(samples) + 4)
        + samples
    )
    guid = bytes.fromhex("f3acd3118cd100c04f8edb8a")
    body = b"wave" + guid
    for name, data in [(b"fmt ", wav[20:36]), (b"data", samples)]:
        body += name + guid + struct.pack("<q", len(data) + 24) + data
    yield (
        b"riff"
        + bytes.fromhex("2e91cf11a5d628db04c10000")
        + struct.pack("<q", len(body) + 24)
        + body
    )
    frame = b"\xff\xfb\x10\xc0" + bytes(100)
    yield b"ID3\3" + bytes(6) + frame * 4 + b"TAG" + bytes(125)
    yield frame[:21] + struct.pack(">4s3I", b"Xing", 3, 4, 5 * len(frame)) + frame[37:] + frame * 4


def generate_png():
    """Yields PNGs in the input format of build_image."""

    def encode_chunk(kind, data=b""):
        return struct.pack(">I", len(data)) + kind + data + bytes(4)

    def encode_png(width, height, depth, color, interlace, *chunks):
        header = struct.pack(">IIBBxxB", width, height, depth, color, interlace)
        return (
            b"\x89PNG\r\n\x1a\n"
            + encode_chunk(b"IHDR", header)
            + b"".join(chunks)
            + encode_chunk(b"IEND")
        )

    def make_rows(height, row_bytes):
        return b"".join(bytes([y % 5]) + make_noise(row_bytes).tobytes() for y in range(height))

    for color, channels in [(0, 1), (4, 2), (2, 3), (6, 4)]:
        for depth in (8, 16):
            yield encode_png(
                9,
                18,
                depth,
                color,
                0,
                encode_chunk(b"rows", make_rows(18, 9 * channels * depth // 8)),
            )
    palette = encode_chunk(b"PLTE", make_noise(12).tobytes()) + encode_chunk(b"tRNS", b"\7")
    yield encode_png(8, 3, 2, 3, 0, palette, encode_chunk(b"rows", make_rows(3, 2)))
    yield encode_png(2, 2, 8, 0, 1, encode_chunk(b"rows", make_rows(2, 1) + make_rows(1, 2)))
    stream = zlib.compress(make_rows(4, 4))
    split_idat = encode_chunk(b"IDAT", stream[:9]) + encode_chunk(b"IDAT", stream[9:])
    yield encode_png(4, 4, 8, 0, 0, split_idat, encode_chunk(b"tEXt", b"a\0b"))


def generate_image():
    yield from generate_png()
    for mode in ["1", "L", "P", "RGB", "RGBA"]:
        yield encode_image(mode, "BMP")
    for mode in ["L", "RGB", "CMYK"]:
        yield encode_image(mode, "JPEG", restart_marker_rows=1)
        yield encode_image(mode, "JPEG", progressive=True, subsampling=0)
    yield encode_image("RGB", "PPM")
    yield b"P5\n# a comment\n3 2\n4095\n" + make_noise(6, dtype=">u2").tobytes()
    yield b"P5 2 1 15\n\1\2"


def generate_tiff():
    stack = make_noise(2, 2, 2, 3, 5, dtype="u2")
    for options in [{"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True}, {}]:
        yield save_to_bytes(tifffile.imwrite, stack, metadata={"axes": "TZCYX"}, **options)
    line = "convert --axes channel,time,y,x --spacing 2um --fs 3 --to tiff"
    yield run_gsig(line, save_to_bytes(np.save, stack[0]))
    yield run_gsig(line.replace("channel", "kernel"), save_to_bytes(np.save, stack[0]))
    metadata = {"axes": "TZCYX", "unit": "um", "spacing": 2, "finterval": 3, "xorigin": 1}
    yield save_to_bytes(tifffile.imwrite, stack, metadata=metadata, imagej=True, resolution=(5, 5))
    for options in [
        {"tile": (16, 16), "compression": "zlib", "byteorder": ">"},
        {"planarconfig": "separate", "bigtiff": True, "rowsperstrip": 2},
    ]:
        yield save_to_bytes(
            tifffile.imwrite, make_noise(3, 5, 3, dtype="f4"), photometric="rgb", **options
        )
    for mode, compression in [
        ("P", "raw"),
        ("1", "group4"),
        ("LA", "packbits"),
        ("RGBA", "tiff_lzw"),
        ("YCbCr", "jpeg"),
    ]:
        yield encode_image(mode, "TIFF", compression=compression)


def generate_fields():
    with tempfile.NamedTemporaryFile() as file:
        for kind in pyedflib.FILETYPE_EDFPLUS, pyedflib.FILETYPE_BDFPLUS:
            with pyedflib.EdfWriter(file.name, 2, kind) as edf:
                for index, (label, rate) in enumerate([("Fz", 4), ("Status", 2)]):
                    edf.setSignalHeader(index, {"label": label, "sample_frequency": rate})
                edf.writeSamples([np.zeros(8), np.zeros(4)])
                edf.writeAnnotation(1, 0.5, "x")
            yield Path(file.name).read_bytes()
    for dtype in "i4", "f4":
        trace = obspy.Trace(make_noise(150, dtype="u1").astype(dtype))
        yield save_to_bytes(lambda file, trace=trace: trace.write(file, "MSEED", reclen=256))
    for image in nibabel.Nifti1Image, nibabel.Nifti2Image:
        yield image(make_noise(3, 2, 2, 2, dtype="u2"), np.eye(4)).to_bytes()
    variables = {"a": (["time", "x"], make_noise(3, 2, dtype="f4"), {"scale_factor": 2})}
    times = ("time", [0.0, 31, 59], {"units": "days since 2001-01-01"})
    yield bytes(xarray.Dataset(variables, {"time": times}).to_netcdf(engine="scipy"))
    yield run_gsig("convert --to nii.gz", save_to_bytes(np.save, make_noise(2, 3, 4, dtype="f4")))


def generate_matrices():
    square = sparse.csr_array([[2.0, 1, 0], [1, 0, 3], [0, 3, 0]])
    for matrix in [square, square * (1 + 0j), square.toarray(), square - square.T * 2]:
        yield save_to_bytes(mmwrite, matrix)
    yield save_to_bytes(mmwrite, square, field="pattern")
    for kind in ["csr", "csc", "coo"]:
        yield save_to_bytes(sparse.save_npz, square.asformat(kind), compressed=False)
    for variable in [square, square * 1j, square.astype(bool), {"field": square}]:
        yield save_to_bytes(savemat, {"W": variable})
    yield save_to_bytes(savemat, {"W": square}, do_compression=True)


def generate_options():
    """Yields every example in the help, and every option with values of several kinds."""
    values = ["2", "1.5e3", "1,2", "-1:1", "2/3", "64x48", "1G", "cuda:0", "gauss:2"]
    values += ["5ms", "2um2", "99%", "y,x", "time=1s:2s"]
    seen = set()
    for command in sorted((Path(__file__).parents[2] / "pipeline/operators").glob("*.c")):
        page = run_gsig(f"help {command.stem}").decode()
        lines = [shlex.split(line) for line in re.findall(r"^ +gsig ([^|\\\n]*)", page, re.M)]
        for name in sorted(set(re.findall(r"--[a-z-]+", page)) - seen):
            seen.add(name)
            lines += [[command.stem, "in.wav", name, value] for value in values]
        yield from ("\n".join(arguments).encode() for arguments in lines)


def generate_expression():
    yield from [b"a", b"-a^2/(b+1e-3)", b"where(abs(a)>=0.5, exp(2j*pi*time), nan)*conj(a)"]
    yield from [
        b"min(real(a), max(b, channel))!=log10(sqrt(angle(a)))",
        b"sign(sin(a))^cos(log(imag(a)))",
    ]


def generate_events():
    yield from [
        b'file,begin,end,label\na.wav,0.5,1,"x,y"\n',
        b"0.1\t0.9\tcall\n\\\t20\t40\n",
        b"1\n2\n",
    ]
    yield b"Selection\tBegin Time (s)\tEnd Time (s)\tAnnotation\n1\t1\t2\tx\n1\t1\t2\tx\n"


FILE_TARGETS = [
    generate_csv,
    generate_arrays,
    generate_meta,
    generate_figure,
    generate_audio,
    generate_image,
    generate_tiff,
    generate_fields,
    generate_matrices,
]
for target in [*FILE_TARGETS, generate_options, generate_expression, generate_events]:
    directory = Path(sys.argv[2], target.__name__.removeprefix("generate_"))
    directory.mkdir(parents=True)
    for index, seed in enumerate(target()):
        (directory / str(index)).write_bytes(seed)
