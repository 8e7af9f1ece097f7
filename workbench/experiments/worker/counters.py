"""Hardware counters from CUPTI's range profiler, which cupti-python does not bind."""

import ctypes
import math
from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_double, c_int, c_size_t, c_uint8, c_uint16, c_uint32, c_void_p
from functools import cache
from typing import Any

from ikp_wb.workbench.experiments.worker.protocol import CountersError
from ikp_wb.workbench.model.counters import METRIC_NAMES

_AUTO_RANGE, _USER_REPLAY = 1, 3
_METRIC_TYPES = range(3)  # Counters, ratios and throughputs.
_MOST_PASSES = 100

# Each call's parameter block after its size and a private pointer, as of CUPTI 12.6. Later versions accept these.
_HOST, _PROFILER = {"pHostObject": c_void_p}, {"pRangeProfilerObject": c_void_p}
BLOCKS: dict[str, dict[str, Any]] = {
    "cuptiProfilerInitialize": {},
    "cuptiDeviceGetChipName": {"deviceIndex": c_size_t, "pChipName": c_char_p},
    "cuptiProfilerHostInitialize": {
        "profilerType": c_int,
        "pChipName": c_char_p,
        "pCounterAvailabilityImage": c_void_p,
        **_HOST,
    },
    "cuptiProfilerHostGetBaseMetrics": {
        **_HOST,
        "metricType": c_int,
        "ppMetricNames": ctypes.POINTER(c_char_p),
        "numMetrics": c_size_t,
    },
    "cuptiProfilerHostConfigAddMetrics": {**_HOST, "ppMetricNames": c_void_p, "numMetrics": c_size_t},
    "cuptiProfilerHostGetConfigImageSize": {**_HOST, "configImageSize": c_size_t},
    "cuptiProfilerHostGetConfigImage": {**_HOST, "configImageSize": c_size_t, "pConfigImage": c_void_p},
    "cuptiProfilerHostEvaluateToGpuValues": {
        **_HOST,
        "pCounterDataImage": c_void_p,
        "counterDataImageSize": c_size_t,
        "rangeIndex": c_size_t,
        "ppMetricNames": c_void_p,
        "numMetrics": c_size_t,
        "pMetricValues": c_void_p,
    },
    "cuptiRangeProfilerEnable": {"ctx": c_void_p, **_PROFILER},
    "cuptiRangeProfilerGetCounterDataSize": {
        **_PROFILER,
        "pMetricNames": c_void_p,
        "numMetrics": c_size_t,
        "maxNumOfRanges": c_size_t,
        "maxNumRangeTreeNodes": c_uint32,
        "counterDataSize": c_size_t,
    },
    "cuptiRangeProfilerCounterDataImageInitialize": {
        **_PROFILER,
        "counterDataSize": c_size_t,
        "pCounterData": c_void_p,
    },
    "cuptiRangeProfilerSetConfig": {
        **_PROFILER,
        "configSize": c_size_t,
        "pConfig": c_void_p,
        "counterDataImageSize": c_size_t,
        "pCounterDataImage": c_void_p,
        "range": c_int,
        "replayMode": c_int,
        "maxRangesPerPass": c_size_t,
        "numNestingLevels": c_uint16,
        "minNestingLevel": c_uint16,
        "passIndex": c_size_t,
        "targetNestingLevel": c_uint16,
    },
    "cuptiRangeProfilerStart": _PROFILER,
    "cuptiRangeProfilerStop": {
        **_PROFILER,
        "passIndex": c_size_t,
        "targetNestingLevel": c_size_t,
        "isAllPassSubmitted": c_uint8,
    },
    "cuptiRangeProfilerDecodeData": {**_PROFILER, "numOfRangeDropped": c_size_t},
    "cuptiRangeProfilerDisable": _PROFILER,
}


@cache
def block_type(function: str) -> type[ctypes.Structure]:
    fields = [("structSize", c_size_t), ("pPriv", c_void_p), *BLOCKS[function].items()]
    return type(function, (ctypes.Structure,), {"_fields_": fields})


class Cupti:
    def __init__(self, library: str) -> None:
        try:
            self._library = ctypes.CDLL(library)
        except OSError as error:
            raise CountersError(str(error)) from error

    def __call__(self, function: str, **fields: object) -> Any:
        """Call with a parameter block of these fields, and return the block. Arrays are passed by address."""
        kind = block_type(function)
        last = getattr(kind, kind._fields_[-1][0])
        given = {name: ctypes.addressof(v) if isinstance(v, ctypes.Array) else v for name, v in fields.items()}
        block = kind(structSize=last.offset + last.size, **given)
        if not hasattr(self._library, function):
            raise CountersError(f"this CUPTI has no {function}", "It needs CUDA 12.6 or later")
        if result := getattr(self._library, function)(ctypes.byref(block)):
            name = c_char_p()
            self._library.cuptiGetResultString(result, ctypes.byref(name))
            raise CountersError(f"{(name.value or b'an error').decode()} in {function}")
        return block


class Configuration:
    """The passes that read the metrics which a chip has, of those asked for. It needs no GPU."""

    def __init__(self, cupti: Cupti, chip: bytes, wanted: Sequence[str]) -> None:
        self.host = cupti("cuptiProfilerHostInitialize", pChipName=chip).pHostObject
        # Once it has been given a name that it does not know, CUPTI refuses all that follow.
        known = set()
        for kind in _METRIC_TYPES:
            listed = cupti("cuptiProfilerHostGetBaseMetrics", pHostObject=self.host, metricType=kind)
            known.update(listed.ppMetricNames[: listed.numMetrics])
        self.metrics = [name for name in wanted if name.partition(".")[0].encode() in known]
        self.names = _names(self.metrics)
        metrics = {"ppMetricNames": self.names, "numMetrics": len(self.metrics)}
        cupti("cuptiProfilerHostConfigAddMetrics", pHostObject=self.host, **metrics)
        size = cupti("cuptiProfilerHostGetConfigImageSize", pHostObject=self.host).configImageSize
        self.image = (c_uint8 * size)()
        cupti("cuptiProfilerHostGetConfigImage", pHostObject=self.host, configImageSize=size, pConfigImage=self.image)


def _names(metrics: Sequence[str]) -> "ctypes.Array[c_char_p]":
    return (c_char_p * len(metrics))(*(name.encode() for name in metrics))


@cache
def _configured(library: str, wanted: tuple[str, ...]) -> tuple[Cupti, Configuration]:
    cupti = Cupti(library)
    cupti("cuptiProfilerInitialize")
    return cupti, Configuration(cupti, cupti("cuptiDeviceGetChipName", deviceIndex=0).pChipName, wanted)


def read_counters(
    library: str, context: int, prepare: Callable[[], None], launch: Callable[[], None]
) -> dict[str, float]:
    """Return the metrics of one launch. The hardware reads a few at a time, so it is prepared and launched again."""
    try:
        return _read(*_configured(library, METRIC_NAMES), context, prepare, launch)
    except CountersError:
        # Arithmetic is counted by patching the code, which not every kernel allows.
        plain = tuple(name for name in METRIC_NAMES if "_sass_" not in name)
        return _read(*_configured(library, plain), context, prepare, launch)


def _read(
    cupti: Cupti, config: Configuration, context: int, prepare: Callable[[], None], launch: Callable[[], None]
) -> dict[str, float]:
    count = len(config.metrics)
    profiler = {"pRangeProfilerObject": cupti("cuptiRangeProfilerEnable", ctx=context).pRangeProfilerObject}
    try:
        one_range = {"pMetricNames": config.names, "numMetrics": count, "maxNumOfRanges": 1, "maxNumRangeTreeNodes": 1}
        size = cupti("cuptiRangeProfilerGetCounterDataSize", **profiler, **one_range).counterDataSize
        data = (c_uint8 * size)()
        cupti("cuptiRangeProfilerCounterDataImageInitialize", **profiler, counterDataSize=size, pCounterData=data)
        image = {"pCounterDataImage": data, "counterDataImageSize": size}
        levels = dict.fromkeys(("maxRangesPerPass", "numNestingLevels", "minNestingLevel", "targetNestingLevel"), 1)
        passes = {"configSize": len(config.image), "pConfig": config.image}
        cupti(
            "cuptiRangeProfilerSetConfig",
            **profiler,
            **image,
            **levels,
            **passes,
            range=_AUTO_RANGE,
            replayMode=_USER_REPLAY,
        )
        for _ in range(_MOST_PASSES):
            prepare()
            cupti("cuptiRangeProfilerStart", **profiler)
            launch()
            if cupti("cuptiRangeProfilerStop", **profiler).isAllPassSubmitted:
                break
        else:
            raise CountersError(f"CUPTI wanted more than {_MOST_PASSES} passes")
        cupti("cuptiRangeProfilerDecodeData", **profiler)
    finally:
        cupti("cuptiRangeProfilerDisable", **profiler)
    values = (c_double * count)()
    metrics = {"ppMetricNames": config.names, "numMetrics": count, "pMetricValues": values}
    cupti("cuptiProfilerHostEvaluateToGpuValues", pHostObject=config.host, **image, **metrics)
    return {name: value for name, value in zip(config.metrics, values, strict=True) if math.isfinite(value)}
