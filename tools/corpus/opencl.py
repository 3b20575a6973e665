"""Compiles the OpenCL kernels of Debian packages to optimized LLVM IR."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

LLVM = Path(subprocess.check_output(["llvm-config-22", "--bindir"], text=True).strip())

# The flags of `opt` for each kind of set: inline everything, use LLVM's default, or inline only always_inline functions.
INLINING_FLAGS = {
    "opencl": ["-inline-threshold=1000000", "-amdgpu-inline-max-bb=0"],
    "opencl-calls": [],
    "opencl-noinline": ["-inline-threshold=-1000000", "-inlinehint-threshold=-1000000"],
}


@dataclass
class Program:
    """One OpenCL translation unit and the options that its host program would build it with."""

    name: str
    source: str
    defines: dict[str, object] = field(default_factory=dict)
    include: Path | None = None


def unpack_package(package: str, work_directory: Path) -> Path:
    """Downloads a Debian package without installing it and returns the root of its files."""
    root = work_directory / package
    if not root.exists():
        subprocess.run(["apt-get", "-qq", "download", package], cwd=work_directory, check=True, capture_output=True)
        subprocess.run(["dpkg", "-x", next(work_directory.glob(f"{package}_*.deb")), root], check=True)
    return root


def read_library_strings(binary: Path) -> list[str]:
    """Returns the strings in `binary` that are long enough to be source text."""
    return [s.decode(errors="ignore") for s in binary.read_bytes().split(b"\0") if len(s) > 500]


def install_device_libraries(work_directory: Path) -> Path:
    """Returns the directory of AMD's device library bitcode (ocml, ockl, opencl)."""
    prefix = work_directory / "device-libs"
    if not prefix.exists():
        if not shutil.which("micromamba"):
            sys.exit("The OpenCL sets need AMD's device libraries from conda-forge: install micromamba and put it on PATH.")
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", "--no-deps", "rocm-device-libs=6.4.3"],
            check=True,
            capture_output=True,
        )
    return prefix / "lib/amdgcn/bitcode"


def compile_program(program: Program, gpu: str, library_directory: Path, inlining_flags: list[str], output_path: Path) -> None:
    command: list[str | Path] = [
        LLVM / "clang", "-x", "cl", "-cl-std=CL1.2", "-target", "amdgcn-amd-amdhsa", f"-mcpu={gpu}",
        f"--rocm-device-lib-path={library_directory}", "-O3", "-w", "-S", "-emit-llvm", "-fno-ident",
        "-Xclang", "-disable-llvm-passes",
        *(f"-D{name}={value}" for name, value in program.defines.items()),
        *([f"-I{program.include}"] if program.include else []),
        "-o", "-", "-",
    ]  # fmt: skip
    ir = subprocess.run(command, input=program.source.encode(), check=True, stdout=subprocess.PIPE).stdout
    if inlining_flags != INLINING_FLAGS["opencl"]:
        # A function that is only `inline`, in C99's sense, would lose its body and keep its callers.
        ir = ir.replace(b"\ndefine available_externally ", b"\ndefine linkonce_odr ")
    # Export only the kernels, as a device link does. gcnc has no image instructions.
    image_kernels = re.findall(r"kernel\s+void\s+(\w+)\s*\([^{]*\bimage\dd_t", program.source)
    kernels = [
        line.split("@", 1)[1].split("(", 1)[0]
        for line in ir.decode().splitlines()
        if line.startswith("define") and " amdgpu_kernel " in line
    ]
    command = [
        LLVM / "opt", "-S", f"-mcpu={gpu}", "-passes=internalize,globaldce,default<O3>",
        f"-internalize-public-api-list={','.join(k for k in kernels if k not in image_kernels)}", *inlining_flags, "-o", output_path,
    ]  # fmt: skip
    subprocess.run(command, input=ir, check=True)


def summarize_calls(directory: Path) -> str:
    """Describes the non-intrinsic calls that remain in the set in `directory`."""
    modules = [path.read_text() for path in directory.glob("*.ll")]
    calls = [len(re.findall(r"^ .*\bcall [^@\n]*@(?!llvm\.)", module, re.MULTILINE)) for module in modules]
    functions = sum(len(re.findall(r"^define (?!.*amdgpu_kernel)", module, re.MULTILINE)) for module in modules)
    return f"{sum(calls)} calls of {functions} functions, in {sum(map(bool, calls))} of {len(modules)} modules"


def iter_clblast_programs(work_directory: Path, variants: dict[str, tuple[str, dict[str, object]]]) -> Iterator[Program]:
    """CLBlast keeps its sources as strings in its library. A variant names a kernel and its tuning."""
    library = next(unpack_package("libclblast1", work_directory).rglob("libclblast.so.*.*"))
    strings = read_library_strings(library)

    def find_source(text: str) -> str:
        return min((s for s in strings if text in s), key=len)

    for name, (kernel, defines) in variants.items():
        parts = [find_source("#ifndef PRECISION"), find_source(f"void {kernel}(")]
        if kernel == "Xgemm":
            parts.insert(1, find_source("#ifndef GEMMK"))
        yield Program(f"clblast-{name}", "\n".join(parts), {"USE_INLINE_KEYWORD": 1, **defines})


def configure_gemm(precision: int, tile: int, threads: int, vector: int, lds: int) -> tuple[str, dict[str, object]]:
    sizes = {"MWG": tile, "NWG": tile, "KWG": 16, "KWI": 2, "VWM": vector, "VWN": vector, "SA": lds, "SB": lds}
    return "Xgemm", dict(PRECISION=precision, MDIMC=threads, NDIMC=threads, MDIMA=threads, NDIMB=threads, **sizes)


def iter_hashcat_programs(work_directory: Path, modes: dict[str, str]) -> Iterator[Program]:
    """Hash functions and ciphers: long integer blocks, lookup tables and private arrays."""
    directory = unpack_package("hashcat-data", work_directory) / "usr/share/hashcat/OpenCL"
    defines: dict[str, object] = {
        "KERNEL_STATIC": 1, "INCLUDE_PATH": ".", "XM2S(x)": "#x", "M2S(x)": "XM2S(x)", "VENDOR_ID": 1 << 31,
        "DEVICE_TYPE": 4, "LOCAL_MEM_TYPE": 1, "VECT_SIZE": 1, "DGST_R0": 0, "DGST_R1": 1, "DGST_R2": 2,
        "DGST_R3": 3, "DGST_ELEM": 16, "KERN_TYPE": 0, "ATTACK_EXEC": 0, "ATTACK_KERN": 0, "ATTACK_MODE": 0,
        "FIXED_LOCAL_SIZE": 8,
    }  # fmt: skip
    for name, file in modes.items():
        yield Program(f"hashcat-{name}", (directory / file).read_text(), defines, directory)


def iter_file_programs(
    work_directory: Path, packages: list[str], prefix: str, units: dict[str, list[str]], **defines: object
) -> Iterator[Program]:
    """Yields programs that concatenate .cl files, each taken from the first package that has it."""
    roots = [unpack_package(package, work_directory) for package in packages]
    for name, parts in units.items():
        paths = [next(path for root in roots for path in sorted(root.rglob(f"{part}.cl"))) for part in parts]
        lines = "\n".join(path.read_text() for path in paths).splitlines()
        source = "\n".join(line for line in lines if "for_eclipse.h" not in line)
        yield Program(f"{prefix}-{name}", source, dict(defines), paths[-1].parent)


def iter_programs(work_directory: Path) -> Iterator[Program]:
    single: dict[str, object] = {"PRECISION": 32}
    double: dict[str, object] = {"PRECISION": 64}
    yield from iter_clblast_programs(work_directory, {
        "sgemm-64": configure_gemm(32, 64, 16, 2, 1), "sgemm-128": configure_gemm(32, 128, 16, 4, 1),
        "sgemm-128-wide": configure_gemm(32, 128, 8, 4, 0), "dgemm-64": configure_gemm(64, 64, 8, 2, 1),
        "hgemm-128": configure_gemm(16, 128, 16, 4, 1), "zgemm-64": configure_gemm(6464, 64, 8, 1, 1),
        "sgemm-direct": ("XgemmDirectNN", dict(single, WGD=32, KWID=2, VWMD=2, VWND=2)),
        "sgemv": ("Xgemv", dict(single, WPT1=4, WPT2=4, VW2=4, WPT3=8, VW3=4)),
        "dtrsv": ("trsv_forward", dict(double, ROUTINE_TRSV=1)),
        "sinvert": ("InvertDiagonalBlock", dict(single, ROUTINE_INVERT=1)),
        "stranspose": ("TransposePadMatrix", dict(single, PADTRA_WPT=2)),
        "dnrm2": ("Xnrm2", double), "samax": ("Xamax", single), "sim2col": ("Xim2colKernelFlip", single),
    })  # fmt: skip
    yield from iter_hashcat_programs(work_directory, {
        "md5": "m00000_a1-optimized.cl", "sha256": "m01400_a1-optimized.cl", "sha512": "m01700_a1-optimized.cl",
        "keccak": "m17800_a1-optimized.cl", "blake2b": "m00600_a1-optimized.cl", "whirlpool": "m06100_a1-optimized.cl",
    })  # fmt: skip
    yield from iter_file_programs(work_directory, ["python3-pyfai", "python3-silx"], "pyfai", {
        "csr": ["doubleword", "preprocess", "memset", "ocl_azim_CSR"],
        "bitonic": ["bitonic"], "peaks": ["simple_peak_picker"],
    }, NBINS=1000, NIMAGE=1 << 20, WORKGROUP_SIZE=256)  # fmt: skip
    yield from iter_file_programs(work_directory, ["python3-silx"], "silx", {
        "byte-offset": ["byte_offset"], "median": ["preprocess", "bitonic", "medfilt"],
        "convolution": ["convolution"], "doubleword": ["kahan", "doubleword", "linalg"],
    }, NIMAGE=1 << 20, WORKGROUP_SIZE=256, BOUNDARY_CONDITION=0)  # fmt: skip
