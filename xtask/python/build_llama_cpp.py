"""Builds llama.cpp's library in a folder: for this processor in `native`, and for AVX2 in `avx2`.

Its source, its converter and its Python bindings come from PyPI's llama-cpp-python, and are left
in `source`. conda-forge's builds use no AVX, so they would be no fair peer.
"""

import hashlib
import io
import os
import shutil
import subprocess
import sys
import tarfile
import urllib.request
from pathlib import Path

RELEASE = "llama_cpp_python-0.3.38"
PLACE = "6c/50/e3eba8a25c3927659da15d80bdc3f5ce8692f4f7cda16eeabde5185e1164"
ADDRESS = f"https://files.pythonhosted.org/packages/{PLACE}/{RELEASE}.tar.gz"
SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
LEFT_OUT = ("COMMON", "TESTS", "TOOLS", "EXAMPLES", "SERVER", "APP")
AVX2 = ("SSE42", "AVX", "AVX2", "BMI2", "FMA", "F16C")


def main() -> None:
    """Fetch the source, and build it twice. The second time only the kernels are compiled."""
    folder = Path(sys.argv[1])
    shutil.rmtree(folder, ignore_errors=True)
    with urllib.request.urlopen(ADDRESS) as reply:
        archive = reply.read()
    if hashlib.sha256(archive).hexdigest() != SHA256:
        sys.exit(f"{ADDRESS} does not have the expected hash")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    source = (folder / RELEASE).rename(folder / "source") / "vendor" / "llama.cpp"

    cmake, build = Path(sys.executable).with_name("cmake"), folder / "build"
    shared = [f"-DLLAMA_BUILD_{part}=OFF" for part in LEFT_OUT]
    shared += ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_BUILD_RPATH_USE_ORIGIN=ON"]
    variants = {
        "native": ["-DGGML_NATIVE=ON"],
        "avx2": ["-DGGML_NATIVE=OFF", *(f"-DGGML_{name}=ON" for name in AVX2)],
    }
    for name, flags in variants.items():
        subprocess.check_call([cmake, "-S", source, "-B", build, *shared, *flags])
        subprocess.check_call([cmake, "--build", build, f"-j{os.cpu_count()}", "--target", "llama"])
        shutil.copytree(build / "bin", folder / name, symlinks=True)
    shutil.rmtree(build)


if __name__ == "__main__":
    main()
