"""Recipes for ops that make, move and index tensors."""

from collections.abc import Iterator

from tests.differential.tensorflow_draw import Draw, Recipe
from tests.differential.tensorflow_export import Output, ValueOnly, np, tf

ops = tf.raw_ops


def shapes(d: Draw) -> Iterator[Output]:
    shape = d.shape()
    x, y = d.tensor(shape, d.any_dtype()), d.tensor(d.broadcastable(shape))
    yield ops.Shape(input=x, out_type=d.index_dtype())
    yield from ops.ShapeN(input=[x, x[:1]], out_type=d.index_dtype())
    yield ops.Size(input=x, out_type=d.index_dtype())
    yield ops.Rank(input=x)
    common = ops.BroadcastArgs(s0=tf.shape(x), s1=tf.shape(y))
    yield ops.BroadcastTo(input=y, shape=common)
    yield ops.Fill(dims=tf.shape(x, d.index_dtype()), value=d.tensor([], d.number_dtype()))


def identities(d: Draw) -> Iterator[Output]:
    shape = d.shape()
    x = d.tensor(shape)
    yield from ops.IdentityN(input=[x, d.tensor([2], d.any_dtype())])
    yield ops.EnsureShape(input=x, shape=[None, *shape[1:]]) * 2
    yield ValueOnly(ops.Snapshot(input=x))
    yield ValueOnly(ops.StopGradient(input=x) + ops.PreventGradient(input=x))
    yield (ops.CheckNumerics(tensor=x, message="x")
           + ops.PlaceholderWithDefault(input=x, shape=shape))


def ranges(d: Draw) -> Iterator[Output]:
    step, count = d.pick(0.1, 0.3, 0.7, -0.1, -0.2, 0.25), d.integer(0, 12)
    start, dtype = d.pick(0, 0, 1, -0.3), d.float_dtype()
    yield ValueOnly(tf.range(*(d.input(round(value, 2), dtype)
                               for value in (start, start + count * step, step))))
    dtype, direction = d.index_dtype(), d.pick(1, -1)
    yield tf.range(d.either(-3 * direction, dtype), d.input(count * direction, dtype),
                   d.either(d.integer(1, 3) * direction, dtype))
    yield ValueOnly(ops.LinSpace(start=d.tensor([]), stop=d.operand([]), num=d.integer(1, 6)))
    yield tf.linspace(d.tensor([]), d.tensor([]), d.integer(2, 5))


def one_hot(d: Draw) -> Iterator[Output]:
    shape, dtype = d.shape(2), d.number_dtype()
    yield ValueOnly(ops.OneHot(
        indices=d.tensor(shape, d.pick("int32", "int64", "uint8"), -1, 4), depth=d.integer(1, 4),
        on_value=d.operand([], dtype), off_value=d.operand([], dtype), axis=d.integer(-1, 2)))
    yield tf.sequence_mask(d.tensor(shape, d.index_dtype(), 0, 4), d.pick(None, 3))
    yield ops.InvertPermutation(x=d.input(d.rng.permutation(5), d.index_dtype()))


def random_numbers(d: Draw) -> Iterator[Output]:
    """Only what holds for every draw can be compared."""
    shape = tf.shape(d.tensor(d.shape()))
    yield ValueOnly(tf.floor(tf.random.uniform(shape, dtype=d.float_dtype(), seed=1)))
    yield tf.abs(tf.random.normal(shape, dtype=d.float_dtype())) < 10
    yield tf.random.categorical(d.input(np.eye(3) * 200, "float32"), 2, d.index_dtype())


def reshaping(d: Draw) -> Iterator[Output]:
    shape = [d.integer(1, 3), 1, d.integer(2, 3), 1]
    x = d.tensor(shape, d.any_dtype())
    yield ops.Reshape(tensor=x, shape=d.either([shape[2], -1], d.index_dtype()))
    yield ops.Squeeze(input=x, axis=d.pick([], [1], [-1, 1]))
    yield ops.ExpandDims(input=x, axis=d.integer(-5, 4))
    yield ops.Transpose(x=x, perm=d.either(d.rng.permutation(4), d.index_dtype()))
    yield ops.Tile(input=x, multiples=d.shape(4, greatest=2))
    yield ops.ReverseV2(tensor=x, axis=d.some([0, -2, 3], d.integer(0, 2)))


def slices(d: Draw) -> Iterator[Output]:
    shape = d.shape(3, least=3, greatest=5)
    x = d.tensor(shape, d.any_dtype())
    yield ops.Slice(input=x, begin=d.either(d.shape(3, 0, 1), "int32"),
                    size=[d.pick(-1, 0, 1, 2) for _ in shape])
    for _ in range(3):
        index: list[object] = [
            d.integer(-3, 2) if d.flag(0.3) else slice(d.pick(None, d.integer(-6, 6)),
                                                       d.pick(None, d.integer(-6, 6)),
                                                       d.pick(None, 2, -1, -2))
            for _ in range(d.integer(1, 3))]
        for extra in d.some([None, Ellipsis], d.integer(0, 2)):
            index.insert(d.integer(0, len(index)), extra)
        yield x[tuple(index)]


def joins(d: Draw) -> Iterator[Output]:
    shape, dtype = d.shape(least=2, greatest=3), d.any_dtype()
    x, y, axis = d.tensor(shape, dtype), d.operand(shape, dtype), d.axis(shape)
    joined = ops.ConcatV2(values=[x, y, x], axis=axis)
    yield ops.Concat(concat_dim=axis % len(shape), values=[y, x])
    yield ops.Pack(values=[x, y], axis=d.integer(-len(shape) - 1, len(shape)))
    yield ops.Unpack(value=x, num=shape[axis], axis=axis)[-1]
    yield ops.Split(axis=axis, value=joined, num_split=3)[1]
    yield from ops.SplitV(value=joined, size_splits=[1, -1, 2], axis=axis, num_split=3)


def padding(d: Draw) -> Iterator[Output]:
    shape, dtype = d.shape(least=3), d.number_dtype()
    x, margins = d.tensor(shape, dtype), d.values([len(shape), 2], d.index_dtype(), 0, 2)
    yield ops.Pad(input=x, paddings=d.either(margins))
    yield ops.PadV2(input=x, paddings=margins, constant_values=d.values([], dtype))
    yield ops.MirrorPad(input=x, paddings=margins, mode=d.pick("REFLECT", "SYMMETRIC"))
    yield ops.Roll(input=x, shift=d.either([d.integer(-7, 7), d.integer(-2, 2)], "int32"),
                   axis=[d.axis(shape), d.axis(shape)])
    batch_axis, sequence_axis = d.some(range(3), 2)
    yield ops.ReverseSequence(input=d.tensor([3, 3, 3], dtype), seq_lengths=d.indices([3], 4),
                              seq_dim=sequence_axis, batch_dim=batch_axis)


def blocks(d: Draw) -> Iterator[Output]:
    x = d.tensor([d.integer(1, 2), 2, 4, 4], d.number_dtype())
    yield ops.DepthToSpace(input=x, block_size=2)
    yield ops.SpaceToDepth(input=x, block_size=2)
    batched = ops.SpaceToBatchND(input=x, block_shape=[3, 2],
                                 paddings=[[1, 0], d.pick([0, 0], [1, 1])])
    yield batched
    yield ops.BatchToSpaceND(input=batched, block_shape=[2, 3],
                             crops=[[0, 1], [d.integer(0, 2), 0]])


def diagonals(d: Draw) -> Iterator[Output]:
    dtype, (rows, columns) = d.number_dtype(), d.shape(2, least=2)
    x, k = d.tensor([2, rows, columns], dtype), d.integer(-1, 1)
    yield ops.MatrixBandPart(input=x, num_lower=d.integer(-1, 2), num_upper=d.integer(-1, 2))
    diagonal = tf.linalg.diag_part(x, k=k)
    yield diagonal
    yield tf.linalg.set_diag(x, diagonal * diagonal, k=k)
    yield tf.linalg.diag(x[0], k=k, padding_value=d.integer(0, 1))
    yield tf.linalg.diag(diagonal, k=k, num_rows=rows, num_cols=columns)
    yield ops.Diag(diagonal=x[0, 0])
    yield ops.DiagPart(input=d.tensor(d.pick([3, 3], [2, 3, 2, 3]), dtype))


def gathers(d: Draw) -> Iterator[Output]:
    shape = d.shape(3, least=2)
    x, axis = d.tensor(shape, d.any_dtype()), d.integer(0, 2)
    batched = d.integer(0, axis)
    yield ops.GatherV2(params=x, indices=d.indices([*shape[:batched], 3], shape[axis]),
                       axis=d.pick(axis, axis - 3), batch_dims=batched)
    yield ValueOnly(ops.Gather(params=x, indices=d.indices(d.pick([], [2, 2]), shape[0])))
    yield ops.GatherNd(params=x, indices=d.indices([2, 2, d.integer(1, 3)], 2))


def scatters(d: Draw) -> Iterator[Output]:
    shape, dtype, depth = d.shape(3, 2, 3), d.number_dtype(), d.integer(1, 3)
    x, indices = d.tensor(shape, dtype, ties=True), d.indices([3, depth], 2)
    updates = d.tensor([3, *shape[depth:]], dtype, ties=True)
    yield ops.ScatterNd(indices=indices, updates=updates, shape=tf.constant(shape, indices.dtype))
    for name in d.some("Add Sub Min Max".split(), 3):
        yield getattr(ops, f"TensorScatter{name}")(tensor=x, indices=indices, updates=updates)
    yield ops.TensorScatterUpdate(tensor=x, indices=indices[:1], updates=updates[:1])


def unsorted_segments(d: Draw) -> Iterator[Output]:
    shape = d.shape(3, 2, 3)
    x = d.tensor(shape, d.number_dtype(), ties=True)
    ids = d.operand(shape[:d.integer(1, 2)], d.index_dtype(), -1, 3)
    for name in "Sum Prod Max Min".split():
        y = getattr(ops, f"UnsortedSegment{name}")(data=x, segment_ids=ids, num_segments=4)
        # The limits that fill empty segments would swamp the tolerance of the others.
        yield tf.clip_by_value(y, -99, 99)
    yield tf.math.unsorted_segment_max(x[:1, 0, 0], [-1], 1)


def sorted_segments(d: Draw) -> Iterator[Output]:
    x = d.tensor([5, 2], d.number_dtype(), ties=True)
    ids = d.either(np.sort(d.values([5], d.index_dtype(), 0, 3)))
    for name in "Sum Mean Max Min".split():
        yield getattr(ops, f"Segment{name}")(data=x, segment_ids=ids)
    yield ValueOnly(ops.SegmentProd(data=x, segment_ids=ids))
    for name in "Sum Mean".split():
        yield getattr(ops, f"SparseSegment{name}")(data=d.tensor([3, 2]), segment_ids=ids,
                                                   indices=d.indices([5], 3))


def counting(d: Draw) -> Iterator[Output]:
    dtype, size = d.number_dtype(), d.integer(1, 5)
    yield ValueOnly(ops.Bincount(arr=d.tensor([6], "int32", 0, 4), size=size,
                                 weights=d.operand(d.pick([0], [6]), dtype)))
    x, binary = d.tensor([2, 4], d.index_dtype(), 0, 4), d.flag()
    yield ValueOnly(ops.DenseBincount(
        input=x, size=tf.constant(size, x.dtype), binary_output=binary,
        weights=d.operand([0] if binary else [2, 4], dtype)))


def selections(d: Draw) -> Iterator[Output]:
    x = d.tensor([4, 2], d.number_dtype(), -1, 1, ties=True)
    yield ops.Where(condition=x)
    yield tf.boolean_mask(x, d.tensor([4], "bool"))
    yield from map(ValueOnly, ops.Unique(x=x[:, 0], out_idx=d.index_dtype()))
    yield from map(ValueOnly, ops.UniqueV2(x=x, axis=[d.integer(0, 1)], out_idx=d.index_dtype()))


def sparse(d: Draw) -> Iterator[Output]:
    places = np.argwhere(d.distinct([4, 3], "int64") < 4)
    indices, values = d.input(places), d.tensor([4], d.number_dtype())
    default, shape = d.operand([], values.dtype.name), tf.constant([4, 3], "int64")
    yield ValueOnly(ops.SparseToDense(sparse_indices=indices, output_shape=shape,
                                      sparse_values=values, default_value=default))
    yield from ops.SparseReshape(input_indices=indices, input_shape=shape, new_shape=[2, -1])
    yield from ops.SparseFillEmptyRows(indices=indices, values=values, dense_shape=shape,
                                       default_value=default)


def ragged(d: Draw) -> Iterator[Output]:
    dtype = d.number_dtype()
    splits, values = ops.RaggedRange(
        starts=d.tensor([3], dtype, -1, 0), limits=d.tensor([3], dtype, 0, 3),
        deltas=d.operand([], dtype, 1, 2), Tsplits=d.index_dtype())
    yield splits
    yield ValueOnly(values)
    rows = tf.RaggedTensor.from_row_splits(d.tensor([5]), d.input([0, 2, 2, 5], "int64"),
                                           validate=False)
    picked = tf.gather(rows, d.indices([2], 3))
    yield picked.row_splits
    yield picked.values
    yield ValueOnly(rows.to_tensor(d.number(-1, 1), shape=d.pick(None, [2, 4])))


RECIPES: list[Recipe] = [
    shapes, identities, ranges, one_hot, random_numbers, reshaping, slices, joins, padding, blocks,
    diagonals, gathers, scatters, unsorted_segments, sorted_segments, counting, selections, sparse,
    ragged]
