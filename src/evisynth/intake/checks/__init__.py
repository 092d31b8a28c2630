"""The slips that people make when they enter estimates. Every check is linear in the rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from evisynth.core.estimate import Estimate
from evisynth.core.notes import Note
from evisynth.intake.checks import contradictions, repeats, sizes
from evisynth.intake.checks.finding import Finding

__all__ = ["MAX_OF_A_KIND", "Finding", "find_slips", "serious_notes"]

MAX_OF_A_KIND = 100
_MAX_NOTES = 3
_SERIOUS = (
    sizes.wrong_units,
    sizes.unlogged_ratios,
    contradictions.contradictions,
    repeats.entered_twice,
    sizes.no_spread,
    sizes.odd_standard_errors,
    sizes.wrong_sign_or_factor,
    sizes.dominant_study,
)
_MINOR = (
    contradictions.faulty_figures,
    contradictions.stale_figures,
    repeats.same_figures,
    repeats.undeclared_samples,
    repeats.samples_across_papers,
)


def find_slips(rows: Sequence[Estimate], scale: str, only_serious: bool = False) -> list[Finding]:
    """Among the rows that are not excluded; the serious findings come first."""
    positions = [i for i, row in enumerate(rows) if row.excluded is None]
    included = [rows[i] for i in positions]
    findings: list[Finding] = []
    explained: set[int] = set()
    for check in () if not included else _SERIOUS if only_serious else _SERIOUS + _MINOR:
        # A row in the wrong unit has an odd SE too; its first finding is the one that helps.
        fresh = (f for f in check(included, scale) if not explained.issuperset(f.rows))
        found = list(islice(fresh, MAX_OF_A_KIND))
        explained.update(row for finding in found for row in finding.rows)
        findings += [
            replace(f, rows=tuple(positions[i] for i in f.rows), serious=check in _SERIOUS)
            for f in found
        ]
    return findings


def serious_notes(rows: Sequence[Estimate], scale: str) -> list[Note]:
    findings = find_slips(rows, scale, only_serious=True)
    texts = (f"Check '{rows[f.rows[0]].study}': {f.reason}" for f in findings[:_MAX_NOTES])
    notes = [Note(text, kind="caution") for text in dict.fromkeys(texts)]
    if len(findings) > _MAX_NOTES:
        notes.append(Note("More rows look wrong.", "`evisynth check` lists them.", kind="caution"))
    return notes
