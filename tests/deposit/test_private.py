"""What counts as private, where it is looked for, and what stands in for it."""

import base64
import io
import pkgutil
from pathlib import Path

import polars as pl
import pytest
from matplotlib.figure import Figure

from vlmcal import stages
from vlmcal.deposit import manifest
from vlmcal.deposit.comparing import difference
from vlmcal.deposit.frames import under_seal, with_plain_file_names
from vlmcal.deposit.private import Private
from vlmcal.deposit.searching import private_in

TOKEN = "hf_" + "a1" * 17


@pytest.fixture
def private(monkeypatch):
    monkeypatch.setenv("LOGNAME", "zeldaq")
    monkeypatch.setenv("SOME_TOKEN", "from-the-environment-0123456789")
    known = Private(["/usr/bin", "api.example.org"])
    known.learn_this_machine(Path("/cluster/group7/study"))
    known.learn_from(
        {
            "server": {"base_url": "http://box.example.org:80/v1", "host": "node17.example.org"},
            "other": "https://api.example.org/v1",
            "models.m.settings.password": "hunter22",
            "path": "/home/quentin/photos",
            "credit": "https://makers.example.org/",
            "max_tokens": "12345678",
        }
    )
    return known


@pytest.mark.parametrize(
    ("given", "plain"),
    [
        ("/any/my photos/a b.png", "folder-1/a b.png"),
        ("C:\\Users\\Ann\\a.csv", "folder-1/a.csv"),
        ("~ann/data/a.csv", "folder-1/a.csv"),
        ("/home/zeldaq", "folder-1/removed-user"),
        ("see /odd/place/a.csv, /odd/other/a.csv", "see folder-1/a.csv, folder-2/a.csv"),
        ("file:///mnt/lab/a.csv", "file://folder-1/a.csv"),
        ("ZeldaQ_run of quentin", "removed-user_run of removed-user"),
        ("on node17 or node17.example.org", "on removed-host or removed-host"),
        ("http://box.example.org:80/v1/models", "https://removed-host.invalid"),
        ("at http://10.1.2.3:8000/v1", "at https://removed-host.invalid"),
        ("ftp://ann:pw@example.org", "ftp://removed-key@example.org"),
        (f"{TOKEN} or hunter22", "removed-key or removed-key"),
        ('"from-the-environment-01...', '"removed-key'),
    ],
)
def test_settings_get_stand_ins(private, given, plain):
    kinds = set()
    assert private.scrubbed({"key": [given]}, kinds) == {"key": [plain]}
    assert kinds
    assert list(private.find(plain)) == []


@pytest.mark.parametrize(
    "text",
    [
        *[
            "Qwen/Qwen3-VL-8B",
            "yes/no/unclear",
            "1/2/2020",
            "</b>",
            "/no_think yes/no",
            "../store/a/b",
        ],
        *["https://makers.example.org/data/set", "https://api.example.org/v1", "/usr/bin/env"],
        *["the aortic root", "zeldaqs", "12345678", "{a}/b/c", "A:\\n B", "task-" + "x" * 30],
    ],
)
def test_ordinary_and_allowed_text_stays(private, text):
    assert private.scrubbed(text, set()) == text
    assert list(private.find(text)) == []


def picture(kind, text):
    Figure((1, 1)).savefig(buffer := io.BytesIO(), format=kind, metadata={"Author": text})
    return buffer.getvalue()


def frame(cells, **metadata):
    pl.DataFrame({"text": cells}).write_parquet(buffer := io.BytesIO(), metadata=metadata)
    return buffer.getvalue()


def embedded(content):
    return b'<a href="data:application/pdf;base64,%s">' % base64.b64encode(content)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.parquet", lambda text: frame(["a", None, f"It says {text}."])),
        ("a.parquet", lambda text: frame([[{"deep": [text]}]])),
        ("a.parquet", lambda text: frame([1], maker=text)),
        ("a.png", lambda text: picture("png", text)),
        ("a.pdf", lambda text: picture("pdf", f"\u9752 {text}")),
        ("a.html", lambda text: embedded(picture("pdf", text))),
        ("a.html", lambda text: "".join(f"&#{ord(own)};" for own in text).encode()),
        ("a.json", lambda text: b'{"a": "\\n%s"}' % text.encode()),
    ],
)
def test_every_encoding_is_searched(private, tmp_path, name, make):
    for text, count in (("zeldaq", 1), ("/cluster/group7/x", 1), ("harmless", 0)):
        (tmp_path / name).write_bytes(make(text))
        assert [text in own for own in private_in(tmp_path, name, private)] == [True] * count


def test_a_plugin_is_searched_for_any_path_and_key_and_no_key_is_printed(private, tmp_path):
    (tmp_path / "a.py").write_text('API_KEY = "abcdefgh1234"\nopen("/odd/place/x")\nr = a /b/ c\n')
    assert sorted(private_in(tmp_path, "a.py", private)) == [
        "a.py: the absolute path '/odd/place/x'",
        "a.py: the key 'abcd...'",
    ]


def test_only_the_file_names_of_a_frame_are_changed(private):
    items = pl.DataFrame({"image": ["/a/b/1.png", None, "/a/c/1.png", "2.png"], "text": "/a/b/c"})
    assert with_plain_file_names(items, private, set()).to_dict(as_series=False) == {
        "image": ["folder-1/1.png", None, "folder-2/1.png", "2.png"],
        "text": ["/a/b/c"] * 4,
    }


def test_a_seal_hides_the_names_and_the_order_of_test_items():
    items = pl.DataFrame(
        {
            "dataset": "d",
            "item_id": ["z", "c", "y", "a", "b"],
            "split": ["dev", "test", None, "test", "test"],
            "image": ["no/1", "no/2", "no/3", "yes/4", "yes/5"],
        }
    )
    sealed = under_seal(items, items.filter(split="test").select("dataset", "item_id"))
    assert sealed.select("item_id", "image").rows() == [
        *[("z", "no/1"), ("a", None), ("y", "no/3"), ("b", None), ("c", None)]
    ]


@pytest.mark.parametrize(
    ("again", "words", "in_numbers"),
    [
        ("f,x\na,0.25\n", "1 cell differs (x), by at most 0.25 where both are numbers", True),
        ("f,x\na,\n", "1 cell differs (x)", True),
        ("f,x\nb,0.5\n", "1 cell differs (f)", False),
        ("f,x\n", "it has 0 rows, and had 1", True),
        ("f,y\na,0.5\n", "its columns differ", True),
        ("f,x\r\na,0.5\r\n", "its bytes differ, though no cell does", False),
    ],
)
def test_a_tables_difference_is_named(tmp_path, again, words, in_numbers):
    (tmp_path / "a.csv").write_bytes(b"f,x\na,0.5\n")
    (tmp_path / "b.csv").write_bytes(again.encode())
    assert difference(tmp_path / "a.csv", tmp_path / "b.csv") == (words, in_numbers)


def test_every_stage_is_recomputed_copied_or_withheld():
    """A new stage needs its place in deposit/manifest.py."""
    folder = Path(stages.__file__).parent
    names = (module.name for module in pkgutil.iter_modules([str(folder)]))
    runnable = [name for name in names if "__main__" in (folder / f"{name}.py").read_text()]
    assert sorted([*manifest.RECOMPUTED, *manifest.COPIED, *manifest.WITH_IMAGES]) == runnable


def test_a_home_folder_in_a_note_gives_its_user_away_everywhere(private):
    private.learn_from({"note": "From /home/ottilie/export, see https://example.org/home/page/."})
    said = private.scrubbed("Ask ottilie@scans1.clinic.internal. See the page.", set())
    assert said == "Ask removed-user@removed-host. See the page."


def test_a_bare_home_folder_and_a_network_folder_name_nobody(private):
    said = private.scrubbed(r"In /home/wendelin or \\filer7\scans\list.txt", set())
    assert said == "In folder-1/removed-user or folder-2/list.txt"
