"""An agent that has only the MCP server, and a notebook that records stretches of its own process."""

import json
import os
import re
import sys

import anyio
from mcp import Client, StdioServerParameters

from ikp_wb.workbench.captures.archive import read_capture
from tests.gpu.support import FRAMEWORKS_PYTHON, PROGRAMS, output_of
from tests.support import RECORDINGS, ROOT, ikp_wb, nvcc

SCALES = """
template <int N> __global__ void scale(float* x) { x[threadIdx.x] *= N; }
int main() {
  float* x;
  cudaMalloc(&x, 128);
  scale<4><<<1, 32>>>(x);
  scale<8><<<64, 32>>>(x);
  return cudaDeviceSynchronize();
}
"""


def test_a_client_goes_from_a_slow_program_to_a_verified_speed_up(tmp_path):
    nvcc("-O3", "-arch=native", "-lineinfo", RECORDINGS / "zoo/zoo.cu", "-o", tmp_path / "zoo")
    arguments = ["-m", "ikp_wb", "mcp", "--allow-run", str(tmp_path), str(RECORDINGS)]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ), cwd=ROOT)

    async def work():
        async with Client(server) as client:

            async def said(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                print(f"--- {tool}\n{result.content[0].text}")
                assert not result.is_error
                return result.content[0].text

            await said("record", command=["./zoo", "4"])
            overview = await said("overview", path="run.ikp")
            kernel, finding = re.search(r"in (\w+): (spill-in-loop@\S+)", overview).groups()
            advice = await said("show", path="run.ikp", kernel=kernel, at=finding)
            registers = int(re.search(r"try: .*?(\d+) registers", advice)[1])
            await said("capture", command=["./zoo", "4"], kernel=kernel)
            return await said("try", path="launch.ikpc", max_registers=[registers])

    assert re.search(r"max-registers \d+ .*faster", anyio.run(work))


def test_two_stretches_of_one_process_hold_only_their_own_kernels():
    printed = output_of(FRAMEWORKS_PYTHON, PROGRAMS / "stretches.py", *sys.path)
    print(printed)
    first, second = json.loads(printed.splitlines()[-1])
    ((product, launches),) = first.items()
    assert ("MulFunctor,BFloat16" in product, launches) == (True, 20)
    ((softmax, launches),) = second.items()
    assert ("softmax" in softmax.lower(), launches) == (True, 30)


def test_capture_takes_nsight_s_spelling_of_a_kernel(tmp_path):
    (tmp_path / "app.cu").write_text(SCALES)
    nvcc("-arch=native", "app.cu", "-o", "app", cwd=tmp_path)
    done = ikp_wb("capture", "-k", "void scale<(int)4>(float *)", "--", "./app", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert read_capture(tmp_path / "launch.ikpc").manifest.kernel == "_Z5scaleILi4EEvPf"
