"""Recipes for elementwise ops, casts, reductions and products."""

from collections.abc import Iterator

from tests.differential.tensorflow_draw import Draw, Recipe
from tests.differential.tensorflow_export import Output, ValueOnly, np, tf

ops = tf.raw_ops

# Each op's domain, away from its poles.
SMOOTH = {
    **dict.fromkeys("Asinh Atan Cos Cosh Erf Erfc Exp Expm1 Neg Sigmoid Sin Sinh Square Tanh"
                    .split(), (-3.0, 3.0)),
    **dict.fromkeys("Acos Asin Atanh Erfinv Log1p Tan".split(), (-0.9, 0.9)),
    **dict.fromkeys("Inv Log Reciprocal Rsqrt Sqrt".split(), (0.1, 5.0)),
    "Acosh": (1.1, 5.0),
    "Ndtri": (0.05, 0.95),
    **dict.fromkeys(["Digamma", "Lgamma"], (0.1, 5.0)),
}
NARROW_INTEGERS = ("int8", "uint8", "int16", "uint16", "uint32")


def smooth(d: Draw) -> Iterator[Output]:
    shape, dtype = d.shape(), d.float_dtype()
    for name in d.some(list(SMOOTH), 8):
        yield getattr(ops, name)(x=d.tensor(shape, dtype, *SMOOTH[name]))


def kinks(d: Draw) -> Iterator[Output]:
    x = d.input([0, 6, *d.values([6], "float32", -7, 7, ties=True)], d.float_dtype())
    for name in d.some("Relu Relu6 Elu Selu Softplus Softsign".split(), 4):
        yield getattr(ops, name)(features=x)
    for name in d.some("Abs Sign Floor Ceil Round Rint ZerosLike OnesLike".split(), 4):
        yield getattr(ops, name)(x=x)
    yield ops.LeakyRelu(features=x, alpha=d.number(-1, 2))


def special_values(d: Draw) -> Iterator[Output]:
    x = d.input(d.rng.permutation([np.nan, np.inf, -np.inf, 0, 1.5, -2]), d.float_dtype())
    y = d.input(d.rng.permutation([0, 0, 0, 1, 2, np.inf]), x.dtype.name)
    for name in "IsNan IsInf IsFinite Sign".split():
        yield ValueOnly(getattr(ops, name)(x=x))
    yield ValueOnly(ops.MulNoNan(x=x, y=y))
    yield ValueOnly(ops.DivNoNan(x=x, y=y))
    for name in "Xlogy Xlog1py Xdivy".split():
        yield ValueOnly(getattr(ops, name)(x=y, y=x))


def arithmetic(d: Draw) -> Iterator[Output]:
    shape, dtype = d.shape(), d.number_dtype()
    x, y = d.tensor(shape, dtype, ties=True), d.operand(d.broadcastable(shape), dtype, ties=True)
    for name in d.some("Add AddV2 Sub Mul Maximum Minimum SquaredDifference".split(), 4):
        yield getattr(ops, name)(x=x, y=y)
    yield ops.AddN(inputs=[x, d.operand(shape, dtype), d.tensor(shape, dtype)])
    yield ValueOnly(ops.ClipByValue(t=x, clip_value_min=d.operand([], dtype, -2, 0),
                                    clip_value_max=d.operand([], dtype, 0, 2)))
    yield tf.clip_by_value(x, -1, 1)


def powers(d: Draw) -> Iterator[Output]:
    shape, dtype = d.shape(), d.float_dtype()
    x, y = d.tensor(shape, dtype), d.tensor(d.broadcastable(shape), dtype, 0.25, 3)
    yield ops.Pow(x=y, y=x)
    yield ops.Atan2(y=x, x=y)
    for name in d.some("RealDiv Div DivNoNan MulNoNan Xlogy Xlog1py Xdivy".split(), 4):
        yield getattr(ops, name)(x=x + 0.001, y=y)
    dtype = d.index_dtype()
    yield ops.Pow(x=d.tensor(shape, dtype, -9, 9), y=d.operand(shape, dtype, 0, 15))


def division(d: Draw) -> Iterator[Output]:
    shape, dtype = d.shape(least=2), d.number_dtype()
    x = d.tensor(shape, dtype, -20, 20)
    y = d.input(d.values(shape, dtype, 1, 5) * d.rng.choice([-1, 1], shape), dtype)
    for name in "Div FloorDiv FloorMod".split():
        yield getattr(ops, name)(x=x, y=y)
    for name in "Mod TruncateDiv TruncateMod".split():
        yield ValueOnly(getattr(ops, name)(x=x, y=y))


def integer_overflow(d: Draw) -> Iterator[Output]:
    dtype = d.pick("int32", "int64", "int64", *NARROW_INTEGERS)
    limits, shape = np.iinfo(dtype), d.shape(2, least=2)
    x, y = (d.input(d.rng.integers(limits.min, limits.max, shape, dtype) | odd) for odd in (0, 1))
    for name in d.some("AddV2 Sub Mul Maximum Less FloorMod TruncateDiv".split(), 4):
        yield getattr(ops, name)(x=x, y=y)
    yield tf.reduce_sum(x, 0)
    yield ops.Mean(input=x, axis=1)


def bits(d: Draw) -> Iterator[Output]:
    dtype = d.pick("int32", "int32", "int64", *NARROW_INTEGERS)
    limits, shape = np.iinfo(dtype), d.shape(least=2)
    x, y = (d.input(d.rng.integers(limits.min, limits.max, shape, dtype)) for _ in range(2))
    for name in "BitwiseAnd BitwiseOr BitwiseXor".split():
        yield getattr(ops, name)(x=x, y=y)
    yield ops.Invert(x=x)
    distance = d.tensor(shape, dtype, -1, limits.bits + 1)
    yield ops.LeftShift(x=x, y=distance)
    yield ops.RightShift(x=x, y=distance)


def casts(d: Draw) -> Iterator[Output]:
    whole = d.tensor([6], d.index_dtype(), -70000, 70000)
    for dtype in d.some(["bool", "int64", "float32", "float16", "bfloat16", *NARROW_INTEGERS], 3):
        yield tf.cast(tf.cast(whole, dtype), d.pick(dtype, "float32"))
    x = d.tensor([6], d.float_dtype(), 0, 120)
    for dtype in d.some(["bool", "int32", "int64", "uint8", "float16", "bfloat16", "float64"], 3):
        yield ValueOnly(tf.cast(tf.cast(x, dtype), d.pick(dtype, "float32")))
    yield tf.cast(x, "float64" if x.dtype == tf.float32 else "float32") * 3
    yield tf.cast(whole, "int64") * 1000003 % d.integer(50, 100)


def half_precision(d: Draw) -> Iterator[Output]:
    shape, dtype = d.shape(), d.pick("float16", "bfloat16")
    x, y = (tf.cast(d.tensor(shape, "float32", 0.5, 30), dtype) for _ in range(2))
    for name in d.some("AddV2 Sub Mul RealDiv Maximum".split(), 3):
        yield ValueOnly(tf.cast(getattr(ops, name)(x=x, y=y), "float32"))
    yield tf.sqrt(x) * y


def logic(d: Draw) -> Iterator[Output]:
    shape, dtype = d.shape(2), d.number_dtype()
    x, y = d.tensor(shape, dtype, ties=True), d.operand(d.broadcastable(shape), dtype, ties=True)
    for name in d.some("Equal NotEqual Less LessEqual Greater GreaterEqual".split(), 4):
        yield getattr(ops, name)(x=x, y=y)
    flags = d.tensor(shape, "bool")
    yield ops.LogicalAnd(x=ops.LogicalNot(x=flags), y=x < y)
    yield ops.LogicalOr(x=flags, y=d.tensor(d.broadcastable(shape), "bool"))
    yield ops.SelectV2(condition=flags, t=x, e=y)
    yield ops.Select(condition=d.tensor(shape[:d.integer(0, 2)], "bool"), x=x, y=x * x)
    yield ops.ApproximateEqual(x=d.tensor(shape, ties=True), y=d.tensor(shape, ties=True),
                               tolerance=d.pick(0.5, 1.0))


def reductions(d: Draw) -> Iterator[Output]:
    shape, dtype = d.shape(3), d.number_dtype()
    x, flags = d.tensor(shape, dtype, ties=True), d.tensor(shape, "bool")
    for name in d.some("Sum Mean Prod Max Min All Any".split(), 5):
        axes = [d.pick(axis, axis - 3) for axis in d.some(range(3), d.integer(0, 3))]
        yield getattr(ops, name)(input=flags if name in ("All", "Any") else x, keep_dims=d.flag(),
                                 axis=tf.constant(axes, d.index_dtype()))
    for name in "ArgMax ArgMin".split():
        yield getattr(ops, name)(input=x, dimension=d.axis(shape), output_type=d.index_dtype())


def norms(d: Draw) -> Iterator[Output]:
    shape = d.shape(2, least=2)
    x = d.tensor(shape, d.float_dtype())
    yield ops.L2Loss(t=x)
    yield ops.EuclideanNorm(input=x, axis=[d.axis(shape)], keep_dims=d.flag())
    yield ops.Softmax(logits=x)
    yield ops.LogSoftmax(logits=x)
    yield d.pick(tf.reduce_logsumexp, tf.math.l2_normalize, tf.math.reduce_std)(x, d.axis(shape))


def losses(d: Draw) -> Iterator[Output]:
    shape = d.shape(2, least=2)
    logits, labels = d.tensor(shape, ties=True), d.indices(shape[:1], shape[1])
    soft = d.rng.dirichlet(np.ones(shape[1]), shape[0]).astype("float32")
    for loss, slope in (ops.SparseSoftmaxCrossEntropyWithLogits(features=logits, labels=labels),
                        ops.SoftmaxCrossEntropyWithLogits(features=logits, labels=soft)):
        yield loss
        yield ValueOnly(slope)
    yield ops.InTopKV2(predictions=logits, targets=labels,
                       k=tf.constant(d.integer(1, 2), labels.dtype))


def scans(d: Draw) -> Iterator[Output]:
    shape, dtype = d.shape(least=2), d.number_dtype()
    x = d.tensor(shape, dtype, 1, 2)
    for name in "Cumsum Cumprod".split():
        yield getattr(ops, name)(x=x, axis=d.axis(shape), exclusive=d.flag(), reverse=d.flag())
    yield from ops.TopKV2(input=d.tensor(shape, dtype, ties=True), k=d.integer(1, shape[-1]))
    ordered = d.either(np.sort(d.values([2, 5], dtype, ties=True)))
    for name in "LowerBound UpperBound".split():
        yield getattr(ops, name)(sorted_inputs=ordered, values=d.tensor([2, 3], dtype, ties=True),
                                 out_type=d.index_dtype())
    yield ops.Bucketize(input=d.tensor(shape, dtype, ties=True), boundaries=[-1, 0.1, 0.5, 1])


def products(d: Draw) -> Iterator[Output]:
    dtype, (m, k, n, batch) = d.number_dtype(), d.shape(4)
    flip_a, flip_b = d.flag(), d.flag()
    a, b = [k, m] if flip_a else [m, k], [n, k] if flip_b else [k, n]
    yield ops.MatMul(a=d.tensor(a, dtype), b=d.operand(b, dtype), transpose_a=flip_a,
                     transpose_b=flip_b)
    x, y = d.tensor([batch, *a], dtype), d.operand([batch, *b], dtype)
    yield ops.BatchMatMul(x=x, y=y, adj_x=flip_a, adj_y=flip_b)
    yield ops.BatchMatMulV2(x=x, y=y[0], adj_x=flip_a, adj_y=flip_b)
    yield ops.BatchMatMulV3(x=x[:1], y=y, Tout=dtype, adj_x=flip_a, adj_y=flip_b)


def einsums(d: Draw) -> Iterator[Output]:
    sizes = dict(zip("bijk.", d.shape(5, least=2, greatest=3)))
    equations = ["bij,bjk->bik", "...ij,jk->...ik", "ij,kj->ki", "bi,bj->bij", "ii->i", "bij->jb",
                 "...i,...i->...", "bij,ij->b", "iij,jk->ik"]
    for equation in d.some(equations, 2):
        terms = equation.replace("...", ".").split("->")[0].split(",")
        yield ops.Einsum(inputs=[d.tensor([sizes[axis] for axis in term]) for term in terms],
                         equation=equation)
    yield tf.tensordot(d.tensor([2, 3, 2]), d.weight([2, 3]), [[1], [1]])


def factorisations(d: Draw) -> Iterator[Output]:
    """The matrices are not symmetric, which shows what each op reads."""
    side, batch, dtype = d.pick(1, 2, 3, 5, 10), d.shape()[1:], d.float_dtype()
    x = d.input(d.values([*batch, side, side], dtype, -0.2, 0.2) + np.diag(np.arange(side) + 1.5),
                dtype)
    shuffled, rhs = x[..., ::-1, :], d.operand([*batch, side, d.integer(1, 3)], dtype)
    yield ops.Cholesky(input=x)
    yield ops.MatrixInverse(input=shuffled, adjoint=d.flag())
    yield ops.MatrixSolve(matrix=shuffled, rhs=rhs, adjoint=d.flag())
    yield ops.MatrixTriangularSolve(matrix=x, rhs=rhs, lower=d.flag(), adjoint=d.flag())
    sign, log = ops.LogMatrixDeterminant(input=shuffled)
    yield log * tf.stop_gradient(sign)
    yield ops.MatrixDeterminant(input=shuffled / 4)
    values, vectors = ops.SelfAdjointEigV2(input=x)
    yield values
    yield vectors * vectors[..., :1, :]  # whatever their signs
    yield ops.SelfAdjointEigV2(input=x, compute_v=False)[0]


def complex_numbers(d: Draw) -> Iterator[Output]:
    shape = d.shape(2, least=2, greatest=5)
    z = ops.Complex(real=d.tensor(shape, least=0.25), imag=d.tensor(shape))
    yield ops.ComplexAbs(x=z)
    yield ops.Angle(input=z)
    yield ops.ConjugateTranspose(x=z, perm=[1, 0])
    for name in d.some("FFT IFFT FFT2D IFFT2D".split(), 2):
        spectrum = getattr(ops, name)(input=z) * ops.Conj(input=z)
        yield ops.Real(input=spectrum) + ops.Imag(input=spectrum)


def real_spectra(d: Draw) -> Iterator[Output]:
    shape, length = d.shape(2, least=3, greatest=7), d.integer(2, 9)
    x = d.tensor(shape)
    yield ValueOnly(tf.signal.rfft(x, [length]))
    yield tf.math.real(tf.signal.rfft(x))
    yield ValueOnly(tf.signal.irfft(tf.complex(x, x * x), [length]))
    yield ValueOnly(tf.abs(tf.signal.stft(d.tensor([12]), 4, 2)))


def quantisation(d: Draw) -> Iterator[Output]:
    x = d.tensor([4, 3], least=-4, greatest=4, ties=d.flag())
    options = {"num_bits": d.pick(2, 4, 8, 8), "narrow_range": d.flag()}
    low, high = d.pick((-3.0, 3.0), (0.0, 6.0), (-1.0, 2.5), (0.5, 3.0), (-3.0, -0.5))
    yield ops.FakeQuantWithMinMaxArgs(inputs=x, min=low, max=high, **options)
    yield ops.FakeQuantWithMinMaxVars(inputs=x, min=d.either(low, "float32"),
                                      max=d.either(high, "float32"), **options)
    yield ops.FakeQuantWithMinMaxVarsPerChannel(inputs=x, min=d.operand([3], "float32", -3, 0),
                                                max=d.operand([3], "float32", 1, 3), **options)


RECIPES: list[Recipe] = [
    smooth, kinks, special_values, arithmetic, powers, division, integer_overflow, bits, casts,
    half_precision, logic, reductions, norms, losses, scans, products, einsums, complex_numbers,
    real_spectra, quantisation, factorisations]
