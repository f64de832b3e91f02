"""Builds the C core. Everything else is in pyproject.toml."""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from glob import glob
from pathlib import Path
from typing import Any

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError

# No -march=native, since the instruction set is chosen at run time. No -ffast-math, which would
# reorder careful sums and, with some compilers, flush subnormals for the whole process.
FLAGS = ["-std=gnu11", "-O3", "-fno-math-errno", "-ffp-contract=fast", "-fvisibility=hidden"]
# Python asks for debugging information, which slows the compiler and changes no instruction.
FLAGS += ["-g0"]


class BuildWithOpenMP(build_ext):
    def build_extensions(self) -> None:
        if os.environ.get("GPATTR_OPENMP") != "0" and self.has_openmp():
            for extension in self.extensions:
                extension.extra_compile_args += ["-fopenmp"]
                extension.extra_link_args += ["-fopenmp"]
        else:
            print("NOTICE: gpattr is being built without OpenMP: one thread only.", file=sys.stderr)
        compile_in_turn = self.compiler.compile

        def compile_together(sources: list[str], **options: Any) -> list[str]:
            # Each instruction set is one long job, and setuptools would do them one by one.
            with ThreadPoolExecutor(len(sources)) as pool:
                jobs = [pool.submit(compile_in_turn, [source], **options) for source in sources]
            return [path for job in jobs for path in job.result()]

        self.compiler.compile = compile_together
        super().build_extensions()

    def has_openmp(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text(
                "#include <omp.h>\nint main(void) { return !omp_get_max_threads(); }\n"
            )
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=["-fopenmp"])
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=["-fopenmp"])
            except CCompilerError:
                return False
        return True


core = Extension(
    "gpattr._backends.native._core",
    ["src_c/binding.pyx", *sorted(glob("src_c/*.c"))],
    depends=sorted(glob("src_c/**/*.h", recursive=True)),
    include_dirs=["src_c"],
    libraries=["m"],
    extra_compile_args=[*FLAGS, *os.environ.get("GPATTR_CFLAGS", "").split()],
)
setup(ext_modules=cythonize([core], build_dir="build"), cmdclass={"build_ext": BuildWithOpenMP})
