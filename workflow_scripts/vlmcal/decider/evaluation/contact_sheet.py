"""One self-contained page that shows each decider's errors, the most confident first."""

import base64
import io
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from vlmcal.atomic import write_atomically
from vlmcal.data.hashed import load_hashed
from vlmcal.decider.evaluation.scoring import Error, Evaluation
from vlmcal.decider.evaluation.text import printable
from vlmcal.decider.photos import ANSWER
from vlmcal.errors import InputError

OPENING = '<!doctype html><html lang="en" data-made-by="vlmcal evaluate">'
MOST_SHOWN = 200  # for each decider and task, which keeps a page to a few megabytes
SIDE = 400


def check_place(file: Path) -> None:
    """Only an earlier contact sheet is ever replaced."""
    if file.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the contact sheet {file} is a web page, so end its name in .html.")
    if file.is_file():
        with file.open("rb") as page:
            if page.read(len(OPENING)) == OPENING.encode():
                return
    if file.exists() or file.is_symlink():
        raise InputError(f"{file} exists, and is no contact sheet. Give --out a new file.")


def write_contact_sheet(evaluation: Evaluation, file: Path) -> None:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if isinstance(value, str) else value,
    )
    page = environment.get_template("contact_sheet.html.j2").render(
        evaluation=evaluation, thumbnail=_thumbnail, most=MOST_SHOWN, only_task=ANSWER
    )
    check_place(file)
    try:
        write_atomically(file, OPENING + page)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}.") from None


def _thumbnail(error: Error) -> str:
    picture = io.BytesIO()
    load_hashed(Path(error.image), error.image_id, SIDE).save(picture, "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(picture.getvalue()).decode()
