# Run by evidence/test_prior.py, in a folder that holds the exported code.
trials <- expand.grid(subject = 1:4, item = 1:4)
trials$x <- (trials$subject + trials$item) %% 2 - 0.5
trials$rt <- 300 + seq_len(16)
model <- rt ~ x + (1 + x | subject) + (1 + x | item)

stanvars <- NULL
for (file in c("single.R", "prior.R")) {
  source(file)
  code <- brms::stancode(model, trials, brms::lognormal(), prior = priors, stanvars = stanvars)
  stopifnot(rstan::stanc(model_code = code)$status, grepl("lpdf(b[1] |", code, fixed = TRUE))
}
stopifnot(rstan::stanc("whole.stan")$status)

fit <- rstan::sampling(rstan::stan_model("case.stan"), chains = 0)
densities <- sapply(c(-0.05, 0, 0.1), function(x) rstan::log_prob(fit, x))
writeLines(sprintf("[%s]", paste(densities, collapse = ",")), "densities.json")
