"""Smith–Waterman alignment of E/G/M/B letters (Eq. 16–19), against many genes at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from gridgene.compiling import kernel, subroutine
from gridgene.errors import InputError
from gridgene.genes import LETTERS, NO_LETTER
from gridgene.warning.settings import MAX_IMPORTANCE, Settings

GAP = "-"
ALPHABET = LETTERS + NO_LETTER
LANES = 128  # Genes aligned in step. A block of this many short genes stays in the processor's first cache.

# One array holds all three, so the compiler sees no overlap.
_DIAGONAL = 0
_LEFT = LANES
_BEST = 2 * LANES
_STRIDE = 4  # Letters of a gene taken in one go, while a lane's running values stay in registers.
_PADDING = len(ALPHABET)
_CODES = bytes(ALPHABET.find(chr(byte).upper()) % 256 if byte < 128 else 255 for byte in range(256))


@dataclass(frozen=True)
class Alignment:
    """`live` and `gene` have one length, with `GAP` where a letter has no partner. Starts count from 0."""

    score: int
    share: float  # of the gene's score against itself
    live: str
    gene: str
    live_start: int
    gene_start: int


def to_codes(letters: str) -> np.ndarray:
    """The index of each letter in `ALPHABET`."""
    codes = letters.encode("ascii", "backslashreplace").translate(_CODES)
    if 255 in codes:
        raise InputError(f"{letters[codes.index(255)]!r} is not one of E, G, M and B", field="letters")
    return np.frombuffer(codes, np.uint8)


def substitution_matrix(importances: Sequence[int]) -> np.ndarray:
    """Eq. 16 over `ALPHABET`. `NO_LETTER` is the worst mismatch of all, even with itself."""
    if len(importances) != len(LETTERS) or not all(_is_whole(one, 1, MAX_IMPORTANCE) for one in importances):
        raise InputError(f"must be four whole numbers from 1 to {MAX_IMPORTANCE}", field="importances")
    sigma = np.array(importances, np.int64)
    matrix = np.diag(sigma**2) - np.abs(sigma[:, None] - sigma)
    return np.pad(matrix, (0, 1), constant_values=min(matrix.min(), -1))


def _is_whole(number: object, least: int, most: int) -> bool:
    return isinstance(number, Integral) and least <= int(number) <= most


def _check_gap(gap: int) -> None:
    if not _is_whole(gap, 0, MAX_IMPORTANCE**2):
        raise InputError(f"must be a whole number from 0 to {MAX_IMPORTANCE**2:,}", field="gap")


class Aligner:
    """Local alignment against a fixed list of genes, with a linear gap penalty.

    Genes are sorted by length into blocks of `LANES`, and a block's matrices are filled together.
    """

    def __init__(
        self, genes: Sequence[str], gap: int = Settings.gap, importances: Sequence[int] = Settings.importances
    ) -> None:
        _check_gap(gap)
        matrix = substitution_matrix(importances)
        codes = to_codes("".join(genes))
        lengths = np.array([len(gene) for gene in genes], np.int64)
        owners = np.repeat(np.arange(len(genes)), lengths)
        self.self_scores = np.bincount(owners, matrix.diagonal().clip(0)[codes], len(genes)).astype(np.int64)

        self._order = np.argsort(-lengths, kind="stable")
        self._bounds = np.concatenate(
            [[0], np.cumsum(-(-lengths[self._order[::LANES]] // _STRIDE) * _STRIDE)]
        )
        blocks, lanes = np.divmod(np.argsort(self._order), LANES)
        first_rows = self._bounds[blocks] - (np.cumsum(lengths) - lengths)
        layout = np.full((self._bounds[-1], LANES), _PADDING, np.uint8)
        layout[first_rows[owners] + np.arange(len(codes)), lanes[owners]] = codes

        # No cell exceeds its gene's score against itself, so that decides how wide a lane must be.
        highest = self.self_scores.max(initial=0)
        width = next(kind for kind in (np.int16, np.int32, np.int64) if highest <= np.iinfo(kind).max)
        # Padding costs a gap, so it never beats the gap from the gene's last letter.
        padded = np.pad(matrix, ((0, 0), (0, 1)), constant_values=-gap)
        # A step against many genes waits on memory, so the scores are kept as narrow as they can be.
        self._profile = padded.astype(np.min_scalar_type(-1 - abs(padded).max())).take(layout.ravel(), axis=1)
        self._gap = width(gap)

    def scores(self, sequence: str) -> np.ndarray:
        """(genes,) the best local score against each gene (Eq. 19)."""
        best = np.empty(len(self._order), np.int64)
        _best_scores(self._profile, self._bounds, self._order, self._gap, to_codes(sequence), best)
        return best

    def start(self) -> np.ndarray:
        """The state of a live sequence with no letters yet: the last row of every gene's matrix."""
        return np.zeros(self._profile.shape[1], self._gap.dtype)

    def advance(self, state: np.ndarray, letters: str) -> np.ndarray:
        """(letters, genes) the best score of an alignment that ends at each new letter. Updates `state`."""
        if state.shape != self._profile.shape[1:] or state.dtype != self._gap.dtype:
            raise ValueError("this state was made with other genes")
        scores = np.empty((len(letters), len(self._order)), state.dtype)
        _ending_scores(self._profile, self._bounds, self._order, self._gap, to_codes(letters), state, scores)
        return scores


@subroutine
def _next_row(matches: np.ndarray, row: np.ndarray, gap: np.integer, lanes: np.ndarray) -> None:
    """Eq. 18: replace a block's `row` by the next, and raise each lane's best to its highest cells."""
    narrow = row.dtype.type  # Without the casts, sums widen to 64 bits and a vector holds a quarter as many.
    lanes[:_BEST] = 0
    for first in range(0, len(row), _STRIDE * LANES):
        for lane in range(LANES):
            diagonal = lanes[_DIAGONAL + lane]
            left = lanes[_LEFT + lane]
            best = lanes[_BEST + lane]
            for position in range(_STRIDE):
                cell = np.uint64(first + position * LANES + lane)
                above = row[cell]
                paired = max(narrow(diagonal + matches[cell]), narrow(0))
                left = row[cell] = max(paired, narrow(max(above, left) - gap))
                diagonal = above
                best = max(best, left)
            lanes[_DIAGONAL + lane], lanes[_LEFT + lane], lanes[_BEST + lane] = diagonal, left, best


@kernel
def _best_scores(
    profile: np.ndarray,
    bounds: np.ndarray,
    order: np.ndarray,
    gap: np.integer,
    codes: np.ndarray,
    scores: np.ndarray,
) -> None:
    for block in range(len(bounds) - 1):
        start = bounds[block] * LANES
        end = bounds[block + 1] * LANES
        row = np.zeros(end - start, type(gap))
        lanes = np.zeros(3 * LANES, type(gap))
        for code in codes:
            _next_row(profile[code, start:end], row, gap, lanes)
        for lane, gene in enumerate(order[block * LANES : (block + 1) * LANES]):
            scores[gene] = lanes[_BEST + lane]


@kernel
def _ending_scores(
    profile: np.ndarray,
    bounds: np.ndarray,
    order: np.ndarray,
    gap: np.integer,
    codes: np.ndarray,
    state: np.ndarray,
    scores: np.ndarray,
) -> None:
    lanes = np.empty(3 * LANES, state.dtype)
    for block in range(len(bounds) - 1):
        start = bounds[block] * LANES
        end = bounds[block + 1] * LANES
        for instant, code in enumerate(codes):
            lanes[_BEST:] = 0
            _next_row(profile[code, start:end], state[start:end], gap, lanes)
            for lane, gene in enumerate(order[block * LANES : (block + 1) * LANES]):
                scores[instant, gene] = lanes[_BEST + lane]


def align(
    live: str,
    gene: str,
    *,
    gap: int = Settings.gap,
    importances: Sequence[int] = Settings.importances,
    at_end: bool = False,
) -> Alignment:
    """The best local alignment, traced back; with `at_end`, the best that ends at the last live letter."""
    _check_gap(gap)
    matrix = substitution_matrix(importances)
    gene_codes = to_codes(gene)
    matches = matrix[np.ix_(to_codes(live), gene_codes)]
    table = _fill(matches, gap)
    row = len(live) if at_end else int(table.max(axis=1).argmax())
    column = int(table[row].argmax())
    score = int(table[row, column])
    live_part = ""
    gene_part = ""
    while table[row, column] > 0:
        paired = table[row, column] == table[row - 1, column - 1] + matches[row - 1, column - 1]
        takes_live = paired or table[row, column] == table[row - 1, column] - gap
        takes_gene = paired or not takes_live
        row = row - int(takes_live)
        column = column - int(takes_gene)
        live_part = (live[row] if takes_live else GAP) + live_part
        gene_part = (gene[column] if takes_gene else GAP) + gene_part
    self_score = int(matrix.diagonal().clip(0)[gene_codes].sum())
    return Alignment(score, score / max(self_score, 1), live_part, gene_part, row, column)


def _fill(matches: np.ndarray, gap: int) -> np.ndarray:
    """The whole matrix of Eq. 17–18, in NumPy so that a page that shows one alignment compiles nothing."""
    table = np.zeros((matches.shape[0] + 1, matches.shape[1] + 1), np.int64)
    gaps = gap * np.arange(matches.shape[1])
    for row, scores in enumerate(matches):
        from_above = np.maximum(table[row, :-1] + scores, table[row, 1:] - gap).clip(0)
        table[row + 1, 1:] = np.maximum.accumulate(from_above + gaps) - gaps
    return table
