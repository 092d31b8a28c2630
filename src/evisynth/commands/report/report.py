"""The `report` command: one page for an effect, or a site for the whole store."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evisynth.commands.common.command import command
from evisynth.commands.common.declaring import Options
from evisynth.commands.common.frozen import Registration, registration_of
from evisynth.commands.common.options import Evidence
from evisynth.commands.common.result import Analysis
from evisynth.commands.common.sources import store_path
from evisynth.commands.plan.options import TargetOptions
from evisynth.commands.report import site
from evisynth.commands.report.chain import (
    beyond_model,
    prediction_options,
    publishable,
    run_chain,
)
from evisynth.commands.report.manuscript import manuscript
from evisynth.commands.report.options import ReportOptions
from evisynth.commands.report.planner import planner
from evisynth.commands.report.report_result import EffectPage, Report, WrittenPage
from evisynth.commands.report.sensitivity import sensitivity
from evisynth.commands.synthesis import influence
from evisynth.commands.synthesis.bf import bf
from evisynth.commands.synthesis.bias import bias
from evisynth.commands.synthesis.pooled import Pooled, pool
from evisynth.commands.synthesis.ranges import is_partial
from evisynth.commands.synthesis.rope import rope
from evisynth.core.errors import EvisynthError
from evisynth.core.progress import Progress, silent
from evisynth.core.scale import Scale
from evisynth.intake import exports
from evisynth.render import endings
from evisynth.render.files import check_path, check_replaceable, remove_file, subject_of, write_file
from evisynth.render.html import open_page, render_template
from evisynth.store.frozen import is_frozen_file
from evisynth.store.reading import reading


@command(ReportOptions)
def report(options: ReportOptions) -> Report:
    with options.progress("Writing") as advance:
        if options.source is None:
            written = write_site(Path(options.output or "reports"), options, advance)
        else:
            written = _write_one(options.source, options, advance)
    if options.open:
        open_page(written.path)
    return written


def _write_one(source: Evidence, options: ReportOptions, advance: Progress) -> Report:
    pooled = pool(source, options)
    name, subject, registration = pooled.collection.effect.name, "", None
    if is_frozen_file(source):  # its report has a name of its own, and gives way to no other
        registration = registration_of(Path(str(source)), options)
        name = f"{Path(str(source)).stem}-frozen"
        subject = f"the report of the frozen analysis {registration.sha256[:12]}"
        subject += ", with departures" if registration.departures else ""
    path = Path(options.output or f"{site.slug(name)}.html")
    if registration is None and subject_of(path) == site.SUBJECT and path.name != site.INDEX:
        subject = site.SUBJECT
    check_path(path, (*endings.PAGES, endings.WORD), [source])
    check_replaceable(path, options.overwrite, subject)
    page = _page(pooled, options, registration, advance)
    written = _write_page(page, path, subject, options)
    notes = (*pooled.notes, *filter(None, [page.chain.why_no_plan]))
    return Report(path=str(path), pages=(written,), notes=notes)


def write_site(folder: Path, options: ReportOptions, advance: Progress) -> Report:
    """An effect that cannot be analysed is listed with the reason, and stops no other."""
    with reading(store_path(options.db)) as store:
        effects = sorted(store.effects().values(), key=lambda effect: effect.name.casefold())
    if folder.suffix.lower() in (*endings.PAGES, endings.WORD) or folder.is_file():
        raise EvisynthError(
            f"With no EFFECT, --output is the folder for a site, not '{folder}'.",
            "Name an effect or a folder.",
        )
    paths = list(site.page_paths(folder, [effect.name for effect in effects]))
    index, earlier = folder / site.INDEX, site.site_pages(folder)
    if not effects and not earlier:
        raise EvisynthError("The store has no effects.", "Try `effect add`.")
    folder.mkdir(parents=True, exist_ok=True)
    for path in (index, *paths, *sorted(earlier)):
        check_path(path)
        check_replaceable(path, options.overwrite, site.SUBJECT)
    pages, notes = [], []
    for done, (effect, path) in enumerate(zip(effects, paths, strict=True), 1):
        try:
            page = _page(pool(effect.name, options), options, None, silent)
        except EvisynthError as refusal:
            pages.append(WrittenPage(effect, None, None, "The report could not be made."))
            notes.append(f"No report for '{effect.name}': {refusal.note}")
        else:
            pages.append(_write_page(page, path, site.SUBJECT, options))
        advance(done, len(effects))
    if effects and not any(page.path for page in pages):  # a faulty option must not empty a site
        raise EvisynthError(notes[0])
    listing = render_template("index.html", _templates(options), pages=pages)
    write_file(index, listing.encode(), overwrite=options.overwrite, subject=site.SUBJECT)
    for stale in sorted(earlier - {Path(page.path) for page in pages if page.path}):
        remove_file(stale)
        notes.append(f"Removed '{stale}', which the site no longer lists.")
    (folder / ".nojekyll").touch()  # GitHub Pages then serves the files as they are
    return Report(path=str(index), pages=tuple(pages), notes=tuple(notes))


def _write_page(page: EffectPage, path: Path, subject: str, options: ReportOptions) -> WrittenPage:
    if path.suffix.lower() == endings.WORD:
        from evisynth.render.word import document_bytes

        content = document_bytes(page.effect.question or page.effect.name, manuscript(page))
    else:
        index = site.INDEX if subject == site.SUBJECT else None
        content = render_template(
            "report.html", _templates(options), page=page, index=index
        ).encode()
    write_file(path, content, overwrite=options.overwrite, subject=subject)
    return WrittenPage(page.effect, str(path), page.chain, None)


def _templates(options: ReportOptions) -> Path | None:
    return None if options.templates is None else Path(options.templates)


def _page(
    pooled: Pooled, options: ReportOptions, registration: Registration | None, advance: Progress
) -> EffectPage:
    chain = run_chain(pooled, options)
    advance(1, 3)
    is_word = Path(options.output or "").suffix.lower() == endings.WORD
    designs = None if is_word else planner(pooled, chain.plan, options)
    advance(2, 3)
    predictions = [p for p in pooled.predictions if not is_partial(p)]
    # The further analyses rest on the normal model's algebra, so under --family they are for that.
    normal = pooled.varied(family=None) if "family" in pooled.options else pooled
    planning: Any = beyond_model(options, TargetOptions)
    shown = publishable(pooled.collection, options.notes)
    return EffectPage(
        collection=shown,
        chain=chain,
        rival_verdicts=tuple(
            rope(pooled, model=prediction.model)
            for prediction in predictions
            if chain.rope and prediction.model != chain.rope.model and "model" not in options
        ),
        planner=designs,
        sensitivity=sensitivity(normal, no_sampling=not options.sampling, **planning),
        further=tuple(_further(normal, options)),
        registration=registration,
        csv=exports.csv_text(exports.full_table(shown.estimates, pooled.scale)),
    )


def _further(normal: Pooled, options: Options) -> Iterator[Analysis]:
    if Scale.of(normal.scale).has_null:
        yield bf(normal.varied(method=None, mean_prior=None), **prediction_options(options).given())
    if influence.can_leave_out(normal):
        yield influence.influence(normal)
    if normal.model.data.k >= influence.MIN_STUDIES:
        yield bias(normal)
