"""A report's sections in a paper's order, which is that of PRISMA 2020."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from evisynth.commands.report import prose
from evisynth.commands.report.report_result import EffectPage
from evisynth.core.errors import one_of
from evisynth.core.estimate import Collection
from evisynth.render.blocks import Block, Detail, Figure, Section, Table, Text

_RESULTS = (
    "prisma",
    "studies",
    "risk-of-bias",
    "pooled",
    "verdict",
    "bias",
    "sensitivity",
    "influence",
    "bf",
)
_MAX_LISTED = 40  # studies in a table of the main text
_MAX_CATEGORY = 40  # characters


def manuscript(page: EffectPage) -> list[Section]:
    """The next study is part of the results only where it was registered."""
    chain = page.chain
    page = page if page.registration else _without_sizes(page)
    free_text = _free_text(page.collection)
    page = replace(page, collection=_without(free_text, page.collection))
    # The methods say what the model's notes say.
    sections = page.titled_sections(said=chain.meta.pooled.model.notes)
    next_study = [sections[name] for name in (("plan", "prior") if chain.plan else ("prior",))]
    appendix: list[Block] = []
    results = [
        _without_lists(name, section, appendix)
        for kind in _RESULTS
        for name, section in sections.items()
        if name == kind or name.startswith(f"{kind}-")
    ]
    methods = list(prose.synthesis_methods(chain, page.analyses))
    planning = list(map(Text, prose.planning_methods(chain)))
    lead = (
        [Text("Further tables, such as those of single studies, are in Appendix A.")]
        if appendix
        else []
    )
    if free_text:
        lead.append(Text(f"The tables leave out the free text under {one_of(free_text)}."))
    parts = [
        Section("Summary", list(_summary(page))),
        Section("Methods", [*map(Text, methods), *(planning if page.registration else ())]),
        Section("Results", [*lead, *results, *(next_study if page.registration else ())]),
    ]
    appendices = {"Further tables": appendix}
    appendices["The next study"] = [] if page.registration else [*planning, *next_study]
    closing = list(_lettered(appendices))
    return [*parts, page.references([*parts, *closing], explained=False), *closing]


def _without_sizes(page: EffectPage) -> EffectPage:
    rows = tuple(replace(row, subjects=None, items=None) for row in page.sensitivity.rows)
    return replace(page, sensitivity=replace(page.sensitivity, planned=False, rows=rows))


def _free_text(collection: Collection) -> list[str]:
    """Moderators such as remarks and DOIs, which would fill pages and describe no study's kind."""

    def is_free(name: str) -> bool:
        values = (row.moderators.get(name) for row in collection.estimates)
        return any(isinstance(value, str) and len(value) > _MAX_CATEGORY for value in values)

    return list(filter(is_free, collection.moderator_names))


def _without(moderators: list[str], collection: Collection) -> Collection:
    rows = (
        replace(row, moderators={k: v for k, v in row.moderators.items() if k not in moderators})
        for row in collection.estimates
    )
    return replace(collection, estimates=tuple(rows))


def _summary(page: EffectPage) -> Iterator[Text]:
    if frozen := page.registration:
        yield from (Text(warning, is_warning=True) for warning in frozen.warnings())
        yield Text(
            f"This is computed from the frozen analysis {frozen.file} of {frozen.frozen_on}, whose "
            f"SHA-256 is {frozen.sha256}. The command “evisynth verify {frozen.file}” checks it."
        )
    contrast = page.effect.contrast and f"The contrast is {page.effect.contrast}."
    yield Text(" ".join(filter(None, [contrast, page.selection, "Brackets give 95% intervals."])))
    left_out = set() if frozen else {"Sample size", "Prior"}
    left_out |= set() if page.chain.rope else {"Verdict"}
    yield from (Text(text) for link, text in page.answers().items() if link not in left_out)


def _without_lists(name: str, section: Section, appendix: list[Block]) -> Section:
    """Moves the tables of details and of single studies to the appendix."""
    if name == "prisma":  # its table only repeats the diagram
        return replace(section, blocks=[b for b in section.blocks if isinstance(b, Text | Figure)])
    kept: list[Block] = []
    moved: list[Block] = []
    for outer in section.blocks:
        for block in Section("", [outer]).in_full:
            is_moved = isinstance(block, Table) and (
                len(block.rows) > _MAX_LISTED
                or isinstance(outer, Detail)
                or (block.of_studies and name != "studies")
            )
            (moved if is_moved else kept).append(block)
    if moved and name != "risk-of-bias":  # whose traffic lights show every rating
        appendix.append(Section(section.title, moved))
    return replace(section, blocks=kept)


def _lettered(appendices: Mapping[str, list[Block]]) -> Iterator[Section]:
    filled = (item for item in appendices.items() if item[1])
    for letter, (title, blocks) in zip("AB", filled, strict=False):
        yield Section(f"Appendix {letter}: {title}", blocks)
