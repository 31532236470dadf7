"""When `alpha0` applies: it is the weight in method `dav`, and a number for it turns `auto` into `dav`."""

from label_studio_dav.errors import InputError


def takes_alpha0(method: str) -> bool:
    """Whether a number for `alpha0` may go with the method."""
    return method in ("auto", "dav")


def selected_method(method: str, alpha0: float | str) -> str:
    """The method that runs. Raises `InputError` if `alpha0` cannot apply."""
    if alpha0 == "auto":
        return method
    if not takes_alpha0(method):
        raise InputError(f"alpha0={alpha0} cannot apply to method {method!r}: it is the weight in `dav`.")
    return "dav"
