"""`gpus=1` on a real NVIDIA GPU. Skipped without one, and each library where it is missing."""

import importlib.util
import os
import shutil
import sys

import pytest

from evaluators.jobs import Limits
from tests.support.scoring import Bench

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not os.path.exists("/dev/nvidiactl"), reason="needs an NVIDIA GPU"),
]
# Each doubles the numbers below 8 on the GPU, and adds them up.
PROGRAMS = {
    "torch": """
import torch

def f():
    twice = 2 * torch.eye(8, device="cuda")
    return (twice @ torch.arange(8.0, device="cuda")).sum().item()
""",
    "triton": """
import torch
import triton
import triton.language as tl

@triton.jit
def twice(numbers):
    places = numbers + tl.arange(0, 8)
    tl.store(places, 2 * tl.load(places))

def f():
    twice[(1,)](numbers := torch.arange(8.0, device="cuda"))
    return numbers.sum().item()
""",
    "cupy": """
import cupy

def f():
    return (2 * cupy.arange(8)).sum().item()
""",
    "jax": """
import jax

def f():
    assert jax.default_backend() == "gpu"
    return jax.jit(lambda numbers: (2 * numbers).sum())(jax.numpy.arange(8)).item()
""",
}
KERNEL = """
__global__ void twice(int *x) { *x *= 2; }
int main() {
    int x = 28, *there;
    cudaMalloc(&there, sizeof x);
    cudaMemcpy(there, &x, sizeof x, cudaMemcpyHostToDevice);
    twice<<<1, 1>>>(there);
    cudaMemcpy(&x, there, sizeof x, cudaMemcpyDeviceToHost);
    return x;
}
"""


def needs(library):
    if not importlib.util.find_spec(library):
        pytest.skip(f"{library} is not installed")


@pytest.fixture(scope="module", params=["full", "no namespaces"])
def bench(request, tmp_path_factory):
    with Bench(tmp_path_factory.mktemp("cuda"), Limits(), machine=request.param, gpus=1) as bench:
        yield bench


@pytest.mark.parametrize("library", PROGRAMS)
def test_one_program_after_another_computes_on_the_gpu(bench, library):
    needs(library)
    for _ in range(2):
        evaluation = bench.score(PROGRAMS[library])
        assert evaluation.score == 56, f"{evaluation.error}\n{evaluation.output}"


def test_so_does_a_python_that_the_evaluator_starts(bench):
    needs("torch")
    script = PROGRAMS["torch"] + "print(f())"
    done = bench.observe(script, lambda program: program.run([sys.executable, "program.py"]))
    assert done.stdout == "56.0\n", done.stderr


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
def test_and_a_compiled_kernel(bench):
    command = ["sh", "-c", "nvcc main.cu -o main && ./main"]
    done = bench.observe({"main.cu": KERNEL}, lambda program: program.run(command))
    assert done.returncode == 56, done.stderr


def test_a_problem_that_asks_for_no_gpu_gets_none(tmp_path):
    needs("torch")
    with Bench(tmp_path) as bench:
        assert bench.do("import torch; return 1 + torch.cuda.is_available()").score == 1
