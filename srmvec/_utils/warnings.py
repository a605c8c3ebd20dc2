"""Warn at the user's line, however deep in the package the cause was found."""

import inspect
import warnings


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Attribute a warning to the nearest caller outside the package."""
    frame, level = inspect.currentframe(), 1
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] == "srmvec":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


class ConvergenceWarning(UserWarning):
    """An optimisation stopped at its limit of iterations, short of its tolerance."""
