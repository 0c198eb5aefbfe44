#!/usr/bin/env python3
"""Tests the GPU's code for tile kernels: on the GPU, or with --emulator in tests/emulator.

forms      runs each kernel of forms.kc with both schedules, and compares it with the CPU
corners    runs the self-checking programs on faults and odd cases, with both schedules
programs   the same for the examples
random     the same for programs from generate.py
old        runs a few forms as GPUs with less shared memory and fewer instructions do
mutations  takes waits and entries out of the PTX, and expects that to be noticed
resources  expects no spills and no warnings from ptxas in the benchmarks' kernels

Every case reports, and none can hang. The status is 77 without a GPU, or NVRTC for the emulator.
"""
import argparse
import concurrent.futures
import ctypes
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import generate

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))
from runner.tools import ROOT, Source, cuda_toolkit, has_gpu, has_nvrtc  # noqa: E402

NVRTC = cuda_toolkit() / "lib64/libnvrtc.so"
BENCHMARKS = ROOT / "tests/bench/tiles"
SCHEDULES = ["portable", "hopper"]  # as KC_TILES has them
WITH_DOTS = 1000  # the first seed whose kernel favours them
CORNERS = [ROOT / f"tests/programs/{name}.kc"
           for name in ["tiles/meaning", "tiles/faults", "tiles/quotients", "lone_iteration"]]
PROGRAMS = [*(ROOT / f"tests/programs/{name}.kc" for name in ["tile_gemm", "tile_softmax"]),
            ROOT / "tests/programs/attention.kc", *sorted((ROOT / "examples/tiles").glob("*.kc"))]
# Threads read one sum between two products in flight, which ptxas must not take for a hazard.
WATCHED = """kernel void gemm_watched(const f16 a[128][k], const f16 b[k][16], float c[128][16])
{
    forall (i < 1) {
        tile float s[128][16], t[128][16], top[128][16];
        for (long p = 0; p < k; p += 16) {
            t += dot(a[0:128][p:16], b[p:16]);
            top = fmaxf(top, s);
            s += dot(a[0:128][p:16], b[0:16]);
        }
        c[0:128] = s + t + top;
    }
}
"""

COUNTER_THAT_MAY_WRAP = """\
kernel void product(const bf16 a[m][k], const bf16 b[k][64], float c[m][64])
{
    forall (i < m by 64) {
        tile float sum[64][64] = 0;
        for (int p = 0; p < k; p += 64)
            sum += dot(a[i:64][p:64], b[p:64]);
        c[i:64] = sum;
    }
}
"""


def run(*command, seconds=600, **variables):
    try:
        return subprocess.run([str(word) for word in command], env={**os.environ, **variables},
                              capture_output=True, text=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 1, "", f"no end after {seconds} seconds")


class Tester:
    def __init__(self, options, folder):
        self.options, self.folder, self.failures = options, folder, 0

    def report(self, name, problem):
        self.failures += bool(problem)
        line = f"FAIL {name}: {problem.strip()[-1500:]}" if problem else f"ok   {name}"
        print(line + "\n", end="", flush=True)

    def each(self, function, items):
        with concurrent.futures.ThreadPoolExecutor(self.options.jobs) as pool:
            return list(pool.map(function, items))

    def build(self, source, may_be_too_large=False):
        """The emulator gets its PTX when the program runs."""
        program = self.folder / f"{source.parent.name}.{source.stem}"
        if program.exists():
            return program
        flags, variables = (([], {"KC_NVRTC": "none"}) if self.options.emulator else
                            ([f"--arch=sm_{self.options.arch}"], {}))
        result = run(self.options.kernelc, "-w", "-O0", *flags, source, "-o", program, **variables)
        if may_be_too_large and "use smaller tiles" in result.stderr:
            print(f"skip {source.stem}: its tiles are too large")
        elif result.returncode:
            self.report(source.stem, result.stderr or "no message")
        return None if result.returncode else program

    def launch(self, program, schedule, *arguments, arch=None, seed=0, ptx=None):
        if not self.options.emulator:
            seconds = 15 if arguments else 30
            return run(program, *arguments, seconds=seconds, KC_DEVICE="cuda", KC_TILES=schedule)
        arch = arch or self.options.arch
        return run(program, *arguments, KC_DEVICE="cuda", KC_TILES=schedule, EMULATOR_LOG="1",
                   LD_LIBRARY_PATH=str(self.options.emulator.parent),
                   KC_NVRTC=str(self.options.emulator), EMULATOR_ARCH=str(arch),
                   EMULATOR_NVRTC=os.environ.get("KC_NVRTC", ""), EMULATOR_SEED=str(seed),
                   EMULATOR_PTX=str(ptx or f"{program}.{arch}.ptx"))

    def check_program(self, source, may_be_too_large=False):
        program = self.build(source, may_be_too_large)
        wanted = Source(source).lines("stdout")
        for schedule in ["portable", ""] if program else []:
            result = self.launch(program, schedule, seed=self.options.seed)
            is_right = result.returncode == 0 and wanted in ([], result.stdout.splitlines())
            self.report(f"{source.name}, {schedule or 'as chosen'}",
                        "" if is_right else result.stdout + complaint(result))

    def forms(self):
        program = self.build(HERE / "forms.kc")
        cases = run(program, KC_DEVICE="cpu").stdout.splitlines() if program else []
        self.report("forms on the CPU", "" if cases else "no output")
        for schedule in SCHEDULES if cases else []:
            together = self.launch(program, schedule)
            names = [case.split()[0] for case in cases]
            # After a hang or a fault, each case gets a process, so that none takes others along.
            apart = (self.each(lambda name: self.launch(program, schedule, name), names)
                     if together.returncode and not self.options.emulator else [])
            for number, (name, wanted) in enumerate(zip(names, cases)):
                result = apart[number] if apart else together
                got = result.stdout.splitlines()[0 if apart else number:]
                problem = difference(got[0], wanted) if got else complaint(result)
                uses_wgmma = schedule == "hopper" and name.startswith("wgmma")
                has_used = f"launch {name}_hopper" in result.stderr
                if self.options.emulator and has_used != uses_wgmma:
                    problem += " it took the other schedule"
                self.report(f"{name}, {schedule}", problem)
        if self.options.emulator and program:
            early = self.launch(program, "hopper", seed=1)
            self.report("all with an early copy engine",
                        "" if early.stdout.splitlines() == cases and "in clusters" in early.stderr
                        else complaint(early))

    def corners(self):
        self.each(self.check_program, CORNERS)

    def programs(self):
        self.each(self.check_program, PROGRAMS)

    def random(self):
        def check(seed):
            source = self.folder / f"k{seed}.kc"
            source.write_text(generate.program([seed], favours_dots=seed >= WITH_DOTS))
            self.check_program(source, may_be_too_large=True)
        seeds = range(self.options.seed, self.options.seed + self.options.kernels)
        self.each(check, [seed + kind for seed in seeds for kind in (0, WITH_DOTS)])

    def old(self):
        source = self.folder / "old.kc"
        source.write_text(f'#define FOR_OLD_GPUS\n#include "{HERE / "forms.kc"}"\n')
        program = self.build(source)
        wanted = run(program, KC_DEVICE="cpu").stdout
        for arch in (75, 86):
            result = self.launch(program, "", arch=arch)
            self.report(f"forms, sm_{arch}",
                        "" if wanted and result.stdout == wanted else complaint(result))
        said = complaint(self.launch(program, "", "too_large", arch=75))
        self.report("too large for sm_75", "" if "need 73728 bytes" in said else said)

    def mutations(self):
        program = self.build(HERE / "forms.kc")
        self.launch(program, "hopper", "exchanges")
        ptx = Path(f"{program}.{self.options.arch}.ptx").read_text()
        mutant = self.folder / "mutant.ptx"
        for name, schedule, pattern, replacement, message in [
                ("exchanges", "portable", r"bar\.sync 0, \d+;", "", "races with"),
                ("mma_tf32", "portable", r"wait_group 1;", "wait_group 2;", "still being written"),
                ("wgmma_swizzle_64", "hopper", r"aligned 1;", "aligned 2;", "still in use"),
                ("wgmma_swizzle_64", "hopper", r"aligned 0;", "aligned 1;", "wgmma in flight"),
                ("wgmma_swizzle_64", "hopper", r"mbarrier.arrive.shared.*;", "", "waits for ever"),
                ("wgmma_swizzle_64", "hopper", r"_hopper\b", "_gone", "is not for sm_90a"),
                ("wgmma_send_f32", "hopper", r"griddepcontrol\.wait;", "", "the kernel before"),
                ("wgmma_staged", "hopper", r"fence\.proxy\S+;", "", "no proxy fence"),
                ("wgmma_picked_up", "hopper", r"fence\.proxy\S+;", "", "fence follows the load"),
                ("wgmma_send_f32", "hopper", r"cp\S+\.read \d;", "", "still (being read|reads)")]:
            mutant.write_text(re.sub(pattern, replacement, ptx))
            said = complaint(self.launch(program, schedule, name, ptx=mutant))
            self.report(f"{name} without {pattern}", "" if re.search(message, said) else said)

    def resources(self):
        source = self.folder / "benchmarks.kc"
        source.write_text('#include "harness.h"\n' + WATCHED + "".join(
            f'#define launch launch_{name}\n#include "{name}.kc"\n#undef launch\n'
            for name in ["gemm", "epilogues", "attention", "rows"]))
        emitted = run(self.options.kernelc, "--emit=cuda", "-I", BENCHMARKS, source)
        log, ptx = assemble(emitted.stdout)
        warnings = [line for line in log.splitlines() if re.search(r"C75\d\d|warning|error", line)]
        self.report("no warnings", "\n".join(warnings))
        # With fewer, setmaxnreg would wait for ever for registers that the block does not have.
        counts = re.findall(r"properties for \w+_hopper\n.*\n.*Used (\d+) registers", log)
        self.report("warpgroups start with 168 registers", "" if set(counts) == {"168"} else log)
        used = re.findall(r"properties for (\w+)\n.* (\d+) bytes stack.* (\d+) bytes spill st", log)
        self.report("eight kernels for Hopper",
                    "" if sum(name.endswith("_hopper") for name, _, _ in used) == 8 else log)
        for name, stack, spills in used:
            # Only the portable schedule's misaligned sums go by way of the stack.
            has_sums = name.startswith(("gemm", "attention")) and not name.endswith("_hopper")
            self.report(f"{name} stays in registers",
                        "" if spills == "0" and (stack == "0" or has_sums) else
                        f"{stack} bytes of stack, {spills} of spills")
        entries = dict(entry.split("(", 1) for entry in ptx.split(".entry ")[1:])
        for name in ("softmax", "rmsnorm"):
            code = entries[f"{name}_kernel"]
            is_wide = all(re.search(rf"{access}\.global(\.nc)?\.v4\.[bu]32", code)
                          for access in ("ld", "st"))
            self.report(f"{name} moves 16 bytes at a time", "" if is_wide else "it does not")
        self.report("the portable GEMM stores 16 bytes at a time",
                    "" if "st.global.v4" in entries["gemm_kernel"] else "it does not")
        early = {name for name, code in entries.items() if "griddepcontrol.wait" in code}
        self.report("only kernels whose threads load nothing start early",
                    "" if "gemm_hopper" in early and not any("ld.global" in entries[name]
                                                             for name in early) else str(early))
        source.write_text(COUNTER_THAT_MAY_WRAP)
        log, ptx = assemble(run(self.options.kernelc, "--emit=cuda", source).stdout)
        is_guarded = "// guard" in ptx.partition(".entry product_hopper")[2]
        self.report("a loop's guard leaves wgmma in flight",
                    "" if is_guarded and not re.search(r"C75\d\d|error", log) else log)


def assemble(cuda):
    """Returns what NVRTC says with ptxas verbose, and its PTX."""
    nvrtc = ctypes.CDLL(str(NVRTC))
    program, size, texts = ctypes.c_void_p(), ctypes.c_size_t(), []
    flags = [b"-arch=sm_90a", b"--std=c++17", b"--minimal", b"--no-cache", b"--ptxas-options=-v"]
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), cuda.encode(), b"kernels.cu", 0, None, None)
    nvrtc.nvrtcCompileProgram(program, len(flags), (ctypes.c_char_p * len(flags))(*flags))
    for output in ("ProgramLog", "PTX"):
        getattr(nvrtc, f"nvrtcGet{output}Size")(program, ctypes.byref(size))
        texts.append(ctypes.create_string_buffer(size.value + 1))
        getattr(nvrtc, f"nvrtcGet{output}")(program, texts[-1])
    return [text.value.decode() for text in texts]


def complaint(result):
    lines = [line for line in result.stderr.splitlines() if not line.startswith("launch ")]
    return "\n".join(lines) or f"status {result.returncode}"


def difference(got, wanted):
    """Says which rows and columns are wrong, since their pattern names the mistake."""
    (_, width, *ours), (_, _, *theirs) = got.split(), wanted.split()
    wrong = [divmod(i, int(width)) for i, (a, b) in enumerate(zip(ours, theirs)) if a != b]
    if not wrong:
        return "" if len(ours) == len(theirs) else "the output is cut short"
    rows, columns = (sorted(set(axis))[:24] for axis in zip(*wrong))
    first = wrong[0][0] * int(width) + wrong[0][1]
    return (f"{len(wrong)} of {len(theirs)} wrong, in rows {rows} and columns {columns}; "
            f"first {ours[first:first + 8]} for {theirs[first:first + 8]}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", metavar="PART",
                        choices=re.findall(r"(?m)^([a-z]+)  ", __doc__))
    parser.add_argument("--kernelc", default="kernelc")
    parser.add_argument("--emulator", type=Path, help="the emulator's libcuda.so.1")
    parser.add_argument("--arch", type=int, default=90, help="such as 90, for sm_90")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kernels", type=int, default=16, help="random ones of each of two kinds")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    if options.emulator:
        options.emulator = options.emulator.absolute()
    can_run = (NVRTC.exists() if options.parts == ["resources"] else
               options.emulator or has_gpu())
    if not has_nvrtc(options.kernelc) or not can_run:
        return 77
    with tempfile.TemporaryDirectory() as folder:
        tester = Tester(options, Path(folder))
        # Compiling is most of the time. The emulator's parts share a program, so they take turns.
        with concurrent.futures.ThreadPoolExecutor(1 if options.emulator else None) as pool:
            list(pool.map(lambda part: getattr(tester, part)(), options.parts))
    print(f"{tester.failures} failed")
    return int(tester.failures > 0)


if __name__ == "__main__":
    sys.exit(main())
