"""The classical meta-analysis as a script for R's metafor."""

from pathlib import Path

import numpy as np

from evisynth.core.errors import EvisynthError
from evisynth.core.notes import Note
from evisynth.pooling.classical import Classical
from evisynth.pooling.model import Model
from evisynth.render.r_script import Script

_MEASURES = {"odds": "OR", "risk": "RR", "difference": "RD"}


def save_metafor_script(model: Model, fit: Classical | None, path: Path, overwrite: bool) -> None:
    """`fit` is the chosen classical one, or REML beside a Bayesian model."""
    if fit is None:
        raise EvisynthError(
            "These studies are too few for a classical fit.", "Leave out {option}.", "script"
        )
    script, data, mean = Script(), fit.data, fit.summary()
    script.column("study", [unit.label for unit in model.units])
    script.column("yi", data.y.tolist())
    script.column("sei", data.se.tolist())
    remarks = [f"The rows are those that were pooled, in {model.scale.name}."]
    remarks += [note.for_page() for note in map(Note.of, model.notes) if note.option == "rho"]
    if model.method == "bayes":
        remarks.append("This repeats the REML fit that stands beside the Bayesian one.")
    if fit.method == "peto":
        remarks.append("yi is each trial's (O - E) / V, whose common effect is Peto's estimate.")
    if model.moderators:
        remarks.append("The moderators are centred, so that the intercept is the reported mean.")
    compared = {
        "mean": (mean.estimate, "coef(fit)[1]"),
        "se": (mean.sd, "fit$se[1]"),
        "lower": (mean.lower, "fit$ci.lb[1]"),
        "upper": (mean.upper, "fit$ci.ub[1]"),
    }
    slopes = [
        script.column(name, values.tolist())
        for name, values in zip(model.design.terms[1:], data.design.T[1:], strict=True)
    ]
    for n, (name, weights) in enumerate(zip(slopes, np.eye(len(slopes) + 1)[1:], strict=True), 2):
        slope = fit.summary(weights)
        compared[f"b.{name}"] = (slope.estimate, f"coef(fit)[{n}]")
        compared[f"se.{name}"] = (slope.sd, f"fit$se[{n}]")
    mods = f", mods = ~ {' + '.join(slopes)}" if slopes else ""
    if data.tables:
        for name, values in zip(("ai", "n1i", "ci", "n2i"), data.tables.cells.T, strict=True):
            script.column(name, values.tolist())
        counts = "ai = ai, n1i = n1i, ci = ci, n2i = n2i"
        call = [
            f'fit <- rma.mh({counts}, measure = "{_MEASURES[data.tables.measure]}", data = data)'
        ]
    elif data.levels or data.sample is not None:
        call = _multilevel(script, model, fit, mods)
        if not (model.is_common or data.outcomes):
            for n, tau in enumerate(fit.taus.tolist(), 1):
                compared["tau" if n == 1 else f"tau.{n}"] = (tau, f"sqrt(fit$sigma2[{n}])")
    elif np.isinf(fit.df()):
        call = [f'fit <- rma(yi, sei = sei{mods}, method = "EE", data = data)']
    else:
        remarks.append('"adhoc" is the Knapp-Hartung test, with at least the Wald SE.')
        method = f'method = "{fit.method.upper()}", test = "adhoc"'
        precise = "control = list(threshold = 1e-10, tol = 1e-10, stepadj = 0.5, maxiter = 10000)"
        call = [f"fit <- rma(yi, sei = sei{mods}, {method}, data = data,", f"           {precise})"]
        compared["tau"] = (float(fit.taus[0]), "sqrt(fit$tau2)")
    script.save(path, overwrite, remarks, ["library(metafor)", *call, "print(fit)"], compared)


def _multilevel(script: Script, model: Model, fit: Classical, mods: str) -> list[str]:
    data, lines = fit.data, ["V <- diag(data$sei^2, nrow(data))"]
    if data.sample is not None:
        sample = script.column("sample", (data.sample + 1).tolist())
        shared = script.column("shared sd", data.loading.tolist())
        lines = [
            f"# Within a sample, two errors have the product of their {shared} as covariance.",
            f'V <- outer(data${shared}, data${shared}) * outer(data${sample}, data${sample}, "==")',
            "diag(V) <- data$sei^2",
        ]
    if np.isinf(fit.df()):
        return [*lines, f"fit <- rma.mv(yi, V{mods}, data = data)"]
    has_own = fit.likelihood.parameters.own
    levels = [script.column("row", range(1, data.k + 1))] if has_own else []
    levels += (
        script.column(name, (codes + 1).tolist())
        for name, codes in zip(model.levels, data.levels, strict=True)
    )
    parts = [f"~ 1 | {level}" for level in levels]
    if data.outcomes:
        outcome = script.column("outcome", (data.outcomes.codes + 1).tolist())
        parts.append(f"~ factor({outcome}) | {sample}")
        mods += ', struct = "UN"'
    random = ", ".join(parts)
    dfs = ", ".join(f"{fit.df(row):g}" for row in np.eye(data.design.shape[1]))
    return [
        *lines,
        f'fit <- rma.mv(yi, V{mods}, random = list({random}), method = "{fit.method.upper()}",',
        f'              test = "t", dfs = c({dfs}), data = data)',
    ]
