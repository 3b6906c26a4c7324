"""Reading a JSON file of ours, which may be damaged."""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import Any

from uttt_env.errors import InputError
from uttt_env.files import check_file, check_format

_DAMAGE = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


@contextlib.contextmanager
def stored_json(
    path: str | os.PathLike[str], name: str, newest: int, max_bytes: int
) -> Iterator[dict[str, Any]]:
    """The fields of a file in the format `name`. An error in using them counts as damage."""
    file = check_file(path, max_bytes)
    try:
        fields = json.loads(file.read_bytes())
        check_format(file, fields, name, newest)
        yield fields
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{file} is damaged ({type(error).__name__}: {error}).") from None
