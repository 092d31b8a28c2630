"""The colours that figures share."""

# Okabe and Ito's palette, safe for colour-blind readers.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
VERMILION = "#d55e00"
SKY = "#56b4e9"
PURPLE = "#cc79a7"
INK = "#1f2933"
GREY = "#7b8794"
SERIES = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK)
