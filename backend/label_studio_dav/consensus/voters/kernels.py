"""Ridge regressions over views of the content, each predicting every task without its own target."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg

from label_studio_dav.consensus.core.array_ops import row_blocks, row_sums, softmax
from label_studio_dav.consensus.core.features import Block
from label_studio_dav.consensus.voters.training_set import TrainingSet

PENALTIES = np.array([0.1, 0.3, 1, 3, 10, 30], np.float32)
MOST_TASKS = 50_000
"""A kernel learns from a sample of this many: its few hundred landmarks could not use more."""
WORK = 5e9  # tasks times landmarks², which sets the time of a fit
LOCAL = 1.5
BROAD = 0.5
_CHUNK = 4096
_MOST_CELLS = 2_000_000  # tasks times classes in one turn
_TERM_FOLDS = 8
_TERM_STEPS = 12


class KernelRidge:
    """A Gaussian kernel over some blocks, through landmark tasks (Nyström's method), exact for small projects.

    One eigendecomposition gives leave-one-out predictions in closed form for any targets and penalty.
    """

    def __init__(self, training: TrainingSet, blocks: list[Block], sharpness: float, *, whiten: bool = False) -> None:
        self._rows = rows = training.sample(MOST_TASKS)
        self._weights = training.weights[rows].astype(np.float32)
        landmarks = training.sample(int(np.clip(np.sqrt(WORK / len(rows)), 400, 1200)))
        self._distances = [_Distance(block, rows, landmarks, whiten) for block in blocks]
        self._n_landmarks = len(landmarks)
        self._sharpness = np.float32(sharpness / len(blocks))

        kernel = self._kernel(rows)
        among = kernel[np.searchsorted(rows, landmarks)].astype(float) + 1e-3 * np.eye(len(landmarks))
        root, _ = linalg.lapack.dtrtri(linalg.cholesky(among, check_finite=False))
        self._centre = self._weights @ kernel / self._weights.sum()
        kernel -= self._centre
        kernel *= np.sqrt(self._weights)[:, None]
        features = linalg.blas.strmm(1, root, kernel.T, trans_a=True, overwrite_b=True).T  # kernel @ root
        spectrum, turn = linalg.eigh(features.T @ features, driver="evd", check_finite=False)
        self._to_basis = root.astype(np.float32) @ turn
        self._basis = features @ turn
        self._damping = 1 / (spectrum.clip(0)[:, None] + PENALTIES)
        of_mean = (self._weights / self._weights.sum())[:, None]  # without it, a small project's tasks echo themselves
        self._leverage = np.minimum(np.square(self._basis, out=features) @ self._damping + of_mean, 0.999)

    def __call__(self, targets: np.ndarray) -> np.ndarray:
        """Predictions of the targets, tasks by classes. Penalties are averaged by their leave-one-out error.

        Very many classes are taken in turns, and those of the first turn judge the penalties for all.
        """
        scale = np.sqrt(self._weights)
        predictions = np.empty(targets.shape, np.float32)
        means = np.empty(targets.shape[1], np.float32)
        coefficients = np.empty((len(self._to_basis), targets.shape[1]), np.float32)
        turns = 1 + len(self._rows) * targets.shape[1] // _MOST_CELLS
        for turn in range(turns):
            classes = slice(turn, None, turns)
            known = targets[self._rows, classes]
            means[classes] = self._weights @ known / self._weights.sum()
            known = (np.ascontiguousarray(known.T, np.float32) - means[classes, None]) * scale
            projected = known @ self._basis
            fits = self._left_out(known, projected)
            if not turn:
                errors = np.array([np.square(fit - known).sum(dtype=float) for fit in fits]) + 1e-12
                mix = softmax(-min(len(self._rows), 2000) / 8 * np.log(errors)[None])[0].astype(np.float32)
            predictions[self._rows, classes] = (np.tensordot(mix, fits, 1) / scale).T
            coefficients[:, classes] = self._to_basis @ (projected * (self._damping @ mix)).T
        for part in _chunks(np.delete(np.arange(len(targets)), self._rows)):
            predictions[part] = self._kernel(part) @ coefficients - self._centre @ coefficients
        predictions += means
        return predictions

    def _left_out(self, known: np.ndarray, projected: np.ndarray) -> np.ndarray:
        """Penalties by classes by tasks: the fit to the other tasks' targets, which are `known`, classes by tasks."""
        # One product serves every penalty, since reading the basis is most of the cost.
        damped = np.vstack([projected * damping for damping in self._damping.T])
        fits = (damped @ self._basis.T).reshape(len(PENALTIES), *known.shape)
        for fit, leverage in zip(fits, self._leverage.T.copy(), strict=True):
            fit -= leverage * known
            fit /= 1 - leverage
        return fits

    def _kernel(self, rows: np.ndarray) -> np.ndarray:
        kernel = np.empty((len(rows), self._n_landmarks), np.float32)
        for part in row_blocks(kernel.shape, cells=2**18):
            exponent = self._distances[0](rows[part])
            for distance in self._distances[1:]:
                exponent += distance(rows[part])
            exponent *= -self._sharpness
            # The floor keeps products clear of subnormal numbers, which are very slow.
            np.exp(np.clip(exponent, -20, 0, out=exponent), out=kernel[part])
        return kernel


class _Distance:
    """Squared distances to the landmarks within one block, scaled to average about 2."""

    def __init__(self, block: Block, rows: np.ndarray, landmarks: np.ndarray, whiten: bool) -> None:
        self._matrix = block.matrix
        self._centre = None
        self._turn = None
        sample = rows[:: max(1, len(rows) // 10_000)]
        if not sparse.issparse(block.matrix):
            self._centre = block.matrix[sample].mean(axis=0)
        if whiten:  # part of the way, so that a group of correlated columns does not drown the others
            points = self._points(sample)
            variances, axes = linalg.eigh(points.T @ points / len(points))
            self._turn = axes / np.sqrt(variances.clip(0) + variances.mean() / 2 + 1e-12)
        self._scale = np.float32(1 / max(_squares(self._points(sample)).mean(), 1e-9))
        points = self._points(landmarks)
        self._lengths = _squares(points) * self._scale
        self._landmarks = points.T * (-2 * self._scale)
        if sparse.issparse(points):
            self._landmarks = self._landmarks.tocsr()

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        points = self._points(rows)
        distances = points @ self._landmarks
        distances = distances.toarray() if sparse.issparse(distances) else distances
        distances += self._lengths
        distances += (_squares(points) * self._scale)[:, None]
        return distances

    def _points(self, rows: np.ndarray) -> np.ndarray | sparse.csr_array:
        points = self._matrix[rows] if self._centre is None else self._matrix[rows] - self._centre
        return points if self._turn is None else points @ self._turn


def term_ridge(training: TrainingSet, blocks: list[Block], targets: np.ndarray, penalty: float = 4) -> np.ndarray:
    """Linear ridge over sparse terms, which landmarks summarise badly; by conjugate gradients, in folds."""
    matrix = sparse.hstack([block.matrix for block in blocks], format="csr") / np.float32(np.sqrt(len(blocks)))
    rows = training.sample(2 * MOST_TASKS)
    fold = training.keys % _TERM_FOLDS
    predictions = np.zeros(targets.shape, np.float32)
    for held_out in range(_TERM_FOLDS):
        train = rows[fold[rows] != held_out]
        test = np.flatnonzero(fold == held_out)
        scale = np.sqrt(training.weights[train], dtype=np.float32)[:, None]
        coefficients = _ridge_coefficients(matrix[train], scale, targets[train].astype(np.float32), penalty)
        predictions[test] = matrix[test] @ coefficients
    return predictions


def _ridge_coefficients(terms: sparse.csr_array, scale: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """The dual problem, for all columns of `targets` as one system, so that each step reads the terms once."""

    def product(flat: np.ndarray) -> np.ndarray:
        dual = flat.reshape(targets.shape)
        return (scale * (terms @ (terms.T @ (scale * dual))) + penalty * dual).ravel()

    system = LinearOperator((targets.size, targets.size), product, dtype=np.float32)
    dual, _ = cg(system, (targets * scale).ravel(), rtol=1e-6, maxiter=_TERM_STEPS)
    return terms.T @ (scale * dual.reshape(targets.shape))


def ridges(training: TrainingSet) -> dict[str, KernelRidge | partial[np.ndarray]]:
    """A regression for each view that this content offers, by a name for people."""
    blocks = list(training.features.blocks)
    tables, embeddings, terms = ([b for b in blocks if b.geometry == g] for g in ("table", "embedding", "terms"))
    views: dict[str, KernelRidge | partial[np.ndarray]] = {}
    if len(blocks) == 1 and not terms:
        views["similar tasks"] = KernelRidge(training, blocks, LOCAL)
    elif len(blocks) > 1:
        views["all content"] = KernelRidge(training, blocks, BROAD)
    if tables:
        views["columns"] = KernelRidge(training, tables, BROAD, whiten=max(b.matrix.shape[1] for b in tables) <= 1000)
    if embeddings:
        views["embeddings"] = KernelRidge(training, embeddings, BROAD)
    if terms:
        views["words"] = partial(term_ridge, training, terms)
    return views


def _squares(points: np.ndarray | sparse.csr_array) -> np.ndarray:
    return row_sums(points * points)


def _chunks(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK))
