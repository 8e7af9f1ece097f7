"""The demo tells one story: a real run, its top finding, and the test of that finding."""

import re

import ikp_wb
from ikp_wb.cli.demo import SAMPLE
from tests import support


def test_the_tested_finding_is_the_runs_top_one_and_its_saving_is_near_the_prediction():
    printed = support.ikp_wb("demo").stdout
    target = ikp_wb.open(SAMPLE, jobs=1)
    top = target.to_dict(keys="run")["run"]["findings"][0]
    predicted = next(each.saving for each in target[top["function"]].findings if each.id == top["id"])
    share, tested_id = re.search(r"saves (\d+)% \[tested\]: the remedy of (\S+)", printed).groups()
    assert tested_id == top["id"]
    assert abs(int(share) / 100 - predicted.share) < 0.1
    assert re.search(r"(\d+)x as fast", printed)[1] == re.search(r"at least (\d+)\.\dx as fast", printed)[1]
