import json

import pytest

from ikp_wb.workbench.program import open_program
from ikp_wb.workbench.reports.json.function import function_json
from ikp_wb.workbench.reports.json.report import encode, encoded_function
from tests.support import RECORDINGS


@pytest.mark.parametrize("name", [b"zoo", "zé".encode(), b"zo\xff", b"zo\x7f", b'\x1b"\t'])
def test_a_full_function_is_the_same_plain_text_whichever_encoder_writes_it(name, tmp_path):
    cubin = tmp_path / "renamed.cubin"
    cubin.write_bytes((RECORDINGS / "zoo/zoo.cubin").read_bytes().replace(b"zoo.cu\0", name + b".cu\0"))
    program = open_program(cubin)
    analysis = program.analyze(*program.select("chase"))
    text = encoded_function(analysis, full=True).text
    assert text == encode(function_json(analysis, full=True))
    assert text.isascii()
    assert text.isprintable()
    file = json.loads(text)["instructions"][0]["source"][0]["file"]
    assert file.endswith(name.decode(errors="surrogateescape") + ".cu")
