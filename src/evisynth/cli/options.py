"""Options that mean the same in every command. Each is named as its Python argument is."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(dir_okay=False, path_type=Path)


def bundle(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, in the order given."""

    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


db = click.option("--db", type=FILE, help="The store.  [default: $EVISYNTH_DB or evidence.db]")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON at full precision.")
seed = click.option("--seed", type=click.IntRange(0), help="Seed for random draws.  [default: 1]")
where = click.option(
    "--where",
    multiple=True,
    metavar="COLUMN=VALUE",
    help="Use only these rows; also a,b and != < <= > >=. Repeat to require several.",
)
baseline = click.option(
    "--baseline", type=float, metavar="MS", help="Reading time at which log-ms is shown as ms."
)

scale = click.option("--scale", help="The unit of a table file's estimates, such as ms or log-ms.")

# How a user's file is read.
reading = bundle(
    click.option("--column", multiple=True, metavar="FIELD=HEADER", help="Name a file's column."),
    click.option("--encoding", help="A file's encoding, if not UTF-8, UTF-16 or cp1252."),
    click.option("--sheet", help="The sheet of a workbook, or the table in an .rda file."),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="A file's decimal mark, if ambiguous."
    ),
)

# Which estimates an analysis uses: `SourceOptions` in the API.
source = bundle(
    db,
    where,
    scale,
    reading,
)

dependence = bundle(
    click.option("--cluster", metavar="COLUMN", help="Nest estimates in this column, e.g. paper."),
    click.option("--rho", type=float, help="Error correlation within a sample.  [default: 0.5]"),
    click.option("--independent", is_flag=True, help="Ignore shared samples."),
)

# How they are pooled: `ModelOptions` in the API, which includes the above.
model = bundle(
    source,
    click.option(
        "--method",
        type=click.Choice(["bayes", "reml", "ml", "dl", "pm", "common"], case_sensitive=False),
        help="How to pool.  [default: bayes]",
    ),
    click.option("--mean-prior", metavar="PRIOR", help='"normal(0,1)" or "flat".  [default: flat]'),
    click.option(
        "--tau-prior",
        metavar="PRIOR",
        help='"halfnormal(0.5)" or "halfcauchy(0.5)".  [default: scaled to the data]',
    ),
    click.option(
        "--family",
        type=click.Choice(["normal", "student-t", "selection"]),
        help="Allow for outliers or selective reporting, through PyMC.  [default: normal]",
    ),
    dependence,
    click.option("--moderator", multiple=True, metavar="COLUMN", help="Regress on this column."),
    click.option(
        "--moderator-prior", metavar="PRIOR", help="Prior on each slope.  [default: flat]"
    ),
    click.option(
        "--at", multiple=True, metavar="COLUMN=VALUE", help="Predict for a study like this."
    ),
    baseline,
)

# Which predicted range is meant: `PredictionOptions` in the API.
prediction = bundle(
    click.option("--model", metavar="NAME", help="A stored prediction.  [default: the first]"),
    click.option("--range", type=float, nargs=2, metavar="LOW HIGH", help="A predicted range."),
    click.option("--unit", help="The unit of --range.  [default: the effect's scale]"),
)

of = click.option(
    "--of",
    type=click.Choice(["new-study", "mean"]),
    help="The effect in a new study, or the pooled mean.  [default: new-study]",
)

# Where an analysis goes: see `output.run`.
outputs = bundle(
    as_json,
    click.option(
        "--plot", type=FILE, help="Save the figure (.svg, .pdf, .png); {} in the name saves all."
    ),
    click.option("--table", type=FILE, help="Save the table (.md, .tex, .csv)."),
)
