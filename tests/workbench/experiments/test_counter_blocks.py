from ikp_wb.workbench.experiments.worker.counters import BLOCKS, block_type
from tests.native.support import NEWEST, compile_against

_STRUCTS = {
    "cuptiProfilerInitialize": "Profiler_Initialize",
    "cuptiDeviceGetChipName": "Device_GetChipName",
    "cuptiRangeProfilerCounterDataImageInitialize": "RangeProfiler_CounterDataImage_Initialize",
}


def test_the_parameter_blocks_are_laid_out_as_cuptis_headers_say(tmp_path):
    lines = [f"#include <cupti_{name}.h>" for name in ("target", "profiler_target", "profiler_host", "range_profiler")]
    for function, fields in BLOCKS.items():
        own = function.replace("cuptiProfilerHost", "Profiler_Host_").replace("cuptiRangeProfiler", "RangeProfiler_")
        struct = f"CUpti_{_STRUCTS.get(function, own)}_Params"
        lines.append(f"CUptiResult (*takes_{function})({struct}*) = {function};")
        for name in fields:
            field = getattr(block_type(function), name)
            lines.append(f"static_assert(offsetof({struct}, {name}) == {field.offset});")
            lines.append(f"static_assert(sizeof({struct}::{name}) == {field.size});")
    (tmp_path / "blocks.cpp").write_text("\n".join(["#include <cstddef>", "#include <cuda.h>", *lines]))
    compile_against(NEWEST, "-fsyntax-only", tmp_path / "blocks.cpp")
