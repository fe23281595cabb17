from typing import Any
def is_dask(data: Any) -> bool:
    return False
