"""The names that a table's columns go by."""

import re
from collections.abc import Mapping
from itertools import product

from evisynth.core.components import CORRELATION_NAMES, SD_NAMES
from evisynth.core.errors import EvisynthError
from evisynth.core.text import find_name
from evisynth.intake import fields
from evisynth.intake.cells import name_key
from evisynth.intake.tables import Table

# Prefixes of headers that `export` writes.
PREFIXES = MODERATOR, REPORTED, FIELD = "moderator:", "reported:", "field:"
SCALE = f"{FIELD}scale"
ALSO_MODERATORS = ("design", "conditions")
COMPONENTS = {f"sd_{name}": name for name in SD_NAMES} | {name: name for name in CORRELATION_NAMES}

# The usual names beside each field's own, best first: ours, metafor's, meta's, MetaLab's, RevMan's.
_USUAL = {
    "study": "studlab slab study_label study_name label study_id publication paper name "
    "experiment author_year author authors first_author reference references citation trial id",
    "estimate": "yi TE d_calc g_calc GIV_mean effect_estimate effect effect_size est ES "
    "mean_difference posterior_mean beta lnHR logHR lnOR logOR lnRR logRR log_odds_ratio "
    "log_hazard_ratio log_risk_ratio",
    "se": "sei seTE GIV_SE std_error standard_error std_err se_estimate estimate_se se_effect "
    "effect_se posterior_sd est_error stderr selnHR selogHR selnOR selogOR selnRR selogRR",
    "variance": "vi d_var_calc g_var_calc var sampling_variance varlogOR varlogRR varlogHR",
    "ci_lower": "ci_lb ci_low ci_start lower_ci lower cri_low cri_lower conf_low lcl "
    "lower_limit lci ll",
    "ci_upper": "ci_ub ci_high ci_end upper_ci upper cri_high cri_upper conf_high ucl "
    "upper_limit uci ul",
    "level": "ci_level conf_level",
    "t": "ti t_value tval t_stat",
    "z": "z_value zval",
    "f": "f_value fval f_stat",
    "p": "p_value pval",
    "df": "df_error df_den den_df",
    "df_effect": "df_num num_df",
    "f1_df": "df_f1",
    "f2_df": "df_f2",
    "mean1": "m1i m1 mean_e x_1 experimental_mean treatment_mean",
    "mean2": "m2i m2 mean_c x_2 control_mean",
    "sd1": "sd1i sd_e experimental_sd treatment_sd",
    "sd2": "sd2i sd_c control_sd",
    "n1": "n1i n_e total_1 experimental_n treatment_n",
    "n2": "n2i n_c total_2 control_n",
    "n": "ni",
    "r": "ri corr cor correlation",
    "events1": "ai x1i tpos event_e experimental_cases experimental_events treatment_events",
    "events2": "x2i cpos event_c control_cases control_events",
    "nonevents1": "bi tneg",
    "nonevents2": "di cneg",
    "paper": "paper_id publication article",
    "citation": "long_cite full_citation reference",
    "sample": "sample_id same_infant same_infant_calc",
    "subjects": "n_subjects n_subj nsubj participants n_participants sample_size",
    "items": "n_items n_item",
    "baseline": "baseline_ms baseline_rt",
    "location": "page",
    "note": "notes comment comments",
    "excluded": "exclude exclusion_reason",
}
# Common words, which are fields only in a table that has no estimates.
WITHOUT_ESTIMATES = {
    "events": "events xi cases event",
    "nonevents": "nonevents",
    "time": "time ti person_time person_years",
    "time1": "time1 t1i time_e",
    "time2": "time2 t2i time_c",
    "o_minus_e": "o_minus_e O-E OmE",
    "v": "v var variance",
    "predictors": "predictors preds n_predictors",
    **{
        name + group: f"{name}{group} {short}{group} {short}_{arm}"
        for group, arm in ("1e", "2c")
        for name, short in (
            *(("se", "sem"), ("median", "median"), ("iqr", "iqr")),
            *(("q25_", "q1_"), ("q75_", "q3_"), ("min", "min"), ("max", "max")),
        )
    },
}
_ARMS = {
    "1": "treat treated treatment trt tx t exp experimental int intervention",
    "2": "control controls ctrl ctl con c placebo comparator comparison",
}
_OF_AN_ARM = {"events": "events event cases", "n": "n total", "mean": "mean m", "sd": "sd"}
# Likewise a figure with its arm, in either order, such as `events_treat` and `Control SD`.
BY_ARM = {
    field + group: [
        name
        for figure in figures.split()
        for arm in map("".join, [*product(arms.split(), ("", "group", "arm")), ("group", group)])
        for name in (figure + arm, arm + figure)
    ]
    for field, figures in _OF_AN_ARM.items()
    for group, arms in _ARMS.items()
}
# A figure with the name of the estimates' column, in either order, such as `se_beta`.
OF_ESTIMATE = {
    "se": "se",
    "variance": "var variance",
    "ci_lower": "ci_lower ci_low lower lower_ci lci",
    "ci_upper": "ci_upper ci_high upper upper_ci uci",
}
# And these only in one that has nothing else to make them from.
LAST_RESORT = (
    "odds_ratio hazard_ratio risk_ratio relative_risk rate_ratio ratio OR HR RR IRR aOR aHR aRR "
    "adjusted_OR adjusted_HR adjusted_RR MD SMD RD risk_difference hedges_g cohens_d fisher_z "
    "proportion prevalence beta"
)
_ONLY_BY_CHOICE = ("unit", "ci", "trials", "se_log", *WITHOUT_ESTIMATES)
_ALL = sorted(fields.FIELDS | COMPONENTS.keys() | {"ci"})
NAMES = {
    field: [field, *_USUAL.get(field, "").split()]
    for field in [*_USUAL, *_ALL]
    if field not in _ONLY_BY_CHOICE
}
_KNOWN_KEYS = frozenset(name_key(name) for names in NAMES.values() for name in names)
# What marks a row as the header. Single letters are too common in the rows below it.
HEADER_NAMES = frozenset(key for key in _KNOWN_KEYS if len(key) > 1) | {
    name_key(name) for name in [*LAST_RESORT.split(), "events", "cases", "xi", "year"]
}
HEADER_NAMES |= {name for names in BY_ARM.values() for name in names if len(name) > 3}

_LEVEL = re.compile(r"(\d\d(?:\.\d+)?)\s*%")


def is_known(header: str) -> bool:
    """Whether a column of this name would be taken for a field."""
    return header_key(header) in _KNOWN_KEYS or header_key(header) in (
        "ci",
        "df1",
        "df2",
        "unit",
        "scale",
    )


def names_beside(estimate: str, field: str) -> list[str]:
    key = name_key(estimate)
    return [name for word in OF_ESTIMATE[field].split() for name in (word + key, key + word)]


def header_key(header: str) -> str:
    return name_key(_LEVEL.sub("", header))


def is_export(table: Table) -> bool:
    return any(header.startswith(PREFIXES) for header in table.columns)


def interval_level(header: str) -> float | None:
    """The level in a header such as `90% CI lower`."""
    found = _LEVEL.search(header)
    return float(found[1]) / 100 if found else None


def checked_choices(choices: Mapping[str, str], table: Table) -> dict[str, str]:
    """The user's {field: header}, in which a field may go by any name that a header may."""
    usual = {**NAMES, **{field: names.split() for field, names in WITHOUT_ESTIMATES.items()}}
    usual["estimate"] = [*usual["estimate"], *LAST_RESORT.split()]
    meant = {name_key(name): field for field, names in reversed(usual.items()) for name in names}
    meant |= {name_key(field): field for field in _ALL}
    given = set(map(name_key, choices))
    if given & {"ai", "bi", "di"} or ("ai" in table.columns and "ci" in table.columns):
        meant["ci"] = "events2"  # metafor's
    if given & {"xi", "events"}:
        meant |= {"ti": "time", "mi": "nonevents"}
    else:
        meant |= {"mi": "predictors"} | ({} if given & {"ai", "ci"} else {"di": "estimate"})
    checked: dict[str, str] = {}
    for name, header in choices.items():
        field = meant.get(name_key(name)) or find_name(name, _ALL, "--column", "field")
        if field in checked:
            raise EvisynthError(f"--column names the {field} twice. Keep one.")
        checked[field] = header and table.find(header)
    return checked
