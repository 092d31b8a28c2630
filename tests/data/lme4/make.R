# Writes the synthetic trials and lme4's fits of them. Run it in this folder: Rscript make.R
suppressMessages({library(lmerTest); library(jsonlite)})
set.seed(4)

effects <- function(levels, sds, rho) {
  correlations <- diag(1 - rho, length(sds)) + rho
  matrix(rnorm(levels * length(sds)), levels) %*% chol(correlations) %*% diag(sds, length(sds))
}
simulated <- function(d, x, slopes, subject, item) {
  u <- effects(max(d$subject), subject, 0.3)[d$subject, ]
  w <- effects(max(d$item), item, -0.2)[d$item, ]
  round(exp(x %*% slopes + rowSums(x * (u + w)) + rnorm(nrow(d), 0, 0.3)))[, 1]
}

# Two conditions, a covariate and a between-subjects factor. Some subjects lose most trials.
u <- expand.grid(subject = 1:26, item = 1:18)
u <- u[runif(nrow(u)) < runif(26, 0.2, 1)[u$subject], ]
u$condition <- ifelse((u$subject + u$item) %% 2 == 0, "hard", "mild")
u$group <- ifelse(u$subject <= 11, "learner", "native")
u$length <- sample(3:11, nrow(u), TRUE)
u$x <- ifelse(u$condition == "hard", 0.5, -0.5)
u$rt <- simulated(u, cbind(1, u$x, u$length - 7), c(6, 0.1, 0.02), c(0.3, 0.2, 1e-6), c(0.15, 0.15, 1e-6))
write.csv(u[names(u) != "x"], "unbalanced.csv", row.names = FALSE, quote = FALSE)
u$g <- ifelse(u$group == "learner", 0.5, -0.5)

# A 2 x 2 Latin square.
f <- expand.grid(subject = 1:24, item = 1:24)
cell <- (f$subject + f$item) %% 4
f$attractor <- ifelse(cell %% 2 == 0, "plural", "singular")
f$verb <- ifelse(cell < 2, "bad", "good")
f$a <- 0.5 - cell %% 2
f$b <- 0.5 - cell %/% 2
f$rt <- simulated(f, cbind(1, f$a, f$b, f$a * f$b), c(6, -0.05, 0.15, -0.1), c(0.3, 0.2, 0.2, 0.35), c(0.15, 0.15, 0.15, 0.3))
write.csv(f[!names(f) %in% c("a", "b")], "two_by_two.csv", row.names = FALSE, quote = FALSE)
f$cell <- factor(paste(f$attractor, f$verb))
contrasts(f$cell) <- contr.sum(4)
f$v <- factor(f$verb)
contrasts(f$v) <- contr.sum(2) / 2

# The best of several tight runs. `ours` is the same model with the files' own columns.
pinned <- function(file, data, formula, ours, reml = TRUE) {
  controls <- list(
    lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10, maxfun = 1e5)),
    lmerControl("nloptwrap", optCtrl = list(xtol_abs = 1e-10, ftol_abs = 1e-12, xtol_rel = 0))
  )
  fits <- lapply(controls, function(control) suppressWarnings(suppressMessages(
    do.call(lmer, list(as.formula(formula), data, REML = reml, control = control))
  )))
  criteria <- sapply(fits, function(fit) -2 * logLik(fit))
  fit <- fits[[which.min(criteria)]]
  table <- unname(coef(summary(fit)))
  list(
    file = file, formula = ours, method = if (reml) "reml" else "ml", criterion = min(criteria),
    singular = isSingular(fit), estimates = I(table[, 1]), ses = I(table[, 2]), dfs = I(table[, 3]),
    ps = I(table[, 5]), residual_sd = sigma(fit), first_residuals = unname(residuals(fit)[1:5]),
    sds = I(unname(sort(unlist(lapply(VarCorr(fit), attr, "stddev")))))
  )
}
unbalanced <- function(formula, ...) {
  ours <- gsub("\\bg\\b", "group", gsub("\\bx\\b", "condition", formula))
  pinned("unbalanced.csv", u, formula, ours, ...)
}
two_by_two <- function(formula, ...) {
  ours <- gsub("\\b[bv]\\b", "verb", gsub("\\ba\\b", "attractor", formula))
  pinned("two_by_two.csv", f, formula, ours, ...)
}
models <- list(
  maximal = unbalanced("log(rt) ~ x + (1 + x | subject) + (1 + x | item)"),
  maximal_ml = unbalanced("log(rt) ~ x + (1 + x | subject) + (1 + x | item)", reml = FALSE),
  uncorrelated = unbalanced("log(rt) ~ x + (1 + x || subject) + (1 + x || item)"),
  raw_ms = unbalanced("rt ~ x + (x || subject) + (1 | item)"),
  reciprocal = unbalanced("-1000 / rt ~ x + scale(length) + (1 | item) + (x | subject)"),
  covariate = unbalanced("log(rt) ~ x * length + I(length^2) + (x | subject) + (0 + length | subject) + (1 | item)"),
  between = unbalanced("log(rt) ~ x * g + (x | subject) + (x * g || item)"),
  one_grouping = unbalanced("log(rt) ~ x + (x | subject)"),
  combined_grouping = unbalanced("log(rt) ~ x + (1 | subject / condition)"),
  factorial = two_by_two("log(rt) ~ a * b + (a * b | subject) + (a * b | item)"),
  factorial_uncorrelated = two_by_two("log(rt) ~ a * b + (a * b || subject) + (a * b || item)"),
  factorial_ml = two_by_two("log(rt) ~ (a + b)^2 + (a + b | subject) + (a:b || item)", reml = FALSE),
  nested = two_by_two("log(rt) ~ v / a + (v / a | subject) + (1 | item)"),
  cell_means = two_by_two("log(rt) ~ 0 + v + (0 + v | subject) + (1 | item)"),
  four_levels = two_by_two("log(rt) ~ cell + (cell | subject) + (1 | item)")
)

# The interaction and a main effect in the by-subject and by-item ANOVAs.
ratios <- function(group) {
  means <- aggregate(list(y = log(f$rt)), list(unit = factor(f[[group]]), a = factor(f$a), b = factor(f$b)), mean)
  tables <- summary(aov(y ~ a * b + Error(unit / (a * b)), means))
  list(attractor = tables[["Error: unit:a"]][[1]]$F[1], interaction = tables[["Error: unit:a:b"]][[1]]$F[1])
}
software <- sapply(c("base", "lme4", "lmerTest"), function(name) format(packageVersion(name)))
write_json(
  list(software = as.list(software), models = models, f1 = ratios("subject"), f2 = ratios("item")),
  "fits.json", digits = 10, auto_unbox = TRUE, pretty = TRUE
)
