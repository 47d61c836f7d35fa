"""A person who labels tinted photos, with no browser."""

import csv

from tinted import is_red, photo
from vlmcal.decider.labelling.photo_pool import PhotoPool
from vlmcal.decider.labelling.question import Question
from vlmcal.decider.labelling.session import Session
from vlmcal.decider.labelling.table import LabelTable

QUESTION = "Is it <b>red</b>?"


def add_photos(folder, numbers, suffix="png"):
    (folder / "photos").mkdir(exist_ok=True)
    for number in numbers:
        photo(number).save(folder / "photos" / f"{number}.{suffix}")


def open_session(folder, question=QUESTION, classes=(), seed=0, share=0.25, table="labels.csv"):
    table = LabelTable(folder / table, Question.checked(question, list(classes)))
    return Session(PhotoPool(folder / "photos"), table, seed, share)


def number_of(name):
    return int("".join(filter(str.isdigit, name.rpartition("/")[2])))


def truth(name):
    return "yes" if is_red(number_of(name)) else "no"


def give(session, name, answer=None):
    session.label(name, session.pool.identify(name), answer or truth(name))


def label(session, count, answer=truth, page="tab"):
    """Returns the photos that were shown, which are fewer if the folder runs out."""
    shown = []
    while len(shown) < count and (names := session.photos_for(page)):
        give(session, names[0], answer(names[0]))
        shown.append(names[0])
    return shown


def rows_of(folder, **dialect):
    with (folder / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **dialect))


def random_in(folder):
    return {row["image"].removeprefix("photos/") for row in rows_of(folder) if is_random(row)}


def is_random(row):
    return row["drawn"] == "random"


def catch_up(learner):
    while learner.encode():
        pass
    learner.rank()
    learner.measure()
