"""OpenCL programs that gcnc is not tuned on. They measure whether a tuning generalizes, so do not tune for them."""

import re
from collections.abc import Iterator
from pathlib import Path

from opencl import Program, read_library_strings, unpack_package

KERNEL_PATTERN = re.compile(r"kernel\s+void\s+(\w+)")


def iter_gegl_programs(work_directory: Path) -> Iterator[Program]:
    """Image filters, each a string in a plug-in."""
    plugin_path = next(unpack_package("libgegl-0.4-0", work_directory).rglob("gegl-common.so"))
    strings = read_library_strings(plugin_path) + read_library_strings(plugin_path.with_stem("gegl-common-gpl3"))
    for index, source in enumerate(strings):
        # These kernels need a random number generator whose source the host program adds.
        if (kernel := KERNEL_PATTERN.search(source)) and "gegl_cl_random" not in source:
            yield Program(f"gegl-{kernel[1]}-{index}", source)


def iter_darktable_programs(work_directory: Path) -> Iterator[Program]:
    """Demosaicing, blurs and wavelets."""
    directory = unpack_package("darktable", work_directory) / "usr/share/darktable/kernels"
    names = ["bilateral", "colorreconstruction", "demosaic_markesteijn", "demosaic_rcd", "dwt", "gaussian", "nlmeans", "retouch"]
    for name in names:
        yield Program(f"darktable-{name}", (directory / f"{name}.cl").read_text(), include=directory)


def iter_opencv_programs(work_directory: Path) -> Iterator[Program]:
    """Integer and byte arithmetic. A variant names a kernel in its source, and the host's options."""
    strings = read_library_strings(next(unpack_package("libopencv-imgproc406", work_directory).rglob("libopencv_imgproc.so.*.*")))
    variants: dict[str, dict[str, object]] = {
        "medianFilter3_u": {"T": "uchar", "T1": "uchar", "T4": "uchar4", "cn": 1, "USE_4OPT": 1},
        "moments": {"TILE_SIZE": 32},
        "integral_sum_cols": {"sumT": "int", "sumSQT": "double", "SUM_SQUARE": 1, "DOUBLE_SUPPORT": 1},
        "calcLut": {},
        "corner": {"anX": 1, "anY": 1, "ksX": 3, "ksY": 3, "BORDER_REFLECT101": 1, "CORNER_HARRIS": 1},
        "morph3x3_8UC1_cols16_rows2": {"OP_ERODE": 1, "PROCESS_ELEM_": "PROCESS(0,1)PROCESS(1,0)PROCESS(1,1)PROCESS(1,2)PROCESS(2,1)"},
        "stage1_with_sobel": {
            "WITH_SOBEL": 1, "cn": 1, "TYPE": "uchar", "convert_floatN": "convert_float", "floatN": "float",
            "GRP_SIZEX": 32, "GRP_SIZEY": 8,
        },
        "get_lines": {"GET_LINES_PROBABOLISTIC": 1},
    }  # fmt: skip
    for kernel, defines in variants.items():
        yield Program(f"opencv-{kernel}", next(s for s in strings if kernel in KERNEL_PATTERN.findall(s)), defines)


def iter_leela_programs(work_directory: Path) -> Iterator[Program]:
    """The Winograd transforms and convolutions of a neural network."""
    strings = read_library_strings(unpack_package("leela-zero", work_directory) / "usr/lib/leelaz/bin/leelaz")
    common = next(s for s in strings if "#define ROUTINE_GEMMBATCHED" in s)
    defines: dict[str, object] = {"BOARD_SIZE": 19, "NUM_INTERSECTIONS": 361, "WINOGRAD_M": 4, "WINOGRAD_ALPHA": 6, "WTILES": 5}
    for kernel in ["in_transform", "convolve1"]:
        yield Program(f"leela-{kernel}", common + next(s for s in strings if f"void {kernel}(" in s), defines)


def iter_pyopencl_programs(work_directory: Path) -> Iterator[Program]:
    """Special functions in double precision and a random number generator, each in a kernel that applies it."""
    directory = next(unpack_package("python3-pyopencl", work_directory).rglob("pyopencl-airy.cl")).parent
    bodies = {
        "bessel-j": "x[i] = bessel_jv(order, x[i]);",
        "bessel-y": "x[i] = bessel_yn(order, x[i]);",
        "ranluxcl": "ranluxcl_state_t generator; ranluxcl_initialization(order, state);"
        "ranluxcl_download_seed(&generator, state);"
        "vstore4(ranluxcl64norm(&generator), i, x); ranluxcl_upload_seed(&generator, state);",
    }
    for name, body in bodies.items():
        source = f"""#pragma OPENCL EXTENSION cl_khr_fp64 : enable
            #include <pyopencl-{name}.cl>
            kernel void apply(global double *x, double order, global void *state) {{
                size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
                {body}
            }}"""
        yield Program(f"pyopencl-{name}", source, {"RANLUXCL_SUPPORT_DOUBLE": 1}, directory)


def iter_programs(work_directory: Path) -> Iterator[Program]:
    for iter_package_programs in [
        iter_gegl_programs,
        iter_darktable_programs,
        iter_opencv_programs,
        iter_leela_programs,
        iter_pyopencl_programs,
    ]:
        yield from iter_package_programs(work_directory)
