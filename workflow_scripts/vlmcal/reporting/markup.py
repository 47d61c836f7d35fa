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
        "\u00b1": r"$\pm$",
        "\u2013": "--",
    }
)


def to_markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(re.sub(r"([\\|*<`])", r"\\\1", cell) for cell in cells) + " |"

    columns = table.shown()
    rule = ["---:" if column.numeric else "---" for column in columns]
    rows = [[column.header for column in columns], rule, *table.cells()]
    return "\n".join([f"**{table.title}.** {table.caption}", "", *map(line, rows), ""])


def to_latex(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"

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
