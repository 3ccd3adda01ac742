import os
from functools import partial

import measure
import numpy as np
from rows import Row, time_peers

ROW_COUNT = 500_000


def generate_csv_variants(values):
    """Yields (name, text, numpy.loadtxt options, pandas options). None means unsupported."""

    def format_lines(template):
        return "".join(template.format(*row) for row in values.tolist())

    plain = format_lines("{:.6f},{:.6f},{:.6f},{:.6f}\n")
    yield "6 decimals", plain, {}, {}
    yield "17 digits", format_lines("{!r},{!r},{!r},{!r}\n"), {}, {"float_precision": "round_trip"}
    yield "quotes", format_lines('"{:.6f}","{:.6f}","{:.6f}","{:.6f}"\n'), {"quotechar": '"'}, {}
    decimal_comma_text = plain.replace(",", ";").replace(".", ",")
    yield "decimal commas", decimal_comma_text, None, {"sep": ";", "decimal": ","}
    timestamps = (np.datetime64("2024-01-01T00:00:00.000") + np.arange(ROW_COUNT)).astype(str)
    timestamped_text = "".join(map("{},{}\n".format, timestamps, plain.splitlines()))
    yield "ISO stamps", timestamped_text, None, {"index_col": 0, "parse_dates": True}
    yield "one long row", plain.replace("\n", ",")[:-1], {}, None


def time_numpy(path, options):
    return measure.time_on_cpu(lambda: np.loadtxt(path, delimiter=",", **options))


def time_pandas(path, options):
    import pandas as pd

    return measure.time_on_cpu(lambda: pd.read_csv(path, header=None, **options))


def bench_csv_read(directory):
    values, path = np.random.default_rng(0).normal(size=(ROW_COUNT, 4)), directory / "in.csv"
    for variant, text, numpy_options, pandas_options in generate_csv_variants(values):
        path.write_text(text)
        command = [measure.GSIG, "convert", path, "-q", "-j", 1, "--to", "npy", "-o"]
        measure.time_process(*command, directory / "out.npy")
        measure.assert_close(values.ravel(), np.load(directory / "out.npy").T.ravel())
        gsig_ms = measure.time_process(*command, os.devnull)
        size = len(text) / 1e6
        title = f"Read CSV, {variant}, {size:.0f} MB, 1 thread ({size / gsig_ms * 1e3:.0f} MB/s)"
        peers = {}
        if numpy_options is not None:
            peers["`numpy.loadtxt`"] = partial(time_numpy, path, numpy_options)
        if pandas_options is not None:
            peers["`pandas.read_csv`"] = partial(time_pandas, path, pandas_options)
        yield Row(title, gsig_ms, time_peers(peers))


def bench_csv_write(directory):
    values = np.random.default_rng(0).normal(size=(ROW_COUNT, 4))
    np.save(directory / "in.npy", values)
    gsig_ms = measure.time_process(
        measure.GSIG, "convert", directory / "in.npy", "--to", "csv", "-o", os.devnull
    )
    peer_ms = measure.time_on_cpu(lambda: np.savetxt(os.devnull, values, "%.17g", ","))
    yield Row(f"Write CSV, {values.size:,} doubles", gsig_ms, {"`numpy.savetxt`": peer_ms})


def write_field_files(directory, x):
    """Writes each file, and yields (file name, library name, that library's read function)."""
    import h5py
    import netCDF4
    import nibabel
    import obspy
    import pyedflib
    import xarray
    from astropy.io import fits

    def read_with_edflib(path):
        with pyedflib.EdfReader(str(path)) as file:
            return [file.readSignal(i) for i in range(file.signals_in_file)]

    def read_with_h5py(path):
        with h5py.File(path) as file:
            return file["x"][:]

    def read_with_netcdf(path):
        with netCDF4.Dataset(path) as file:
            file.set_auto_mask(False)
            return file["x"][:]

    def read_with_nibabel(path):
        return np.asarray(nibabel.load(path, mmap=False).dataobj)

    rows = x.reshape(len(x), -1)
    headers = pyedflib.highlevel.make_signal_headers(list(map(str, range(len(x)))))
    pyedflib.highlevel.write_edf(str(directory / "x.edf"), rows.astype("i4"), headers, digital=True)
    yield "x.edf", "pyEDFlib", read_with_edflib
    traces = [obspy.Trace(row.astype("i4"), {"station": str(i)}) for i, row in enumerate(rows)]
    obspy.Stream(traces).write(directory / "x.mseed")
    yield "x.mseed", "ObsPy", obspy.read
    for name in "x.nii", "x.nii.gz":
        nibabel.Nifti1Image(x.T, np.eye(4)).to_filename(directory / name)
        yield name, "nibabel", read_with_nibabel
    fits.writeto(directory / "x.fits", x, overwrite=True)
    yield "x.fits", "Astropy", lambda path: fits.getdata(path).astype("f4")
    for name, zlib in ("x.nc", False), ("zlib.nc", True):
        data = xarray.Dataset({"x": (["z", "y", "x"], x)})
        data.to_netcdf(directory / name, encoding={"x": {"zlib": zlib, "complevel": int(zlib)}})
        yield name, "netCDF4", read_with_netcdf
    for name, compression in ("x.h5", None), ("gzip.h5", 1):
        with h5py.File(directory / name, "w") as file:
            file.create_dataset("x", data=x, compression=compression)
        yield name, "h5py", read_with_h5py


def bench_fields_read(directory):
    x = np.random.default_rng(0).normal(0, 300, (64, 1024, 1024)).round().astype("f4")
    for name, library, read in write_field_files(directory, x):
        command = ["convert", directory / name, "-j", 1, "--to", "raw"]
        gsig_ms = measure.time_process(measure.GSIG, *command, "-o", os.devnull)
        peer_ms = measure.time_on_cpu(partial(read, directory / name))
        yield Row(f"Read {name}, 2²⁶ values, 1 thread", gsig_ms, {library: peer_ms})


DIAGNOSTICS = [bench_csv_read, bench_csv_write, bench_fields_read]
