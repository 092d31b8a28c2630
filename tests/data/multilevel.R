# Writes multilevel.json: Rscript multilevel.R, in this folder.
suppressMessages({library(metafor); library(clubSandwich); library(jsonlite)})

table <- read.csv("reference/three_level.csv")
# Within each paper, neighbouring rows share a sample.
table$sample <- paste(table$paper, ave(table$se, table$paper, FUN = function(x) (seq_along(x) + 1) %/% 2))
V <- outer(table$se, table$se) * 0.6 * outer(table$sample, table$sample, "==")
diag(V) <- table$se^2
fit <- rma.mv(estimate, V, mods = ~dose, random = ~ 1 | paper / study, data = table,
              control = list(optimizer = "optim", optmethod = "BFGS", reltol = 1e-15))
limits <- confint(fit, control = list(tol = 1e-9))
robust <- coef_test(fit, vcov = "CR2", cluster = table$paper)

k12 <- read.csv("reference/k12.csv")
without <- lapply(c("REML", "DL"), function(method) {
  whole <- rma(estimate, sei = se, data = k12, method = method, control = list(threshold = 1e-12))
  list(mean = leave1out(whole)$estimate, tau2 = leave1out(whole)$tau2, z = rstudent(whole)$z)
})

write_json(list(
  versions = lapply(c(metafor = "metafor", clubSandwich = "clubSandwich"), function(p) format(packageVersion(p))),
  sample = table$sample, rho = 0.6, coef = coef(fit), se = fit$se, sigma2 = fit$sigma2,
  tau_cluster_ci = limits[[1]]$random[2, 2:3], tau_ci = limits[[2]]$random[2, 2:3],
  cr2_se = robust$SE, cr2_df = robust$df_Satt, cr2_p = robust$p_Satt,
  leave_one_out = setNames(without, c("reml", "dl"))
), "multilevel.json", digits = 12, auto_unbox = TRUE, pretty = TRUE)
