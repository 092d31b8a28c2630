"""Create the store."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

_LIVE = sa.text("removed_in IS NULL")


def _required(kind, *names):
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind, *names):
    return [sa.Column(name, kind) for name in names]


def _link(name, table, nullable=True):
    return sa.Column(name, sa.Integer, sa.ForeignKey(f"{table}.id"), nullable=nullable)


def _table(name, *columns):
    op.create_table(name, sa.Column("id", sa.Integer, primary_key=True), *columns)


def _versions(name, *columns):
    _table(
        name,
        *_required(sa.Integer, "entry"),
        _link("added_in", "changes", nullable=False),
        _link("removed_in", "changes"),
        *columns,
    )


def upgrade():
    op.execute("PRAGMA application_id = 1702258547")
    _table(
        "changes",
        *_required(sa.String, "time", "action", "summary"),
        *_required(sa.Integer, "effect_id"),
        _link("reverts", "changes"),
    )
    _versions(
        "effects",
        *_required(sa.String, "name", "scale"),
        *_optional(sa.String, "contrast", "question"),
    )
    _table("papers", *_required(sa.String, "label"))
    _table(
        "studies",
        *_required(sa.String, "label"),
        _link("paper_id", "papers"),
        *_optional(sa.String, "citation"),
    )
    _table("samples", *_required(sa.String, "label"), _link("paper_id", "papers"))
    _table(
        "variance_components",
        *_required(sa.Float, "subject", "subject_slope", "item", "item_slope", "residual"),
        *_optional(sa.Float, "subject_correlation", "item_correlation"),
    )
    _versions(
        "estimates",
        _link("effect_id", "effects", nullable=False),
        _link("study_id", "studies", nullable=False),
        _link("sample_id", "samples"),
        _link("components_id", "variance_components"),
        *_required(sa.Float, "estimate", "se", "coding"),
        *_required(sa.Boolean, "reversed", "imputed", "bound"),
        *_optional(sa.Float, "baseline"),
        *_optional(sa.Integer, "subjects", "items", "imported_as"),
        *_optional(sa.String, "moderators", "reported", "location", "note", "excluded", "origin"),
        sa.CheckConstraint("se > 0 AND se < 1e300 AND abs(estimate) < 1e300", name="finite"),
    )
    _versions(
        "predictions",
        _link("effect_id", "effects", nullable=False),
        *_required(sa.String, "model", "unit", "samples", "tuned_on"),
        *_required(sa.Float, "lower", "upper"),
        *_optional(sa.String, "citation"),
    )
    for table in ("papers", "studies", "samples"):
        op.create_index(f"ix_{table}_label", table, ["label"])
    op.create_index("effects_by_name", "effects", ["name"], unique=True, sqlite_where=_LIVE)
    op.create_index(
        "estimates_in_order", "estimates", ["effect_id", "entry"], unique=True, sqlite_where=_LIVE
    )
    op.create_index("estimates_by_study", "estimates", ["study_id"], sqlite_where=_LIVE)
    op.create_index(
        "estimates_excluded",
        "estimates",
        ["effect_id"],
        sqlite_where=sa.text("removed_in IS NULL AND excluded IS NOT NULL"),
    )
    op.create_index(
        "predictions_by_model",
        "predictions",
        ["effect_id", "model"],
        unique=True,
        sqlite_where=_LIVE,
    )
    deletions = [("DELETE", name) for name in ("changes", "effects", "estimates", "predictions")]
    for event, table in [("UPDATE", "changes"), *deletions]:
        op.execute(
            f"CREATE TRIGGER no_{event.lower()}_in_{table} BEFORE {event} ON {table} "
            "BEGIN SELECT RAISE(ABORT, 'the history is append-only'); END"
        )
