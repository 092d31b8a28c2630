"""Clark's (1973) minF′, which joins the by-subject and the by-item F."""


def min_f_prime(f1: float, f2: float) -> float:
    return f1 * f2 / (f1 + f2) if f1 + f2 else 0.0


def min_f_df(f1: float, df1: float, f2: float, df2: float) -> float:
    """Its denominator df, from those of F1 and F2."""
    if not f1 + f2:
        return min(df1, df2)
    share = f1 / (f1 + f2)
    return 1 / (share**2 / df2 + (1 - share) ** 2 / df1)
