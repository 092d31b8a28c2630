# Power and Type M error by brute force: simulate every row, refit with lmerTest.
# Rscript power_lmertest.R > power_lmertest.json
suppressMessages({library(lmerTest); library(jsonlite)})
set.seed(20270102)

sds <- function(...) {
  modifyList(list(subject = 0.3, subject_slope = 0.06, item = 0.1, item_slope = 0.08,
                  residual = 0.35, subject_correlation = 0, item_correlation = 0), list(...))
}
cases <- list(
  eight_items = list(subjects = 60, items = 8, effect = 0.1, sd = sds(), runs = 2000),
  maximal = list(subjects = 24, items = 16, effect = 0.12, correlated = TRUE, runs = 1000,
                 sd = sds(subject_slope = 0.2, subject_correlation = 0.6, item_correlation = -0.3)),
  missing = list(subjects = 25, items = 15, effect = 0.1, missing = 0.25, sd = sds(), runs = 1000),
  between = list(subjects = 30, items = 8, effect = 0.2, between = "subjects", sd = sds(), runs = 1000)
)

pairs <- function(n, intercept, slope, r) {
  z <- rnorm(n)
  cbind(intercept * z, slope * (r * z + sqrt(1 - r^2) * rnorm(n)))
}

experiment <- function(case) {
  d <- expand.grid(subject = seq_len(case$subjects), item = seq_len(case$items))
  between <- !is.null(case$between)
  d$x <- (if (between) d$subject else d$subject + d$item) %% 2 - 0.5
  u <- with(case$sd, pairs(case$subjects, subject, subject_slope, subject_correlation))
  w <- with(case$sd, pairs(case$items, item, item_slope, item_correlation))
  d$y <- 6 + u[d$subject, 1] + w[d$item, 1] + rnorm(nrow(d), 0, case$sd$residual) +
    d$x * (case$effect + u[d$subject, 2] + w[d$item, 2])
  if (!is.null(case$missing)) d <- d[runif(nrow(d)) > case$missing, ]
  formula <- if (between) y ~ x + (1 | subject) + (1 + x || item)
    else if (isTRUE(case$correlated)) y ~ x + (1 + x | subject) + (1 + x | item)
    else y ~ x + (1 + x || subject) + (1 + x || item)
  fit <- suppressWarnings(suppressMessages(
    lmer(formula, d, control = lmerControl(calc.derivs = FALSE))))
  row <- coef(summary(fit))["x", ]
  c(estimate = row[[1]], width = 2 * row[[2]] * qt(0.975, row[[3]]), p = row[[5]])
}

average <- function(x) list(value = mean(x), error = sd(x) / sqrt(length(x)))
results <- lapply(cases, function(case) {
  runs <- replicate(case$runs, experiment(case))
  hit <- runs["p", ] < 0.05
  list(options = case[names(case) != "runs"], runs = case$runs, power = average(hit),
       type_m = average(abs(runs["estimate", hit]) / case$effect), width = average(runs["width", ]))
})
versions <- sapply(c("lme4", "lmerTest"), function(name) format(packageVersion(name)))
cat(toJSON(list(versions = as.list(versions), cases = results),
           auto_unbox = TRUE, digits = 6, pretty = TRUE), "\n")
