"""The headers of trial data that are recognised with no --column, the most telling first."""

_SUBJECTS = ("subject", "subj", "participant", "subjectid", "subjid", "participantid")
USUAL = {
    "subject": (*_SUBJECTS, "subjects", "sub", "pp", "recordingsessionlabel", "datafile", "id"),
    "item": ("item", "itemid", "items", "itemno", "itemnumber", "stimulus", "stim"),
    "condition": ("condition", "cond", "type"),
    "rt": ("rt", "rawrt", "readingtime", "reactiontime", "responsetime", "rtms", "latency"),
    "response": ("response", "score", "correct", "accuracy", "acc", "rating", "choice", "value"),
    "position": ("position", "wordposition", "wordpos", "wordnumber", "wordno", "wordid", "pos"),
    "region": ("region", "roi", "aoi", "iaid", "ialabel", "interestarea", "segment", "zone"),
    "measure": ("measure", "dv", "variable", "fixationtype"),
    "experiment": ("experiment", "expt", "exp", "study", "file"),
    "correct": ("correct", "iscorrect", "qcorrect", "accuracy", "acc", "corr", "questionacc"),
}

# How a column says that an answer was right or wrong.
SCORES = dict.fromkeys(("1", "1.0", "true", "yes", "correct"), "1") | dict.fromkeys(
    ("0", "0.0", "false", "no", "incorrect", "wrong"), "0"
)
