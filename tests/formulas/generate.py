"""Random expressions that NumPy accepts, built from patterns.

In a pattern, A, B and C stand for expressions, and the other capitals for the draws in DRAWS.
Python writes the tree out with the fewest brackets, so a reader must get the precedence right.

A jump, as in floor or a comparison, would magnify a difference in the last digit. So the patterns
with jumps take only operands that float32 holds exactly.
"""

import ast
import random
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]

# These jump, and keep exact numbers exact.
JUMPS = """A // B; A % B; A < B; A <= B; A > B; A >= B; A == B; A != B; A & B; A | B; A ^ B; ~A
    (A > B) & (A < C); (A > B) | (C == A); (A < B) ^ (B < C); (A > 0) + (B > 0); (A > 0) * B
    floor(A); ceil(A); round(A); rint(A); trunc(A); sign(A); mod(A, B); fmod(A, B); remainder(A, B)
    floor_divide(A, B); where(A, B, C); where(A > B, B, C); select([A > 0, B > 0], [A, B], K)
    logical_and(A, B); logical_or(A, B); logical_xor(A, B); logical_not(A); heaviside(A, B)
    bitwise_and(A, B); bitwise_or(A, B); bitwise_xor(A, B); invert(A); isnan(A); isinf(A)
    isfinite(A); equal(A, B); not_equal(A, B); greater(A, B); less_equal(A, B); all(A, X); A.any()
    any(A, axis=Y, keepdims=F); count_nonzero(A, axis=X); argmax(A); argmin(A, X); A.argmax(axis=X)
    argmax(A, axis=X, keepdims=F); A.argmin(); argsort(ravel(A)[:9], X); unique(A); A[A > B]
    A[m]; A[s > 0, J]; A[:, v > B]; A[j < B, J]; nonzero(A)[I]; where(A > 0)[0]; argwhere(A)
    A.astype(int32); A.astype('bool'); int64(A); searchsorted(sort(v), ravel(A)); bincount(abs(i))
    bincount(abs(i), v, N); take_along_axis(A, argsort(A), -1); min(A, X) == B; 1 / A"""

# These too keep them exact, but do not jump.
EXACT = """A + B; A - B; A * B; -A; +A; A @ B; A @ A.T; A ** 2; A * K; K - A; add(A, B)
    subtract(A, B); multiply(A, B); negative(A); abs(A); absolute(A); square(A); maximum(A, B)
    minimum(A, B); fmax(A, B); fmin(A, B); clip(A, B, C); clip(A, None, K); A.clip(K, None)
    A + [K, K, K]; array([[K, K], [K, K]]); array([A, B]); A * A.shape[I]; A.size + B; A.ndim - B
    len(A) * B; array(A.shape); A.astype(float32); sum(A); sum(A, X); A.sum(axis=Y, keepdims=F)
    prod(A, X); max(A); max(A, Y); amin(A, axis=X, keepdims=F); A.max(X); cumsum(A); cumsum(A, X)
    cumprod(A, axis=X); diff(A); diff(A, N, I); sort(A); sort(A, X); dot(A, B); A.dot(B)
    matmul(A, B); inner(A, B); outer(A, B); tensordot(t, B, N); einsum('ij,j->i', A, B)
    einsum('...i,...i', A, B); trace(A); trace(A, I); A[S]; A[S, S]; A[S, S, S]; A[S, S, S, S]
    A[S, S]; A[J, S]; A[S, J]; A[J, S, J]; A[J, J]; A[S, J, J]; A[I, S, J]; A[J, ..., J]
    A[:A.shape[0] // 2]; A[..., A.shape[-1] - 1]; A[:, :B.ndim]; A[:n]; A[n]; A.T; A.transpose()
    transpose(A, P); A.transpose(1, 0); swapaxes(A, I, I); moveaxis(A, I, I); ravel(A); A.flatten()
    moveaxis(A, (0, 1), (I, I)); reshape(A, -1); reshape(A, (N, -1)); A.reshape(-1, N)
    A.reshape(A.shape[::-1]); A.reshape(A.shape[:-1] + (1, -1)); squeeze(A); squeeze(A, I)
    expand_dims(A, Y); broadcast_to(A, (N,) + A.shape); concatenate([A, B]); stack([A, B], I)
    concatenate((A, B, A), axis=X); concatenate(A); stack(A, axis=I); hstack([A, B]); vstack([A, B])
    split(A, N, I)[I]; split(A, [I, I], axis=I)[I]; tile(A, N); tile(A, (N, N)); repeat(A, N, X)
    roll(A, I); roll(A, I, Y); flip(A); flip(A, Y); take(A, J); take(A, J, X); pad(A, N)
    pad(A, (N, N), 'edge'); pad(A, [(N, N), (N, N)], constant_values=1)
    diag(A); diag(A, I); tril(A)
    diagonal(A, I, I, I); triu(A, I); tril(A, I); eye(N); eye(N, N, I); identity(N); zeros((N, 3))
    ones(N); full((2, 3), K); zeros_like(A); ones_like(A); full_like(A, K); arange(N); copy(A)
    arange(I, I); arange(I, 5, 2); arange(3, I, -1); arange(0, 2, 0.25); arange(A.shape[0])
    pad(A, 1, 'wrap'); pad(t, (1, 0), 'reflect'); pad(t, (1, 2), 'symmetric')"""

ROUNDED = """A / B; A ** B; abs(A) ** B; 2 ** -A; -A ** 2; A ** -1.0; A ** 3; A * pi; A + 1e-3
    divide(A, B); power(A, B); sqrt(A); exp(A); expm1(A); exp2(A); log(A); log1p(A); log2(A)
    log10(A); sin(A); cos(A); tan(A); arcsin(A); arccos(A); arctan(A); arctan2(A, abs(B) + 1)
    sinh(A); cosh(A); tanh(A); arcsinh(A); arccosh(A); arctanh(A); hypot(A, B); logaddexp(A, B)
    degrees(A); radians(A); np.e ** A; round(v, 1) + A; mean(A); mean(A, Y); A.mean(X, keepdims=F)
    var(A); var(A, X, ddof=1); std(A, axis=Y, keepdims=F); A.std(); linalg.norm(A)
    linalg.norm(A, axis=X); linalg.norm(A, 1, I); linalg.norm(A, inf, I); linalg.norm(A, 3, I)
    linspace(K, K, N); linspace(0, sum(A), 4, endpoint=F); abs(fft.fft(x)); fft.ifft(t).imag"""

# Only the cpu has these.
FACTORISED = """linalg.solve(q, v) * A; linalg.inv(q + A); linalg.det(q + A); linalg.slogdet(q)[I]
    linalg.cholesky(q + A); linalg.eigvalsh(q + A); linalg.eigh(q)[0]; linalg.solve(q, q * A)"""


def subscript(r: random.Random) -> str:
    start, stop = (r.choice(["", "", str(r.randint(-5, 5))]) for _ in range(2))
    return r.choice([":", "None", "...", str(r.randint(-3, 2)), f"{start}:{stop}",
                     f"{start}:{stop}:{r.choice([-3, -2, -1, -1, 1, 2, 9])}"])


DRAWS: dict[str, Callable[[random.Random], str]] = {
    "F": lambda r: r.choice(["True", "False"]),
    "I": lambda r: str(r.randint(-3, 2)),
    "J": lambda r: r.choice(["j", "j[:, None]", "-j", "[1, -1]", "[[0], [-2]]", "j - 1", "n"]),
    "K": lambda r: r.choice(["0", "1", "2", "3", "(-1)", "(-2)", "0.5", "2.0", "(-1.25)"]),
    "N": lambda r: str(r.randint(0, 3)),
    "P": lambda r: str(tuple(r.sample(range(3), 3))),
    "S": subscript,
    "X": lambda r: r.choice(["None", "0", "1", "-1", "-2"]),
    "Y": lambda r: r.choice(["0", "1", "-1", "(0, 1)", "(-1, 0)", "(0, 2)"]),
}


def draw_inputs(seed: int) -> dict[str, Array]:
    r = np.random.default_rng(seed)
    shapes = {"s": (), "v": (3,), "c": (2, 1), "x": (2, 3), "w": (3, 3), "t": (2, 2, 3)}
    inputs = {name: np.array(r.integers(-12, 13, shape) / 4, np.float32)
              for name, shape in shapes.items()}
    return inputs | {
        "q": inputs["w"] + 12 * np.eye(3, dtype=np.float32),
        "odd": r.permutation(np.array([np.nan, np.inf, -np.inf, 0, 1, -2], np.float32))
                .reshape(2, 3),
        "i": r.integers(-5, 6, 3, np.int32), "k": r.integers(-9, 10, (2, 3), np.int64),
        "j": r.integers(0, 2, 2, np.int32), "n": np.array(1, np.int32), "m": r.random((2, 3)) < 0.5}


def widened(inputs: dict[str, Array]) -> dict[str, Array]:
    return {name: x.astype(np.float64) if x.dtype == np.float32 else x
            for name, x in inputs.items()}


def evaluate(text: str, inputs: dict[str, Array]) -> Any:
    # Not every version of NumPy has the last six among its variables.
    names = {**vars(np), "np": np, "abs": np.abs, "max": np.max, "min": np.min, "round": np.round,
             "fft": np.fft, "linalg": np.linalg}
    names["argsort"] = partial(np.argsort, kind="stable")  # else ties may come in any order
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("error")
        return eval(text, names | inputs)


@dataclass(frozen=True)
class Expression:
    text: str
    exact: bool


def patterns(text: str) -> list[str]:
    return [pattern.strip() for pattern in re.split("[;\n]", text)]


class Generator:
    def __init__(self, seed: int, factorise: bool) -> None:
        self.random = random.Random(seed)
        self.inputs = draw_inputs(seed)
        self.jumps = patterns(JUMPS)
        self.rounded = patterns(ROUNDED) + (patterns(FACTORISED) if factorise else [])
        self.patterns = self.jumps + patterns(EXACT) + self.rounded
        self.operators = [p for p in self.patterns if re.fullmatch(r"[^\w(]*A[^\w(\[.]*B?", p)]

    def checked(self, text: str, exact: bool) -> Expression | None:
        """Leave out what NumPy refuses, and what float32 or int32 cannot do justice to."""
        try:
            single = np.asarray(evaluate(text, self.inputs))
            double = np.asarray(evaluate(text, widened(self.inputs)))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, Warning,
                SyntaxError, np.linalg.LinAlgError):
            return None
        if (single.dtype.name not in ("bool", "int32", "int64", "float32", "float64")
                or single.shape != double.shape or single.size > 200 or single.ndim > 5):
            return None
        finite = np.isfinite(double)
        if np.abs(double[finite].astype(float)).max(initial=0) > 1e4:
            return None
        if exact and np.array_equal(single.astype(np.float32), double, equal_nan=True):
            return Expression(text, True)
        close = finite.all() and np.allclose(single, double, rtol=2e-6, atol=1e-6)
        return Expression(text, False) if close else None

    def operand(self, depth: int, exact: bool) -> Expression:
        r = self.random
        while depth and r.random() < 0.6:
            pattern = r.choice(self.operators if r.random() < 0.5 else self.patterns)
            found = self.fill(pattern, depth - 1)
            if found and (found.exact or not exact):
                return found
        return Expression(DRAWS["K"](r) if r.random() < 0.15 else r.choice(list(self.inputs)), True)

    def fill(self, pattern: str, depth: int) -> Expression | None:
        # Written integers become floats in a function such as flip(2), and so have no bits.
        depth = 0 if re.search("^A [&|^] B|~|bitwise|invert", pattern) else depth
        operands = {letter: self.operand(depth, pattern in self.jumps)
                    for letter in "ABC" if re.search(rf"\b{letter}\b", pattern)}
        # NumPy lets some functions name an axis of a single number, which a formula refuses.
        if (re.search(r"\b[XYI]\b", pattern) and "A" in operands
                and not np.ndim(evaluate(operands["A"].text, self.inputs))):
            return None
        # NumPy's BLAS skips a factor of 0, so there 0 * inf is 0 and not NaN.
        if re.search("dot|inner", pattern) and not all(
                np.isfinite(evaluate(o.text, self.inputs)).all() for o in operands.values()):
            return None
        text = re.sub(r"(?<![\w.])[A-Z]\b", lambda m: f"({operands[m[0]].text})"
                      if m[0] in operands else DRAWS[m[0]](self.random), pattern)
        exact = pattern not in self.rounded and all(o.exact for o in operands.values())
        return self.checked(ast.unparse(ast.parse(text)), exact)

    def expressions(self) -> Iterator[Expression]:
        """Go through the patterns in turn, so that each is at the top of some."""
        for pattern in self.random.sample(self.patterns, len(self.patterns)):
            tries = (self.fill(pattern, self.random.randint(0, 3)) for _ in range(50))
            if found := next(filter(None, tries), None):
                yield found
