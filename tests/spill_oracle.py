"""What `ptxas -v` says of spills, and our figures in the same form."""

import re
from collections import Counter

from ikp_wb.workbench.reports.json.function import function_json


def reported(log):
    """Return each kernel's spill stores and loads, summed with those of its subroutines."""
    _, *pieces = re.split(r"Compiling entry function '(\w+)'", log)
    return {
        name: tuple(sum(map(int, re.findall(rf"(\d+) bytes spill {op}", text))) for op in ("stores", "loads"))
        for name, text in zip(pieces[::2], pieces[1::2], strict=True)
    }


def counted(analyses):
    """Return the same from the JSON, by the sum that the manual gives."""
    spills = {name: function_json(analysis)["spills"] for name, analysis in analyses.items()}
    return {
        name: tuple(each[f"{op}_bytes"] + each[f"callee_saved_{op}_bytes"] for op in ("store", "load"))
        for name, each in spills.items()
    }


def kinds(analysis):
    return dict(Counter(site.kind.value for site in analysis.spills.traffic))
