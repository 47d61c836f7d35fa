"""Write the sheets in which a user checks and overrides the judge. No filled cell is ever lost."""

import itertools
from pathlib import Path

import jinja2
import polars as pl

from vlmcal.atomic import atomic, write_atomically
from vlmcal.data.cells import inert
from vlmcal.errors import InputError, bullets
from vlmcal.judging.corrections import threshold_for, with_places
from vlmcal.locations import PACKAGE
from vlmcal.paths import for_shell
from vlmcal.protocol.corrections import (
    CHECK,
    OVERRIDE,
    OVERRIDES,
    Corrections,
    Draw,
    meaning_of,
    read_sheet,
)
from vlmcal.protocol.standing import read_lock
from vlmcal.provenance.sidecar import now
from vlmcal.study.loading import load_study

USUAL_SIZE = 200
VERDICTS = "work/corrections.verdicts.parquet"
PAGE = PACKAGE / "judging" / "sheet.html.j2"


class JudgeSheets:
    def __init__(self, study_file: Path, results: Path) -> None:
        self._file, self._study = study_file, load_study(study_file)
        self._given = Corrections.of(self._study, study_file, must_exist=False)
        self._run = f"vlmcal run {for_shell(study_file)}"
        if results != Path("results"):
            self._run += f" --results {for_shell(results)}"
        file = results / self._study.name / VERDICTS
        try:
            self._verdicts = pl.read_parquet(file, glob=False, hive_partitioning=False)
        except (FileNotFoundError, pl.exceptions.PolarsError):
            raise InputError(
                f"{results / self._study.name} lists no verdicts. Only open questions have any. If "
                f"the study has those, name its results with --results, or make them: {self._run}"
            ) from None
        if self._verdicts.is_empty():
            raise InputError(
                "no answer went to the judge: each open one equals a reference, could not be read, "
                "or is sealed."
            )

    def sample(self, size: int | None) -> None:
        given = self._given
        drawn = self._draw(size)
        ids = set(drawn["verdict_id"])
        print(f"The sample has {len(ids)} of {self._verdicts['verdict_id'].n_unique()} verdicts.")
        if blank := (ids & given.listed) - given.checks.keys():
            print(f"{len(blank)} of them are still blank in the sheets in {given.folder}.")
        if new := ids - given.listed:
            sheet = self._write_sheet(drawn.filter(pl.col("verdict_id").is_in(new)))
            print(
                f"Check {len(new)} in {sheet}: under '{CHECK}', write whether each answer is "
                f"right, wrong or unclear. Or do that by keyboard in {sheet.with_suffix('.html')}."
            )
        if unused := sorted(given.checks.keys() - ids):
            print(f"These checks are of no drawn verdict, and count for nothing:{bullets(unused)}")
        if unused := sorted(given.overrides.keys() - {*self._verdicts["verdict_id"]}):
            print(f"These overrides match no verdict, and change nothing:{bullets(unused)}")
        if not (blank or new):  # before that, it would tell how the judge tends to err
            self._list_disagreements(drawn)
        print(f"{'Then' if blank or new else 'All are checked. For the result'}: {self._run}")

    def override(self, verdict: str, grade: str, note: str) -> None:
        key, file = verdict.strip().lower(), self._given.folder / OVERRIDES
        shared = self._verdicts.filter(verdict_id=key)
        if shared.is_empty():
            raise InputError(
                f"the results have no verdict {verdict!r}. Copy its id from the error browser or "
                "from a sheet."
            )
        if (is_right := meaning_of(grade, "the grade")) is None:
            raise InputError("an override says that the answer is right or wrong. Give one.")
        rows = [row for _, row in read_sheet(file)] if file.exists() else []
        earlier = [row for row in rows if row["id"].lower() == key]
        is_here = any(row.get(OVERRIDE) for row in earlier)
        if self._given.overrides.get(key, is_right) != is_right and not is_here:
            raise InputError(
                f"another sheet in {self._given.folder} overrides {key} the other way. Change that."
            )
        word = "right" if is_right else "wrong"
        own = next(iter(earlier), {}) | _sheet(shared, OVERRIDE).row(0, named=True)
        own |= {OVERRIDE: word, "note": note or next((r.get("note", "") for r in earlier), "")}
        rows = [*(row for row in rows if row not in earlier), own]
        _write_csv(pl.DataFrame(rows, infer_schema_length=None), file)
        count = f"{shared.height} answer{'s' * (shared.height != 1)}"
        print(f"{file} now makes {count} {word}: {own['answer']} to {own['question']}.")
        if (lock := read_lock(self._study, self._file)).events:
            late = "" if lock.is_sealed else ", and the results become exploratory"
            print(
                f"The study is locked, so this is an amendment{late}: "
                f"vlmcal protocol amend {for_shell(self._file)} --reason TEXT"
            )
        print(f"Apply it, with no model and no judge: {self._run}")

    def _list_disagreements(self, drawn: pl.DataFrame) -> None:
        columns = ["verdict_id", "accepted", "answer"]
        lines = [
            f"{key}: the judge called {answer!r} {'right' if accepted else 'wrong'} for "
            + ", ".join(own["model"].unique(maintain_order=True))
            for (key, accepted, answer), own in drawn.group_by(columns, maintain_order=True)
            if self._given.checks.get(str(key)) not in (None, accepted)
        ]
        if lines:
            print(f"You disagree with {len(lines)} verdicts:{bullets(lines, len(lines))}")

    def _draw(self, size: int | None) -> pl.DataFrame:
        """The drawn verdicts. A sample only ever grows, and keeps its first seed."""
        last = self._given.draws[-1] if self._given.draws else None
        seed, threshold = (last.seed, last.threshold) if last else (self._study.seed, 0.0)
        placed = with_places(self._verdicts, seed)
        wanted = threshold_for(placed, size or USUAL_SIZE) if size or not last else threshold
        if wanted > threshold:
            answered, threshold = len(self._given.checks), wanted
            self._given.record(Draw(now(), seed, threshold, placed["grader"][0], answered))
            if answered:
                print("The intervals will allow for one more look at the result.")
        elif wanted < threshold:
            print("A sample cannot shrink, since that would let its result choose its size.")
        return placed.filter(pl.col("place") < threshold)

    def _write_sheet(self, verdicts: pl.DataFrame) -> Path:
        folder = self._given.folder
        names = (f"sample-{number}" for number in itertools.count(1))
        name = next(name for name in names if not any(folder.glob(f"{name}[!0-9]*")))
        sheet, file = _sheet(verdicts, CHECK), folder / f"{name}.csv"
        template = jinja2.Template(PAGE.read_text(encoding="utf-8"), autoescape=True)
        _write_csv(sheet, file)
        page = template.render(name=name, folder=folder.name, rows=sheet.to_dicts())
        write_atomically(file.with_suffix(".html"), page)
        return file


def _sheet(verdicts: pl.DataFrame, column: str) -> pl.DataFrame:
    """One row a verdict, in the order of the ids, which tells nothing of the judge or a model.

    Quotation marks keep a spreadsheet from showing 1/2 as a date, or from running =1+2.
    """

    def quoted(text: pl.Expr) -> pl.Expr:
        return "\u201c" + text + "\u201d"

    return (
        verdicts.unique("verdict_id")
        .sort("verdict_id")
        .select(
            id="verdict_id",
            question=quoted(pl.col("question").fill_null("")),
            reference=pl.col("references").list.eval(quoted(pl.element())).list.join(" or "),
            answer=quoted(pl.col("answer")),
            **dict.fromkeys([column, "note"], pl.lit(None, pl.String)),
        )
    )


def _write_csv(sheet: pl.DataFrame, file: Path) -> None:
    with atomic(file) as draft:
        inert(sheet).write_csv(draft, include_bom=True)
