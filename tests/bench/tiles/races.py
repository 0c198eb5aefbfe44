"""The groups of races that race.py runs.

PyTorch makes the random data and reaches NVIDIA's libraries. Each result is compared with its
peer's, and then the two sides are timed in alternating batches.
"""
import ctypes
import faulthandler
import importlib
import os
import statistics
import sys
import time
import traceback

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

# A race must outlast the dip in the clock with which the GPU meets its limit on power.
ROUNDS, BATCH_SECONDS = 31, 0.02
GRAPH_CALLS = 20  # A call that is shorter than this next time goes by graph, on both sides.
GRAPH_SECONDS = 60e-6
# After these the process ends. A peer's first call loads a library, or compiles.
PEER_SECONDS, RACE_SECONDS = 90, 15
# The count, m, n and k: skinny, small, batched, and no multiples of a tile.
SHAPES = [(1, 16, 8192, 8192), (1, 8192, 128, 8192), (1, 1024, 1024, 1024), (1, 2048, 2048, 2048),
          (64, 512, 512, 512), (128, 1024, 1024, 128), (1, 5000, 3000, 4104), (1, 2047, 2049, 2051)]


def repeated(function):
    def run_many(count):
        for _ in range(count):
            function()
    return run_many


def triton_peers():
    return importlib.import_module("triton_peers")


def compare(output, wanted):
    """Says where the results differ, since the pattern names the mistake."""
    difference = output.float() - wanted
    error = (difference.norm() / wanted.norm()).item()
    if not error < 0.01:
        wrong = (~(difference.abs() <= 0.1 * wanted.abs().mean())).nonzero()
        places = [axis.unique()[:16].tolist() for axis in wrong.T]
        raise ValueError(f"the results differ by {error}: {len(wrong)} of {output.numel()} are "
                         f"wrong, {output.isnan().sum()} of them NaN or unwritten, at {places}")


class Races:
    def __init__(self, library, label, is_rehearsal):
        self.library, self.label, self.failures = ctypes.CDLL(str(library)), label, 0
        self.device, self.scale = ("cpu", 32) if is_rehearsal else ("cuda", 1)
        self.name = "CPU" if is_rehearsal else torch.cuda.get_device_name()

    def call(self, function, *arguments):
        getattr(self.library, f"bench_{function}")(*map(ctypes.c_long, arguments))

    def random(self, *shape, size=1.0):
        return (torch.randn(shape, device=self.device) * size).bfloat16()

    def seconds(self, work, *arguments):
        start = time.perf_counter()
        work(*arguments)
        if self.device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - start

    def medians(self, variant, peer):
        sides, calls = [lambda count: self.call("run", variant, count), repeated(peer)], 1
        if (self.device == "cuda"
                and min(self.seconds(sides[1], 10) for _ in range(3)) / 10 < GRAPH_SECONDS):
            graph, calls = torch.cuda.CUDAGraph(), GRAPH_CALLS
            with torch.cuda.graph(graph):
                sides[1](calls)
            self.call("capture", variant, calls)
            sides = [lambda count: self.call("replay", count), repeated(graph.replay)]
        counts = [2 + int(BATCH_SECONDS / min(self.seconds(side, 1) for _ in range(3)))
                  for side in sides]
        times = [[self.seconds(side, count) / count / calls for side, count in zip(sides, counts)]
                 for _ in range(ROUNDS + 1)]
        if calls > 1:
            self.call("free_graph")
        return [statistics.median(side[1:]) for side in zip(*times)]

    def race(self, name, variant, tensors, work, unit, peer_name, peer, target):
        """The last tensor is the output. Returns our share of the peer's rate, or None."""
        try:
            faulthandler.dump_traceback_later(PEER_SECONDS, exit=True)
            output = tensors[-1]
            wanted = peer().float().reshape(output.shape)
            self.seconds(output.fill_, float("nan"))
            faulthandler.dump_traceback_later(RACE_SECONDS, exit=True)
            for tensor in tensors:
                self.call("add", tensor.data_ptr(), *(1, 1, *tensor.shape)[-3:])
            self.call("run", variant, 1)
            compare(output, wanted)
            rates = [work / seconds for seconds in self.medians(variant, peer)]
            self.row(name, unit, rates[0], peer_name, rates[1], target)
            return rates[0] / rates[1]
        except Exception:
            self.failures += 1
            print(f"{name}{self.label} beside {peer_name}:\n{traceback.format_exc()}",
                  file=sys.stderr)
            return None
        finally:
            self.call("clear")
            faulthandler.cancel_dump_traceback_later()

    def row(self, name, unit, rate, peer_name, peer_rate, target):
        print(name + self.label, self.name, unit, rate, peer_name, peer_rate, target, sep="\t",
              flush=True)

    def gemm(self, is_portable=False):
        for size in (4096 // self.scale, 8192 // self.scale):
            a, b, c = (self.random(size, size) for _ in range(3))
            row = (f"GEMM {size}{', portable' * is_portable}", 0, [a, b, c], 2e-12 * size**3,
                   "TFLOP/s")
            self.race(*row, "cuBLAS", lambda: torch.matmul(a, b, out=c),
                      0.5 if is_portable else 0.95)
            if not is_portable and self.device == "cuda":
                self.race(*row, "Triton", lambda: triton_peers().gemm(a, b, c), 1)

    def portable(self):
        self.gemm(is_portable=True)

    def shapes(self):
        ratios = []
        for shape in SHAPES:
            count, m, n, k = (max(side // self.scale, 1) for side in shape)
            a, b, c = self.random(count, m, k), self.random(count, k, n), self.random(count, m, n)
            peer = ((lambda: torch.bmm(a, b, out=c)) if count > 1 else
                    (lambda: torch.mm(a[0], b[0], out=c[0])))
            ratios.append(self.race(f"GEMM {count} x {m} x {n} x {k}", 0, [a, b, c],
                                    2e-12 * count * m * n * k, "TFLOP/s", "cuBLAS", peer, 0))
        if all(ratios):
            self.row("Their geometric mean", "%", 100 * statistics.geometric_mean(ratios),
                     "cuBLAS", 100, 0.85)

    def epilogues(self):
        size = 4096 // self.scale
        a, b = self.random(size, size), self.random(size, size, size=0.02)
        bias, residual, c = self.random(size), self.random(size, size), self.random(size, size)
        work = (2e-12 * size**3, "TFLOP/s")
        self.race(f"GEMM {size} with bias and GELU", 0, [a, b, bias, c], *work, "cuBLASLt",
                  lambda: torch._addmm_activation(bias, a, b, use_gelu=True), 0.95)
        self.race(f"GEMM {size} with a residual", 1, [a, b, residual, c], *work, "PyTorch",
                  lambda: torch.addmm(residual, a, b, out=c), 0)

    def attention(self):
        batch, heads, length = 4, max(32 // self.scale, 1), max(4096 // self.scale, 128)
        tensors = [self.random(batch * heads, length, 128) for _ in range(4)]
        q, k, v = (tensor.view(batch, heads, length, 128) for tensor in tensors[:3])
        peers = [("FlashAttention-2", SDPBackend.FLASH_ATTENTION, 0)]
        peers += [("cuDNN", SDPBackend.CUDNN_ATTENTION, 0.85)] * (self.device == "cuda")
        for variant, kind in enumerate(["plain", "causal", "plain by expf", "causal by expf"]):
            is_causal = variant % 2
            work = 4e-12 * batch * heads * length**2 * 128 / (1 + is_causal)
            for peer_name, backend, target in peers if variant < 2 else peers[-1:]:
                with sdpa_kernel(backend):
                    self.race(f"Attention, {kind}", variant, tensors, work, "TFLOP/s", peer_name,
                              lambda: functional.scaled_dot_product_attention(
                                  q, k, v, is_causal=bool(is_causal)), target)

    def rows(self):
        x, y = (self.random(32768 // self.scale, 4096) for _ in range(2))
        weights, size = self.random(4096), (4e-9 * x.numel(), "GB/s")
        softmax = ("Softmax", 0, [x, y], *size)
        rmsnorm = ("RMSNorm", 1, [x, weights, y], *size)
        self.race(*softmax, "PyTorch", lambda: torch.softmax(x, 1), 0)
        self.race(*rmsnorm, "PyTorch", lambda: functional.rms_norm(x, [4096], weights, 1e-6), 0)
        if self.device == "cuda":
            self.race(*softmax, "Triton", lambda: triton_peers().softmax(x, y), 0.98)
            self.race(*rmsnorm, "Triton", lambda: triton_peers().rmsnorm(x, weights, y), 0.98)


def run(group, libraries, schedule, is_rehearsal):
    """Runs a group with the library of each tuning, and ends the process."""
    os.environ.update(KC_DEVICE="cpu" if is_rehearsal else "cuda", KC_TILES=schedule,
                      KC_TUNE_CACHE="off")
    failures = 0
    for tuning, library in libraries.items():
        races = Races(library, f" ({tuning})" if tuning else "", is_rehearsal)
        getattr(races, group)()
        failures += races.failures
    sys.exit(int(failures > 0))
