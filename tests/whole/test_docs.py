import json
import re
import shutil

import jsonschema
import pytest
import yaml
from typer.main import get_command

import vlmcal
from project import REPOSITORY, command, invoke
from vlmcal.cli.app import app
from vlmcal.planning.cluster import Cluster
from vlmcal.study.json_schema import study_schema
from vlmcal.study.loading import load_settings, load_study

PAGES = [*REPOSITORY.glob("*.md"), *sorted(REPOSITORY.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / page).read_text(), re.DOTALL)


# The plug-ins that extending.md shows are run as files, in test_examples.py.
@pytest.mark.parametrize("page", [p for p in PAGES if p.stem != "extending"], ids=lambda p: p.name)
def test_python_examples_run(page, tinted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "decider").symlink_to(tinted / "decider")
    (tmp_path / "photo.jpg").symlink_to(tinted / "1.png")
    for example in blocks(page, "python"):
        exec(example, {})


def test_every_export_command_and_flag_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    commands = get_command(app).commands
    commands |= {f"protocol {name}": own for name, own in commands["protocol"].commands.items()}
    flags = {
        flag for own in commands.values() for p in own.params for flag in p.opts if flag[0] == "-"
    }
    named = [
        *(f"`{name}" for name in vlmcal.__all__),
        *(f"vlmcal {name}" for name in commands),
        *flags,
    ]
    assert [name for name in named if name not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_study_examples_are_valid(tmp_path, page):
    """An example without a name adds to the one before it."""
    study = {"name": "s", "models": {"m": {"id": "a/b"}}, "datasets": {"d": {"path": "t.csv"}}}
    shutil.copytree(REPOSITORY / "examples", tmp_path, dirs_exist_ok=True)
    for example in blocks(page, "yaml"):
        (tmp_path / "example.yaml").write_text(example)
        if example.startswith("account:"):
            assert load_settings(Cluster, tmp_path / "example.yaml", "cluster file").account
            continue
        study = load_study(
            tmp_path / "example.yaml", {} if "name:" in example else study
        ).model_dump(exclude_unset=True)
        assert study.get("models") or study["imports"]


def test_the_published_schema_is_current_and_takes_the_shipped_studies():
    schema = json.loads((REPOSITORY / "docs/study.schema.json").read_text())
    assert schema == study_schema(), "run: make format"
    for file in REPOSITORY.glob("studies/*.yaml"):
        jsonschema.validate(
            yaml.safe_load(re.sub(r"\b(yes|no):", r"'\1':", file.read_text())), schema
        )


@pytest.mark.parametrize(
    "keys",
    [
        {"strategies": ["samplng"]},
        {"analyses": ["samplng"]},
        {"calibration": {"methods": ["samplng"]}},
        {"models": {"mine": {"id": "mine", "backend": "samplng"}}},
        {"datasets": {"mine": {"path": "mine", "format": "samplng"}}},
    ],
    ids=lambda keys: next(iter(keys)),
)
def test_the_schema_takes_an_unknown_name_only_from_a_study_with_plug_ins(keys):
    study, schema = yaml.safe_load(blocks("README.md", "yaml")[0]) | keys, study_schema()
    with pytest.raises(jsonschema.ValidationError, match="samplng"):
        jsonschema.validate(study, schema)
    jsonschema.validate(study | {"plugins": []}, schema)


def test_init_writes_a_valid_study_and_overwrites_nothing(tmp_path):
    invoke("init", tmp_path)
    counts = json.loads(invoke("check", tmp_path / "study.yaml", "--json").stdout)
    assert counts == {"datasets": {"shapes": {"images": 12, "closed": 48, "open": 0}}}
    assert "exists" in invoke("init", tmp_path, status=2).stderr
    assert (
        "Did you mean 'medical'" in invoke("init", tmp_path, "--study", "medicl", status=2).stderr
    )


def test_help_and_import_load_nothing_heavy():
    script = "import sys, vlmcal, vlmcal.cli.app; "
    script += "print(*{'numpy', 'polars', 'pydantic'} & {*sys.modules})"
    assert command("python", "-c", script).stdout == "\n"


@pytest.mark.parametrize(
    "file", [REPOSITORY / "config.yaml", *REPOSITORY.glob("studies/*.yaml")], ids=lambda f: f.name
)
def test_shipped_studies_are_valid(file):
    study = load_study(file)
    assert study.models or study.imports


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
