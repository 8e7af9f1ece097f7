"""The JSON Schema of `analyze --format json`, made from the report's types. `make schema` writes it to docs/."""

import json
from typing import Any, Literal

import msgspec

from ikp_wb.workbench.reports.json.function import KEYS, ONLY_IN_FULL
from ikp_wb.workbench.reports.json.run import Run


def schema() -> dict[str, Any]:
    keys: list[Any] = [
        (name, key.type, msgspec.UNSET if name in ONLY_IN_FULL else msgspec.NODEFAULT) for name, key in KEYS.items()
    ]
    function: Any = msgspec.defstruct("Function", keys, kw_only=True)

    class Report(msgspec.Struct):
        """What `ikp-wb analyze --format json` prints. A later release may add keys."""

        schema: Literal[1]
        functions: list[function]
        census: dict[str, dict[str, int]]
        run: Run | None
        warnings: list[str]

    types = msgspec.json.schema(Report)["$defs"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **types.pop("Report"), "$defs": types}


if __name__ == "__main__":
    print(json.dumps(schema(), indent=1))
