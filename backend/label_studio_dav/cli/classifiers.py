"""scikit-learn classifiers by name, for `--voter`."""

import ast
import difflib
from typing import Any

from label_studio_dav.consensus.voters.registry import VOTERS
from label_studio_dav.errors import InputError


def named_classifier(text: str) -> Any:
    """One of our own voters' names as it is, or a classifier from text such as `SVC(C=3)`, which is never run."""
    if text == "auto" or text in VOTERS:
        return text
    from sklearn.utils import all_estimators

    classifiers = {name.lower(): classifier for name, classifier in all_estimators("classifier")}
    path, bracket, arguments = text.partition("(")
    name = path.strip().rpartition(".")[2].lower()
    if name not in classifiers:
        close = [classifiers[match].__name__ for match in difflib.get_close_matches(name, classifiers, 3, 0.4)]
        raise InputError(
            f"--voter must be auto, {', '.join(VOTERS)} or the name of a scikit-learn classifier, "
            f"such as {' or '.join(close) or 'SVC'}; not {path!r}."
        )
    try:
        call = ast.parse(f"voter({arguments if bracket else ')'}", mode="eval").body
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name) or call.args:
            raise ValueError
        settings = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    except SyntaxError, ValueError, TypeError, RecursionError, MemoryError:
        raise InputError(
            "Give --voter's settings as names and plain values, as in 'SVC(C=3, kernel=\"rbf\")'."
        ) from None
    try:
        return classifiers[name](**settings)
    except TypeError as error:
        raise InputError(f"--voter: {error}.") from None
