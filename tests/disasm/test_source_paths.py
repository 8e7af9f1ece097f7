import pytest

from ikp_wb.disasm.elf.source_paths import source_path


@pytest.mark.parametrize(
    ("folder", "name", "path"),
    [
        (rb"/opt/cuda/bin/../include", b"mma.h", "/opt/cuda/include/mma.h"),
        (b"", b"k.cu", "k.cu"),
        (rb"/src/r\303\251 g", b"k.cu", "/src/ré g/k.cu"),
        (rb"/src/gr\303\266\303", b"237e.cu", "/src/größe.cu"),
        (rb"/src/caf\303\251", b"237e.cu", "/src/café/237e.cu"),
        (rb"/src/caf\351", b"k.cu", "/src/caf\udce9/k.cu"),
        (b"/src/b\\", b"s.cu", r"/src/b\s.cu"),
        (rb"C:\\work\\101" + b"\\", b"k.cu", "C:/work/101/k.cu"),
    ],
)
def test_escapes_are_undone_even_where_ptxas_split_one(folder, name, path):
    assert source_path(folder, name) == path
