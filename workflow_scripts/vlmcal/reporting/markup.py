"""Write a table as Markdown or LaTeX."""

import re

from vlmcal.reporting.table import Table

_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "\n": " ",
        "\u00b1": r"$\pm$",
        "\u2013": "--",
    }
)
_BEYOND_LATIN = re.compile(r"[^\x00-\u017f\u2010-\u2027]")  # letters and punctuation


def to_markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(map(_plain, cells)) + " |"

    columns = table.shown()
    rule = ["---:" if column.numeric else "---" for column in columns]
    rows = [[column.header for column in columns], rule, *table.cells()]
    return "\n".join(
        [f"**{_plain(table.title)}.** {_plain(table.caption)}", "", *map(line, rows), ""]
    )


def _plain(text: str) -> str:
    """An underscore inside a word starts no emphasis, and is common enough to be left bare."""
    marks = r"[\\|*<`$~]|\b_|_\b|\](?=\()|&(?=#?\w+;)"
    return re.sub(marks, r"\\\g<0>", text).replace("\n", " ")


def _escaped(text: str) -> str:
    """LaTeX would join two hyphens into a dash."""
    return "-{}".join(part.translate(_LATEX) for part in re.split("-(?=-)", text))


def to_latex(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return re.sub(r"^[\[*]", r"{\g<0>}", " & ".join(map(_escaped, cells))) + r" \\"

    columns = table.shown()
    alignment = "".join("r" if column.numeric else "l" for column in columns)
    lines = [
        rf"\begin{{longtable}}{{{alignment}}}",
        rf"\caption{{{_escaped(f'{table.title}. {table.caption}')}}} \\",
        r"\toprule",
        line([column.header for column in columns]),
        r"\midrule",
        r"\endhead",
        *map(line, table.cells()),
        r"\bottomrule",
        r"\end{longtable}",
    ]
    needs = r"% Needs \usepackage{booktabs,longtable}"
    if _BEYOND_LATIN.search("".join(lines)):
        needs += ", and XeLaTeX or LuaLaTeX with a font that has the scripts below"
    return "\n".join([needs, *lines, ""])
