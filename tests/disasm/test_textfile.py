import pytest

from ikp_wb.disasm.textfile import decode_text

TEXT = "// größe\nint x;\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_text_is_the_same_however_it_was_saved(encoding, ending):
    assert decode_text(TEXT.replace("\n", ending).encode(encoding)) == TEXT
