"""nvcc's flags as NVRTC takes them, so that one command line works with or without a toolkit."""

import re
from collections.abc import Iterator, Sequence

# NVRTC wants a value joined to its option. Each of these is passed on under the name on the right.
_RENAMED = {
    **dict.fromkeys(["-I", "--include-path", "-isystem", "--system-include"], "--include-path"),
    **dict.fromkeys(["-D", "--define-macro"], "--define-macro"),
    **dict.fromkeys(["-U", "--undefine-macro"], "--undefine-macro"),
    **dict.fromkeys(["-include", "--pre-include"], "--pre-include"),
    **dict.fromkeys(["-std", "--std"], "--std"),
    **dict.fromkeys(["-maxrregcount", "--maxrregcount"], "--maxrregcount"),
    **dict.fromkeys(["-Xptxas", "--ptxas-options"], "--ptxas-options"),
    **dict.fromkeys(["-rdc", "--relocatable-device-code"], "--relocatable-device-code"),
    **dict.fromkeys(["-diag-suppress", "--diag-suppress"], "--diag-suppress"),
    **{f"{dashes}{name}": f"--{name}" for name in ("ftz", "fmad", "prec-div", "prec-sqrt") for dashes in ("-", "--")},
}
_ARCHITECTURE = ("-arch", "--gpu-architecture")
_CODE = ("-code", "--gpu-code")
_GENERATE = ("-gencode", "--generate-code")
# These take a value, and concern the host's compiler, the linker or nvcc's own running.
_FOR_THE_HOST = (
    *("-Xcompiler", "--compiler-options", "-ccbin", "--compiler-bindir", "-Xlinker", "--linker-options", "-Xcudafe"),
    *("-Xfatbin", "-O", "--optimize", "-x", "--x", "-t", "--threads", "-L", "-l", "-cudart", "--cudart"),
    *("-Werror", "--Werror", "--compress-mode", "--default-stream", "-o", "-MF", "-MT"),
)
# NVRTC always optimises, and treats every function and lambda as device code.
_NEEDLESS = re.compile(
    r"--?(expt-relaxed-constexpr|(expt-)?extended-lambda|generate-line-info|lineinfo|debug|compile|cubin|fatbin|shared"
    r"|forward-unknown-to-host-\w+|allow-unsupported-compiler|Wno-deprecated-[\w-]+|O\d|[cg]|m64|[Ll](?!ine).+"
    r"|MM?D|res(ource)?-usage)"
)


def line_info(flags: Sequence[str]) -> list[str]:
    """Return the flag that asks for line info, unless a debug build gives it already."""
    return [] if {"-G", "--device-debug"}.intersection(flags) else ["-lineinfo"]


def for_nvcc(flags: Sequence[str]) -> Iterator[str]:
    """Leave out the flags that would overwrite the build's own dependency file."""
    remaining = iter(flags)
    for flag in remaining:
        name, equals, _ = flag.partition("=")
        if name in ("-MF", "-MT") and not equals:
            next(remaining, None)
        elif name not in ("-MD", "-MMD", "-MP", "-MF", "-MT"):
            yield flag


def for_nvrtc(flags: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return NVRTC's options, and the architectures that the flags name. It compiles for one at a time."""
    options: list[str] = []
    targets: list[str] = []
    codes: list[str] = []
    for name, value in _paired(flags):
        if value is None:
            options += [] if _NEEDLESS.fullmatch(name) else [name]
        elif name in _RENAMED:
            values = value.split(",") if _RENAMED[name] in ("--include-path", "--ptxas-options") else [value]
            options += [f"{_RENAMED[name]}={each}" for each in values]
        elif name in _ARCHITECTURE:
            targets.append(value.replace("compute_", "sm_"))
        elif name in (*_CODE, *_GENERATE):
            codes += re.findall(r"sm_\w+", value)
            targets += (f"sm_{number}" for number in re.findall(r"arch=compute_(\w+)", value))
    # PTX that the flags ask for beside cubins would not be read. With no cubin at all, it would be assembled.
    return options, list(dict.fromkeys(codes or targets))


def _paired(flags: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    """Yield each option with its value, written `--std c++17` or `--std=c++17`. Any other flag comes alone."""
    remaining = iter(flags)
    for flag in remaining:
        name, equals, value = flag.partition("=")
        if name in (*_RENAMED, *_ARCHITECTURE, *_CODE, *_GENERATE, *_FOR_THE_HOST):
            yield name, value if equals else next(remaining, "")
        else:
            yield flag, None
