"""Short files, whose few accented letters give a detector the least to go on."""

import pytest

from vlmcal.data.text import read_text
from vlmcal.errors import InputError

WORDS = "caf\u00e9 Gr\u00f6\u00dfe S\u00cd n\u00e3o \u20ac \u00b5m \u0153uf \u00d8 \u2019s \u00bd a"
WIDE = ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", *WIDE])
@pytest.mark.parametrize("shape", ["image,answer\n{}.png,no\n", "name: {}", '[{{"a": "{}"}}]'])
def test_a_short_file_is_read_rightly(tmp_path, capsys, encoding, shape):
    for text in map(shape.format, WORDS.split()):
        (tmp_path / "t").write_bytes(text.replace("\n", "\r\n").encode(encoding))
        assert read_text(tmp_path / "t") == text
        warned = "Windows-1252" in capsys.readouterr().err
        assert warned == (encoding == "cp1252" and not text.isascii())


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_at_the_end_of_a_long_file(tmp_path, encoding):
    text = "image,answer\n" + "a.png,no\n" * 50_000 + "caf\u00e9.png,yes\n"
    (tmp_path / "t").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "t") == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("cell", ["\x1b[31mno\x1b[0m", "two\x0blines", "caf\u00e9\x1a"])
def test_pasted_control_characters_do_not_make_a_file_binary(tmp_path, encoding, cell):
    (tmp_path / "t").write_bytes((text := f"image,answer\na.png,{cell}\n").encode(encoding))
    assert read_text(tmp_path / "t") == text


def test_an_empty_file_is_empty_text_and_a_binary_one_is_refused(tmp_path):
    (tmp_path / "t").touch()
    assert read_text(tmp_path / "t") == ""
    (tmp_path / "t").write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read_text(tmp_path / "t")
