"""The tables. Migrations create them, and a test checks that the two agree.

No row is ever deleted or overwritten. A change retires the current version of an entry and adds
the next one, so that history and undo need no record of their own. A column that is named
like a field of an estimate, effect or prediction holds that field (see columns.py).

To change a table, add `migrations/versions/format_N.py` with the revision "N", and raise `FORMAT`
in connection.py. Run `python -m evisynth.migrations.dump`, which saves the statements that a new
store replays, and add a dump of a populated store as `tests/store/data/store_format_N.sql`. A batch
migration drops the triggers of a table that it rebuilds, so create them again.
"""

from sqlalchemy import Index, MetaData, text
from sqlmodel import Field, SQLModel


def _live_index(name: str, *columns: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=text("removed_in IS NULL"))


class Row(SQLModel):
    metadata = MetaData()  # apart from the tables of any program that imports us

    id: int = Field(primary_key=True)


class ChangeRow(Row, table=True):
    __tablename__ = "changes"

    time: str
    action: str
    effect_id: int  # an entry of `effects`, which the change may be about to create
    summary: str
    reverts: int | None = Field(foreign_key="changes.id")


class Version(Row):
    entry: int  # the id of the first version
    added_in: int = Field(foreign_key="changes.id")
    removed_in: int | None = Field(foreign_key="changes.id")
    details: str | None  # a JSON object of the further fields


class EffectRow(Version, table=True):
    __tablename__ = "effects"
    __table_args__ = (_live_index("effects_by_name", "name", unique=True),)

    name: str
    scale: str
    contrast: str | None
    question: str | None


class PaperRow(Row, table=True):
    __tablename__ = "papers"

    label: str = Field(index=True)


class StudyRow(Row, table=True):
    __tablename__ = "studies"

    label: str = Field(index=True)
    paper_id: int | None = Field(foreign_key="papers.id")
    citation: str | None


class SampleRow(Row, table=True):
    __tablename__ = "samples"

    label: str = Field(index=True)
    paper_id: int | None = Field(foreign_key="papers.id")


class ComponentsRow(Row, table=True):
    __tablename__ = "variance_components"

    subject: float
    subject_slope: float
    item: float
    item_slope: float
    residual: float | None
    subject_correlation: float | None
    item_correlation: float | None


class EstimateRow(Version, table=True):
    __tablename__ = "estimates"
    __table_args__ = (
        _live_index("estimates_in_order", "effect_id", "entry", unique=True),
        _live_index("estimates_by_study", "study_id"),
        Index(
            "estimates_excluded",
            "effect_id",
            sqlite_where=text("removed_in IS NULL AND excluded IS NOT NULL"),
        ),
    )

    effect_id: int = Field(foreign_key="effects.id")
    study_id: int = Field(foreign_key="studies.id")
    sample_id: int | None = Field(foreign_key="samples.id")
    components_id: int | None = Field(foreign_key="variance_components.id")
    origin: str | None  # the name of the file that it was imported from
    imported_as: int | None  # the version that matched that file
    estimate: float
    se: float
    baseline: float | None
    subjects: int | None
    items: int | None
    moderators: str | None  # a JSON object
    reported: str | None  # a JSON object
    location: str | None
    coding: float
    reversed: bool
    imputed: bool
    bound: bool
    note: str | None
    excluded: str | None


class PredictionRow(Version, table=True):
    __tablename__ = "predictions"

    effect_id: int = Field(foreign_key="effects.id")
    model: str
    unit: str
    lower: float
    upper: float
    samples: str  # a JSON array
    tuned_on: str  # a JSON array
    citation: str | None


class BaseRow(Row, table=True):
    """A collection file as it was when it was last imported or exported."""

    __tablename__ = "bases"

    effect_id: int = Field(foreign_key="effects.id")
    change_id: int | None = Field(foreign_key="changes.id")  # the import; undone, it does not count
    path: str  # from the store's folder
    content: bytes  # compressed JSON


MODELS: dict[str, type[Row]] = {
    str(model.__tablename__): model
    for model in (*Row.__subclasses__(), *Version.__subclasses__())
    if model is not Version
}
