"""Which grid a CSV's rows and columns are counted on."""

from collections.abc import Sequence

from scenecov.errors import InputError, require_positive
from scenecov.layout import DEFAULT_GRID

MAX_GRID_SIDE = 256
Size = tuple[int, int]  # rows, cols


def checked_grid(grid: Sequence[int], what: str) -> Size:
    if isinstance(grid, str) or not isinstance(grid, Sequence) or len(grid) != 2:
        raise InputError(f"{what} must be [rows,cols], got {grid!r}.")
    rows, cols = grid
    require_positive(**{f"{what}: rows": rows, f"{what}: cols": cols})
    if max(rows, cols) > MAX_GRID_SIDE:
        raise InputError(f"{what}: {rows}×{cols} is past the limit of {MAX_GRID_SIDE} rows or columns.")
    return rows, cols


def unstated_grid(reach: Size, header_cols: int | None, run_grid: Size, file: object) -> Size:
    """The grid of a file that does not state it: the default or the run's, whichever alone suits its labels.

    ``reach`` is the smallest grid that holds them. A wide header gives ``header_cols``. The result may not hold the
    labels, if no grid does.
    """
    candidates = list(dict.fromkeys([run_grid, DEFAULT_GRID]))
    if header_cols is not None:
        candidates = [grid for grid in candidates if grid[1] == header_cols]
        reach = reach[0], header_cols
        if not candidates:
            return _square_grid(reach, file)
    fitting = [grid for grid in candidates if reach[0] <= grid[0] and reach[1] <= grid[1]]
    if not fitting:
        return candidates[0]
    if len(fitting) == 1:
        return fitting[0]
    if reach in fitting:
        return reach
    shown = " or ".join(f"data.grid=[{rows},{cols}]" for rows, cols in fitting)
    raise InputError(
        f"{file} does not state its grid, and its labels fit both the default grid and the run's. "
        f"Say which it was made on, with {shown}."
    )


def _square_grid(reach: Size, file: object) -> Size:
    rows, cols = reach
    if rows != cols:
        raise InputError(
            f"{file} has {cols} columns, but does not state how many rows its grid has; its labels reach row "
            f"{rows - 1}. Say so, as in data.grid=[{rows},{cols}]."
        )
    return checked_grid(reach, str(file))
