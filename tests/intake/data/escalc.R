# Writes escalc.json: metafor's effect sizes for seeded figures. Run it in this folder.
library(metafor)
set.seed(3)
k <- 6
draw <- function(low, high, digits = 0) round(runif(k, low, high), digits)
d <- data.frame(m1i = draw(480, 560, 1), m2i = draw(480, 560, 1), sd1i = draw(60, 140, 1),
                sd2i = draw(60, 140, 1), n1i = draw(5, 90), n2i = draw(5, 90), ni = draw(5, 60),
                ri = draw(-0.3, 0.95, 2), ti = draw(-4, 4, 2), di = draw(-1, 1, 2),
                ai = c(0, 5, 3, 1, 2, 4), ci = c(2, 1, 0, 4, 3, 5))
two <- c("m1i", "m2i", "sd1i", "sd2i", "n1i", "n2i")
one <- c("m1i", "m2i", "sd1i", "sd2i", "ni", "ri")
counts <- c("ai", "n1i", "ci", "n2i")
cases <- list(
  list("MD", "ms", two), list("MC", "ms", one), list("SMD", "smd", two), list("SMCRP", "smd", one),
  list("SMCC", "smd-change", one), list("ROM", "log-ratio", two), list("ROMC", "log-ratio", one),
  list("OR", "log-odds", counts), list("RR", "log-ratio", counts),
  list("ZCOR", "fisher-z", c("ri", "ni")), list("SMD", "smd", c("ti", "n1i", "n2i")),
  list("SMCC", "smd-change", c("ti", "ni")), list("SMD", "smd", c("di", "n1i", "n2i")))
results <- lapply(cases, function(case) {
  es <- do.call(escalc, c(list(measure = case[[1]]), d[case[[3]]]))
  list(measure = case[[1]], scale = case[[2]], columns = as.list(d[case[[3]]]),
       yi = as.numeric(es$yi), vi = es$vi)
})
output <- list(metafor = as.character(packageVersion("metafor")), cases = results)
writeLines(jsonlite::toJSON(output, digits = NA, auto_unbox = TRUE, pretty = TRUE), "escalc.json")
