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
        "\n": " ",
        "\u00b1": r"$\pm$",
        "\u2013": "--",
    }
)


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
    return re.sub(r"[\\|*<`$]|\b_|_\b|\](?=\()", r"\\\g<0>", text).replace("\n", " ")


def to_latex(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return (
            re.sub(r"^[\[*]", r"{\g<0>}", " & ".join(c.translate(_LATEX) for c in cells)) + r" \\"
        )

    columns = table.shown()
    alignment = "".join("r" if column.numeric else "l" for column in columns)
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,longtable}",
            rf"\begin{{longtable}}{{{alignment}}}",
            rf"\caption{{{f'{table.title}. {table.caption}'.translate(_LATEX)}}} \\",
            r"\toprule",
            line([column.header for column in columns]),
            r"\midrule",
            r"\endhead",
            *map(line, table.cells()),
            r"\bottomrule",
            r"\end{longtable}",
            "",
        ]
    )
