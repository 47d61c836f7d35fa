import re

import pytest

import vlmcal
from project import REPOSITORY
from vlmcal.study.loading import load_study

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / page).read_text(), re.DOTALL)


def test_the_library_page_runs_and_names_every_export():
    (example,) = blocks("docs/library.md", "python")
    exec(example, {})
    page = (REPOSITORY / "docs/library.md").read_text()
    assert [name for name in vlmcal.__all__ if f"`{name}" not in page] == []


@pytest.mark.parametrize("page", ["README.md", "docs/study.md", "docs/decisions.md"])
def test_a_page_shows_a_valid_study(tmp_path, page):
    (tmp_path / "study.yaml").write_text("".join(blocks(page, "yaml")))
    assert load_study(tmp_path / "study.yaml").models


@pytest.mark.parametrize(
    "file", [REPOSITORY / "config.yaml", *REPOSITORY.glob("studies/*.yaml")], ids=lambda f: f.name
)
def test_shipped_studies_are_valid(file):
    assert load_study(file).models


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
