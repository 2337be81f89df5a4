from typing import Any

from fastsvm._typing import Array

def number_objects(values: Array) -> tuple[Array, list[Any]]: ...
