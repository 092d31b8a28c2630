# Writes one small table in each of R's own formats. Run it in this folder, in a UTF-8 locale.
studies <- data.frame(
  study = c("Étude A", "Study B", "Study C"), estimate = c(-48.5, -12, 1230.25), se = c(14, 9.5, 200),
  subjects = c(40L, NA, 24L), language = factor(c("Français", "English", NA)))
other <- data.frame(x = 1:2)
saveRDS(studies, "table.rds")
save(studies, file = "table.rda")
save(studies, other, file = "two_tables.rda")
write.table(studies, "table.txt")
write.csv2(studies, "table_csv2.csv")
saveRDS(seq(-40, -1), "samples.rds")
