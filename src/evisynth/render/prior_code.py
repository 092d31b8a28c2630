"""Priors as brms, Stan, PyMC or Bambi code. Users' text enters only as strings and comments."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from evisynth.core.errors import EvisynthError
from evisynth.evidence.next_prior import ModelPriors
from evisynth.render.terminal import printable

_STAN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*(?<!__)")
_OWN_NAMES = re.compile(r"[Ii]ntercept|sigma|sd_(subject|item)(_slope)?")
_GROUPS = ("subject", "item")
_STAN_MIXTURE = """\
real normal_mixture_lpdf(real x, row_vector w, row_vector m, row_vector s) {
  vector[cols(w)] terms;
  for (k in 1:cols(w)) terms[k] = log(w[k]) + normal_lpdf(x | m[k], s[k]);
  return log_sum_exp(terms);
}"""


@dataclass(frozen=True)
class Component:
    weight: float
    mean: float
    sd: float


@dataclass(frozen=True)
class PriorBlock:
    coefficient: str
    components: Sequence[Component]
    model: ModelPriors
    origin: Sequence[str]

    def comments(self, mark: str) -> Iterator[str]:
        # A backslash at the end of a comment would join the next line to it in generated C++.
        return (f"{mark} {printable(line).replace('\\', '/')}" for line in self.origin)

    @property
    def vectors(self) -> list[str]:
        """Weights, means and SDs, each as `[a, b]`."""
        columns = zip(*((c.weight, c.mean, c.sd) for c in self.components), strict=True)
        return [f"[{', '.join(f'{x:.10g}' for x in column)}]" for column in columns]

    @property
    def single(self) -> str | None:
        """`mean, sd`, where one normal is the whole prior."""
        first, *rest = self.components
        return None if rest else f"{first.mean:.10g}, {first.sd:.10g}"

    @property
    def stan_density(self) -> str:
        return (
            f"normal({self.single})"
            if self.single
            else f"normal_mixture({', '.join(self.vectors)})"
        )

    @property
    def named_sds(self) -> dict[str, str]:
        return {
            "sigma" if name == "residual" else f"sd_{name}": f"{sd:.4g}"
            for name, sd in self.model.sds.items()
        }

    @property
    def intercept(self) -> str | None:
        normal = self.model.intercept
        return None if normal is None else f"{normal.mean:.4g}, {normal.sd:.4g}"


def check_coefficient(name: str, language: str | None) -> None:
    if not name.strip() or printable(name) != name or _OWN_NAMES.fullmatch(name):
        raise EvisynthError(
            f"--coefficient '{printable(name)}' cannot name the effect. Give the predictor's name "
            "as your model has it, such as condition."
        )
    if language == "stan" and not _STAN_NAME.fullmatch(name):
        raise EvisynthError(
            f"--coefficient '{name}' is not a Stan name. Use letters, digits and underscores."
        )


def _quoted(text: str) -> str:
    """A string literal that R and Python read alike."""
    return json.dumps(text, ensure_ascii=False)


def _brms(block: PriorBlock) -> Iterator[str]:
    name, sds = _quoted(block.coefficient), block.model.sds
    yield from block.comments("#")
    yield "library(brms)"
    if not block.single:
        yield f'stanvars <- stanvar(block = "functions", scode = "\n{_STAN_MIXTURE}")'
    yield f'effect_prior <- set_prior("{block.stan_density}", class = "b", coef = {name})'
    rest = (
        [f'set_prior("normal({block.intercept})", class = "Intercept")'] if block.intercept else []
    )
    if sds:
        rest += [
            f'set_prior("normal(0, {sds[group + part]:.4g})", class = "sd", '
            f'group = "{group}", coef = {coef})'
            for group in _GROUPS
            for part, coef in (("", '"Intercept"'), ("_slope", name))
        ]
        rest.append(f'set_prior("normal(0, {sds["residual"]:.4g})", class = "sigma")')
        yield "# `priors` is for a model with intercepts and slopes by subject and by item."
    yield f"priors <- c({',\n            '.join(['effect_prior', *rest])})"
    yield f"# brm(..., prior = priors{'' if block.single else ', stanvars = stanvars'})"


def _stan(block: PriorBlock) -> Iterator[str]:
    yield from block.comments("//")
    if not block.single:
        yield from ("functions {", *(f"  {line}" for line in _STAN_MIXTURE.splitlines()), "}")
    yield from ("parameters {", f"  real {block.coefficient};")
    if block.intercept:
        yield "  real intercept;"
    yield from (f"  real<lower=0> {name};" for name in block.named_sds)
    yield from ("}", "model {")
    yield f"  target += {block.stan_density.replace('(', f'_lpdf({block.coefficient} | ', 1)};"
    if block.intercept:
        yield f"  target += normal_lpdf(intercept | {block.intercept});"
    for name, sd in block.named_sds.items():
        yield f"  target += normal_lpdf({name} | 0, {sd}) + log(2);"
    yield from ("  // Add the likelihood here.", "}")


def _python_prior(block: PriorBlock) -> tuple[str, str]:
    """The PyMC distribution and its arguments."""
    if block.single:
        return "Normal", _normal_arguments(block.single)
    return "NormalMixture", "w={}, mu={}, sigma={}".format(*block.vectors)


def _normal_arguments(pair: str) -> str:
    return "mu={}, sigma={}".format(*pair.split(", "))


def _pymc(block: PriorBlock) -> Iterator[str]:
    family, arguments = _python_prior(block)
    yield from block.comments("#")
    yield from ("import pymc as pm", "", "with pm.Model() as model:")
    yield f"    effect = pm.{family}({_quoted(block.coefficient)}, {arguments})"
    if block.intercept:
        yield f'    intercept = pm.Normal("intercept", {_normal_arguments(block.intercept)})'
    yield from (
        f'    {name} = pm.HalfNormal("{name}", {sd})' for name, sd in block.named_sds.items()
    )
    yield "    # Add the likelihood here."


def _bambi(block: PriorBlock) -> Iterator[str]:
    family, arguments = _python_prior(block)
    yield from block.comments("#")
    yield from ("import bambi as bmb", "", "priors = {")
    yield f'    {_quoted(block.coefficient)}: bmb.Prior("{family}", {arguments}),'
    if block.intercept:
        yield f'    "Intercept": bmb.Prior("Normal", {_normal_arguments(block.intercept)}),'
    if sds := block.model.sds:
        for group in _GROUPS:
            for part, term in (("", "1"), ("_slope", block.coefficient)):
                spread = f'bmb.Prior("HalfNormal", sigma={sds[group + part]:.4g})'
                key = _quoted(f"{term}|{group}")
                yield f'    {key}: bmb.Prior("Normal", mu=0, sigma={spread}),'
        yield f'    "sigma": bmb.Prior("HalfNormal", sigma={sds["residual"]:.4g}),'
    yield from ("}", "# bmb.Model(formula, data, priors=priors)")


LANGUAGES: dict[str, Callable[[PriorBlock], Iterator[str]]] = {
    "brms": _brms,
    "stan": _stan,
    "pymc": _pymc,
    "bambi": _bambi,
}


def code_languages(coefficient: str) -> list[str]:
    """The languages in which a coefficient can have this name."""
    return [name for name in LANGUAGES if name != "stan" or _STAN_NAME.fullmatch(coefficient)]


def prior_code(block: PriorBlock, language: str) -> str:
    if language not in LANGUAGES:
        raise EvisynthError(
            f"There is no code for '{language}'. Choose from {', '.join(LANGUAGES)}."
        )
    check_coefficient(block.coefficient, language)
    return "\n".join(LANGUAGES[language](block)) + "\n"
