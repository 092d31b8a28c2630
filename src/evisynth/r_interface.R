# Run once, when R imports evisynth. It defines S3 methods and nothing else.
local(envir = new.env(parent = baseenv()), {
  # The scale of each of escalc()'s measures.
  scales <- c(
    SMD = "smd", SMDH = "smd", SMCR = "smd", SMCRH = "smd", SMCC = "smd-change",
    OR = "log-odds", PETO = "log-odds", RR = "log-ratio", ROM = "log-ratio",
    IRR = "log-rate-ratio", RD = "risk-difference", ZCOR = "fisher-z", PLO = "logit",
    IRLN = "log-rate"
  )

  refuse <- function(text) stop(errorCondition(text, class = "evisynth_refusal"))

  # Only doubles, text and factors keep their NAs on the way to pandas.
  as_column <- function(x) {
    if (is.factor(x)) return(x)
    replace(if (is.numeric(x)) as.double(x) else as.character(x), is.na(x), NA)
  }

  as_table <- function(x) {
    columns <- lapply(x, function(column) {
      if (NCOL(column) > 1) as_table(as.data.frame(column)) else as_column(column)
    })
    labels <- if (is.character(attr(x, "row.names"))) rownames(x)
    do.call(data.frame, c(columns, list(row.names = labels, check.names = FALSE)))
  }

  as_value <- function(x) {
    if (inherits(x, "python.builtin.object")) return(x)
    if (is.data.frame(x)) return(as_table(x))
    if (inherits(x, "formula")) return(paste(trimws(deparse(x, 500L)), collapse = " "))
    if (isS4(x) || is.list(x) && is.object(x)) {
      refuse(paste0("An object of class ", class(x)[1], " cannot be used. Give its data frame."))
    }
    if (is.list(x)) return(lapply(x, as_value))
    if (is.null(x) || !is.atomic(x)) return(x)
    values <- lapply(as.vector(x), function(one) if (!is.na(one)) one)
    if (!is.null(names(x))) { # each option knows whether names mean anything to it
      pandas <- reticulate::import("pandas", convert = FALSE)
      return(pandas$Series(unname(values), index = as.list(names(x)), dtype = "object"))
    }
    if (length(values) == 1) values[[1]] else if (length(values) > 1) values
  }

  as_command <- function(python) {
    command <- function(...) {
      arguments <- list(...)
      measure <- unlist(lapply(arguments, function(x) {
        if (is.data.frame(x)) attr(x[["yi"]], "measure")
      }))
      if (is.null(arguments[["scale"]]) && isTRUE(measure %in% names(scales))) {
        arguments[["scale"]] <- scales[[measure]]
      }
      tryCatch(
        do.call(python, lapply(arguments, as_value)),
        evisynth.core.errors.EvisynthError = function(refusal) refuse(reticulate::py_str(refusal))
      )
    }
    attributes(command) <- attributes(python) # for help and completion
    command
  }

  for (generic in c("$", "[[")) {
    registerS3method(generic, "evisynth.r_interface.Package", function(x, name) {
      found <- NextMethod()
      if (inherits(found, "python.builtin.function")) as_command(found) else found
    })
  }

  # reticulate 1.46 and older return a corrupt data frame where pyarrow holds its text.
  registerS3method("py_to_r", "pandas.arrays.ArrowStringArray", function(x) {
    text <- function(cell) if (is.character(cell)) cell else NA_character_
    vapply(reticulate::py_to_r(x$tolist()), text, "", USE.NAMES = FALSE)
  }, envir = asNamespace("reticulate"))

  result <- "evisynth.commands.common.result.Result"

  registerS3method("print", result, function(x, ...) {
    writeLines(sub("`.details()`", "summary()", reticulate::py_repr(x), fixed = TRUE))
    invisible(x)
  })

  registerS3method("summary", result, function(object, ...) {
    writeLines(object$details())
    invisible(object)
  })

  registerS3method("as.data.frame", result, function(x, ...) {
    table <- x$to_frame()
    attr(table, "pandas.index") <- NULL
    table[] <- lapply(table, function(column) {
      if (!is.list(column)) return(replace(column, is.nan(column), NA))
      if (all(lengths(column) <= 1)) unlist(replace(column, lengths(column) == 0, NA))
      else vapply(column, toString, "")
    })
    table
  })

  if (requireNamespace("knitr", quietly = TRUE)) {
    registerS3method("knit_print", result, function(x, ...) {
      if (!knitr::is_html_output(excludes = c("markdown", "gfm"))) return(print(x))
      knitr::asis_output(paste("````{=html}", x$`_repr_html_`(), "````\n", sep = "\n"))
    }, envir = asNamespace("knitr"))
  }
  NULL
})
