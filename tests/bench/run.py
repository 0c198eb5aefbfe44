#!/usr/bin/env python3
"""Runs the benchmarks, and prints each figure beside its peer's from the same run.

A benchmark is programs/NAME.kc with a peer: NAME.cu runs on the GPU, and NAME.c runs on the CPU
with OpenMP. harness/bench.h says how to write one. algorithms.py adds one for each example in
examples/algorithms. The status is 1 if one fails to build or gives a wrong result; a missed target
is only marked. It is 77 if all were skipped.
"""

import argparse
import concurrent.futures
import dataclasses
import functools
import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import algorithms
import proofs

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent))

import links  # noqa: E402
from runner.tools import cuda_toolkit, find_cuda_tool  # noqa: E402

HARNESS = HERE / "harness"
PEER_SUFFIXES = {"cuda": ".cu", "cpu": ".c"}
COST_UNITS = ("MB", "us", "ms")
PYTORCH_RACES = ("tiles", "gpt", "python")  # folders with a race.py
TWIN = "its twin in CUDA"


class Failure(Exception):
    def __init__(self, message, rows=()):
        super().__init__(message)
        self.rows = rows


@dataclasses.dataclass
class Row:
    name: str
    device: str
    unit: str
    ours: float
    peer_name: str
    peer: float
    target: float  # the least ratio of rates, or the greatest of times; 0 for none

    @staticmethod
    def parse(line):
        name, device, unit, ours, peer_name, peer, target = line.split("\t")
        return Row(name, device, unit, float(ours), peer_name, float(peer), float(target))

    def cells(self):
        ratio = self.ours / self.peer
        is_time = self.unit in COST_UNITS
        target = ""
        if self.target:
            is_met = ratio <= self.target if is_time else ratio >= self.target
            target = f"{'<=' if is_time else '>='} {self.target:.2f}{'' if is_met else ' MISSED'}"
        ours, peer = (f"{figure:{'.4g' if figure < 1000 else '.0f'}} {self.unit}"
                      for figure in (self.ours, self.peer))
        return [self.name, self.device, ours, self.peer_name, peer, f"{ratio:.3f}", target]


def run(*command, device=None):
    environment = dict(os.environ, KC_DEVICE=device) if device else None
    words = [str(word) for word in command]
    try:
        result = subprocess.run(words, env=environment, capture_output=True, text=True)
    except OSError as error:
        raise Failure(str(error)) from error
    if result.returncode != 0:
        raise Failure(f"{' '.join(words)} failed with status {result.returncode}:\n"
                      f"{result.stdout}{result.stderr}")
    return result.stdout


def find_gpu_arch():
    try:
        capability = run("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader")
    except Failure:
        return None
    return "sm_" + capability.split()[0].replace(".", "") if capability.strip() else None


def is_newer(output, sources):
    return output.exists() and all(output.stat().st_mtime > s.stat().st_mtime for s in sources)


def build_peer(options, source):
    """Returns an object file, which is kept while it is newer than every source of a peer."""
    is_cuda = source.suffix == ".cu"
    output = options.work / f"{source.name}.{options.arch if is_cuda else 'cpu'}.o"
    if not is_newer(output, [source, *HERE.glob("*/*.h")]):
        compiler = [options.nvcc, f"-arch={options.arch}"] if is_cuda else ["cc", "-fopenmp"]
        run(*compiler, *links.nvcc_flags(source), "-O3", "-c", source, "-o", output)
    return output


def link(options, name, device, *inputs):
    flags = ["-lgomp"]
    if device == "cuda":
        libraries = cuda_toolkit() / "lib64"
        flags = [f"--arch={options.arch}", f"-L{libraries}", f"-Wl,-rpath,{libraries}",
                 "-lcudart_static", "-lstdc++", "-lrt"]
    program = options.work / f"{name}.{device}"
    run(options.kernelc, *inputs, HARNESS / "bench.c", *flags, "-o", program)
    return program


def build_pair(options, name, device, support):
    source = HERE / "programs" / f"{name}.kc"
    peer = source.with_suffix(PEER_SUFFIXES[device])
    return link(options, name, device, source, build_peer(options, peer), support.result(),
                *links.link_flags(peer))


def build_algorithm(options, name, device, support):
    case, folder = algorithms.CASES[name], HERE / "algorithms"
    twins, twin = options.work / "twins", options.work / f"{name}.twin.{options.arch}.o"
    macros = [f'-DEXAMPLE="{name}.kc"', f"-DSIZES={','.join(map(str, case.sizes))}"]
    sources = [Path(algorithms.__file__), twins / f"{name}.kc", *twins.glob("*.h"),
               *folder.iterdir(), *HARNESS.glob("*.h")]
    if not is_newer(twin, sources):
        run(options.nvcc, f"-arch={options.arch}", "-O3", "-DNDEBUG", f"-I{twins}", f"-I{folder}",
            *(macro.replace(",", "\\,") for macro in macros),
            *([] if case.cub_target is None else ["-DHAS_CUB"]),
            "-c", folder / "twin.cu", "-o", twin)
    return link(options, name, device, folder / "race.kc", f"-I{algorithms.EXAMPLES}", *macros,
                twin, support.result())


def list_programs(device):
    """Yields each benchmark's name, the function that builds it, and the one that times it."""
    for source in sorted((HERE / "programs").glob("*.kc")):
        if source.with_suffix(PEER_SUFFIXES[device]).exists():
            yield source.stem, build_pair, time_program
    if device == "cuda":
        for name in algorithms.CASES:
            yield name, build_algorithm, time_algorithm


def build_programs(options):
    """Builds in parallel, so that nothing else runs later. Returns (device, future, timer)s."""
    builds, supports = [], {}
    algorithms.write_twins(options.work / "twins")
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        for device, support in (("cuda", "cuda.cu"), ("cpu", "openmp.c")):
            for name, build, timer in list_programs(device):
                if not options.selects(name, device):
                    continue
                lacks = device == "cuda" and (options.lacks
                                              or links.missing(HERE / "programs" / f"{name}.cu"))
                if lacks:
                    print(f"skipped {name} on the GPU: it needs {lacks}")
                    continue
                if device not in supports:
                    supports[device] = pool.submit(build_peer, options, HARNESS / support)
                built = pool.submit(build, options, name, device, supports[device])
                builds.append((device, built, timer))
    return builds


def median_milliseconds(commands, rounds=5):
    """Runs the commands in turn, after one round that warms the caches."""
    times = [[] for _ in commands]
    for _ in range(rounds + 1):
        for command, record in zip(commands, times):
            start = time.perf_counter()
            run(*command)
            record.append((time.perf_counter() - start) * 1e3)
    return [statistics.median(record[1:]) for record in times]


def time_compilers(options):
    if not options.nvcc:
        print("skipped compile: it needs nvcc")
        return []
    program, example = options.work / "vecadd", HERE.parent.parent / "examples" / "vecadd.kc"
    one, default, peer = median_milliseconds([
        [options.kernelc, f"--arch={options.arch}", example, "-o", program],
        [options.kernelc, example, "-o", program],
        [options.nvcc, f"-arch={options.arch}", HERE / "compile" / "vecadd.cu", "-o",
         options.work / "vecadd.nvcc"]])
    run(program, device="cpu")
    peer_name = f"nvcc -arch={options.arch}"
    return [Row(f"compile vecadd for {options.arch}", "CPU", "ms", one, peer_name, peer, 1 / 3),
            Row("compile vecadd, default GPUs", "CPU", "ms", default, peer_name, peer, 0)]


def time_proofs(options):
    return [Row(name, "CPU", unit, figure, "the limit", limit, 1)
            for name, unit, figure, limit in proofs.measure(options.kernelc, options.work)]


def race_with_pytorch(name, options):
    """Keeps the rows of the races that ended well, whatever became of the others."""
    lacks = "a GPU" if not find_gpu_arch() else not importlib.util.find_spec("torch") and "PyTorch"
    if lacks:
        print(f"skipped {name}: it needs {lacks}")
        return []
    result = subprocess.run([sys.executable, "-B", HERE / name / "race.py", "--kernelc",
                             options.kernelc, "--arch", options.arch], stdout=subprocess.PIPE,
                            text=True)
    rows = [Row.parse(line) for line in result.stdout.splitlines()]
    if result.returncode != 0:
        raise Failure(f"a race of {name} failed", rows)
    return rows


def time_tile_compiler(options):
    source, program = HERE.parent / "programs" / "tile_gemm.kc", options.work / "tile_gemm"
    command = [options.kernelc, f"--arch={options.arch}", source, "-o", program]
    [ours] = median_milliseconds([command])
    name = f"compile the tile GEMM for {options.arch}"
    return [Row(name, "CPU", "ms", ours, "the limit", 3000, 1)]


def time_program(device, program, *arguments):
    return [Row.parse(line) for line in run(program, *arguments, device=device).splitlines()]


def time_algorithm(device, program):
    case = algorithms.CASES[program.stem]
    peers = [(TWIN, case.target)]
    if case.cub_target is not None:
        peers.append(("CUB", case.cub_target, "cub"))
    rows, scale = [], case.work * 1e-9
    for peer_name, target, *arguments in peers:
        [calls] = time_program(device, program, *arguments)
        rows.append(Row(program.stem, calls.device, case.unit, calls.ours * scale, peer_name,
                        calls.peer * scale, target))
    return rows


def print_mean_of_twins(rows):
    ratios = [row.ours / row.peer for row in rows if row.peer_name == TWIN]
    if len(ratios) == len(algorithms.CASES):
        mean, target = statistics.geometric_mean(ratios), algorithms.MEAN_TARGET
        print(f"\nGeometric mean against the twins: {mean:.3f}, "
              f"target >= {target:.2f}{'' if mean >= target else ' MISSED'}")


def print_table(rows):
    table = [["Work", "Device", "kernelc", "Peer", "Peer's", "Ratio", "Target"]]
    table += [row.cells() for row in rows]
    widths = [max(map(len, column)) for column in zip(*table)]
    table.insert(1, ["-" * width for width in widths])
    for cells in table:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, widths)) + " |")


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    names = [source.stem for source in sorted((HERE / "programs").glob("*.kc"))]
    names += [*algorithms.CASES, *TOOL_ROWS]
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of: {', '.join(names)}")
    parser.add_argument("--kernelc", default="kernelc", help="the compiler to measure")
    parser.add_argument("--device", choices=PEER_SUFFIXES, help="only this device's rows")
    parser.add_argument("--work", type=Path, help="build here, and keep the peers for next time")
    parser.add_argument("--build-only", action="store_true", help="needs no GPU")
    options = parser.parse_args()
    for name in set(options.names) - set(names):
        parser.error(f"no benchmark is called {name}")
    options.selects = lambda name, device: (name in (options.names or names)
                                            and options.device in (None, device))
    options.nvcc = find_cuda_tool("nvcc")
    arch = find_gpu_arch()
    options.arch = arch or "sm_90"
    options.lacks = None if options.nvcc else "nvcc"
    if not arch and not options.build_only:
        options.lacks = "a GPU"
    return options


def measure(options):
    builds = build_programs(options)
    if options.build_only:
        jobs = [lambda built=built: built.result() and [] for _, built, _ in builds]
    else:
        jobs = [lambda device=device, built=built, timer=timer: timer(device, built.result())
                for device, built, timer in builds]
        jobs += [lambda job=job: job(options) for name, job in TOOL_ROWS.items()
                 if options.selects(name, "cuda" if name in PYTORCH_RACES else "cpu")]
    rows, status = [], 0
    for job in jobs:
        try:
            measured = job()
        except Failure as failure:
            print(failure, file=sys.stderr)
            measured, status = failure.rows, 1
        for row in measured:  # a run that is cut short still shows these
            print(*row.cells(), sep="  ", file=sys.stderr)
        rows += measured
    if rows:
        print_table(rows)
        print_mean_of_twins(rows)
    return status if rows or status or options.build_only else 77


# The benchmarks that build what they need. Each takes the options, and returns its rows.
TOOL_ROWS = {"compile": time_compilers, "proofs": time_proofs, "tile_compile": time_tile_compiler,
             **{name: functools.partial(race_with_pytorch, name) for name in PYTORCH_RACES}}


def main():
    options = parse_options()
    with tempfile.TemporaryDirectory() as temporary:
        options.work = (options.work or Path(temporary)).resolve()
        options.work.mkdir(parents=True, exist_ok=True)
        return measure(options)


if __name__ == "__main__":
    sys.exit(main())
