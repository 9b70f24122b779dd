"""The one exception for failures that the user can mend."""

from os import PathLike


class InputError(ValueError):
    """A bad file or setting. The command line prints its message and no traceback."""

    @classmethod
    def at(cls, path: str | PathLike[str], line: int, problem: str) -> InputError:
        return cls(f"{path}, line {line}: {problem}")


def require(condition: object, problem: str) -> None:
    if not condition:
        raise InputError(problem)
