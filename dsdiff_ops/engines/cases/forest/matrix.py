"""Multiply the proximities out, for a user who asks for them. Nothing else needs the whole matrix."""

from scipy import sparse

from dsdiff_ops.engines.cases.forest.rows import Rows, blocks
from dsdiff_ops.engines.cases.forest.spaces import Space
from dsdiff_ops.errors import InputError

_MOST_ENTRIES = 250_000_000  # 3 GB, and as much again while the blocks are joined
_PROBED_ROWS = 40


def proximity_matrix(space: Space, rows: Rows, nearest: int | None) -> sparse.csr_matrix:
    if nearest is None:
        entries = len(rows) * space.proximity(rows[:: -(-len(rows) // _PROBED_ROWS)]).getnnz(axis=1).mean()
        if entries > _MOST_ENTRIES:
            raise InputError(
                f"These proximities would take about {entries * 12 / 1e9:,.0f} GB, as each row is near "
                f"{entries / len(rows):,.0f} others. Pass nearest=100 to keep each row's largest, or pass fewer rows."
            )
    parts = (space.proximity(rows[part]) for part in blocks(len(rows), len(space.train)))
    matrix = sparse.vstack([part if nearest is None else _largest(part, nearest) for part in parts], format="csr")
    matrix.sort_indices()
    return matrix


def _largest(matrix: sparse.csr_matrix, count: int) -> sparse.csr_matrix:
    for start, end in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True):
        if end - start > count:
            matrix.data[start + (-matrix.data[start:end]).argpartition(count)[count:]] = 0
    matrix.eliminate_zeros()
    return matrix.copy()  # a copy lets go of the memory behind the dropped entries
