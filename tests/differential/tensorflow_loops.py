"""Loops and tensor arrays. The seed picks a recipe, and one of the three forms that loops take."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from tests.differential.case import Array, Case, Unusable
from tests.differential.converter import convert
from tests.differential.tensorflow_draw import Draw, Recipe
from tests.differential.tensorflow_export import (Output, Tensor, convert_saved_model, record,
                                                  tensor_of, tf)

FRAMES_AND_ARRAYS, FRAMES_AND_LISTS, FUNCTIONS = FORMS = (
    "TensorFlow 1 frames", "frames with lists", "While with functions")


def counted(d: Draw) -> Iterator[Output]:
    x, w, dtype = d.tensor([2, 3]), d.operand([3, 3], least=-1, greatest=1), d.index_dtype()
    first, stride = d.integer(-2, 2), d.pick(1, 1, 2, -1, -3)
    bound = d.either(first + stride * d.integer(0, 6) + d.integer(0, 1), dtype)
    compare = d.pick(tf.less, tf.less_equal) if stride > 0 else d.pick(tf.greater, tf.greater_equal)
    yield from tf.while_loop(
        lambda i, y: compare(i, bound),
        lambda i, y: (i + stride, tf.tanh(y @ w) + tf.cast(i, y.dtype) * x / 8),
        (tf.constant(first, dtype), x), maximum_iterations=d.pick(None, None, 4))


def converging(d: Draw) -> Iterator[Output]:
    x, limit = d.tensor([3], d.float_dtype(), 0.5, 9), d.pick(0.01, 0.3, 100)
    yield from tf.while_loop(
        lambda steps, root: tf.reduce_max(tf.abs(root * root - x)) > limit,
        lambda steps, root: (steps + 1, (root + x / root) / 2),
        (0, x), maximum_iterations=d.pick(None, 2, 50))


def collected_until(d: Draw) -> Iterator[Output]:
    x, grows = d.tensor([2], least=1, greatest=6), d.flag()
    array = tf.TensorArray(tf.float32, 0 if grows else 12, dynamic_size=grows, element_shape=[2])
    count, _, array = tf.while_loop(
        lambda i, y, array: tf.reduce_sum(y) > 1,
        lambda i, y, array: (i + 1, y * 0.6, array.write(i, tf.sin(y))), (0, x, array))
    yield array.stack() if grows else array.gather(tf.range(count))
    yield array.size()


def mapped(d: Draw) -> Iterator[Output]:
    rows = d.integer(1, 5)
    x, y, w = d.tensor([rows, 2, 3]), d.tensor([rows, 3]), d.operand([3])
    yield from tf.map_fn(
        lambda pair: (tf.sin(pair[0]) * pair[1] + w, tf.argmax(pair[1] * w)), (x, y),
        fn_output_signature=(tf.float32, tf.int64))


def scanned(d: Draw) -> Iterator[Output]:
    x, w = d.tensor([d.integer(1, 6), 2, 3]), d.operand([3, 3], least=-1, greatest=1)
    yield tf.scan(lambda h, row: tf.tanh(h @ w + row), x, d.pick(None, d.tensor([2, 3])),
                  reverse=d.flag())


def folded(d: Draw) -> Iterator[Output]:
    x = d.tensor([d.integer(1, 6), 3])
    yield d.pick(tf.foldl, tf.foldr)(lambda total, row: tf.sin(total) + row * total, x)


def nested(d: Draw) -> Iterator[Output]:
    x = d.tensor([3, 4, 2])

    def triangle(i: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return i + 1, tf.while_loop(lambda j, z: j < i, lambda j, z: (j + 1, tf.sin(z) + y / 2),
                                    (0, y))[1]

    def halved(row: Tensor) -> Tensor:
        return tf.while_loop(lambda y: tf.reduce_max(y) > 1, lambda y: (y / 2,), (row * 2,))[0]

    yield tf.map_fn(lambda rows: tf.scan(lambda a, b: tf.tanh(a) + b, rows), x)
    yield tf.while_loop(lambda i, y: i < 4, triangle, (0, x))[1]
    yield tf.map_fn(halved, x)


def branching(d: Draw) -> Iterator[Output]:
    x, flag, steps = d.tensor([3]), d.input(d.flag()), d.integer(2, 6)
    choice = d.integer(0, 2)

    def step(i: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        condition = (tf.equal(i % 2, 0), tf.reduce_sum(y) > 0.1, flag)[choice]
        return i + 1, tf.cond(condition, lambda: tf.sin(y) - 0.7, lambda: y * x + 1)

    yield tf.while_loop(lambda i, y: i < steps, step, (0, x))[1]


def on_a_branch(d: Draw) -> Iterator[Output]:
    x, flag = d.tensor([4, 2]), d.input(d.flag())
    yield tf.cond(flag, lambda: tf.scan(lambda a, b: a * b + 1, x), lambda: tf.map_fn(tf.sin, x))


def growing(d: Draw) -> Iterator[Output]:
    x, steps = d.tensor([1, 2]), d.integer(0, 4)
    yield tf.while_loop(
        lambda i, y: i < steps,
        lambda i, y: (i + 1, tf.concat([y, tf.sin(tf.reduce_sum(y, 0, keepdims=True))], 0)), (0, x),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape([None, 2])))[1]


def indexed(d: Draw) -> Iterator[Output]:
    x = d.tensor([5, 2])
    pick: Callable[[Tensor], Tensor] = d.pick(
        lambda i: x[i], lambda i: x[-1 - i, ::-1], lambda i: tf.gather(x, i),
        lambda i: tf.reduce_sum(x[:i + 1], 0))
    yield tf.while_loop(lambda i, y: i < tf.shape(x)[0],
                        lambda i, y: (i + 1, tf.sin(y) + pick(i)), (0, x[0]))[1]


def recalling(d: Draw) -> Iterator[Output]:
    """Each step reads what earlier ones wrote."""
    x, size = d.tensor([2, 3]), d.integer(3, 7)
    array = tf.TensorArray(tf.float32, size, clear_after_read=False).write(0, x[0]).write(1, x[1])
    yield tf.while_loop(
        lambda i, a: i < size,
        lambda i, a: (i + 1, a.write(i, tf.sin(a.read(i - 1)) * a.read(i - 2))),
        (2, array))[1].stack()


def permuted(d: Draw) -> Iterator[Output]:
    x, places = d.tensor([5, 2]), d.either(d.rng.permutation(5), "int32")
    yield tf.while_loop(
        lambda i, a: i < 5, lambda i, a: (i + 1, a.write(tf.gather(places, i), tf.gather(x, i))),
        (0, tf.TensorArray(tf.float32, 5)))[1].stack()


def without_a_loop(d: Draw) -> Iterator[Output]:
    x = d.tensor([4, 3])

    def array(size: int, infer_shape: bool = True) -> Tensor:
        return tf.TensorArray(tf.float32, size, clear_after_read=False, infer_shape=infer_shape)

    rows = array(4).unstack(x)
    yield rows.read(d.either(d.integer(0, 3), "int32"))
    yield rows.gather([3, 0])
    yield rows.concat()
    yield array(4).scatter(d.rng.permutation(4).astype("int32"), x).stack()
    pieces = array(2, infer_shape=False).split(x, [1, 3])
    yield pieces.read(1)
    yield pieces.concat()


def stacking(d: Draw) -> Iterator[Output]:
    """The ops on lists that tf.TensorArray does not use."""
    x, ops, kind = d.tensor([3, 2]), tf.raw_ops, {"element_dtype": tf.float32}
    _, pile = tf.while_loop(
        lambda i, pile: i < 3,
        lambda i, pile: (i + 1, ops.TensorListPushBack(input_handle=pile, tensor=tf.sin(x[i]))),
        (0, ops.EmptyTensorList(element_shape=[2], max_num_elements=-1, **kind)))
    pile, top = ops.TensorListPopBack(input_handle=pile, element_shape=[2], **kind)
    yield top
    for items in (ops.TensorListResize(input_handle=pile, size=d.integer(1, 4)),
                  ops.TensorListScatter(tensor=x, indices=[4, 0, 2], element_shape=[2]),
                  ops.TensorListScatterV2(tensor=x, indices=[1, 0, 3], element_shape=[2],
                                          num_elements=6)):
        yield ops.TensorListStack(input_handle=items, element_shape=[2], **kind)


def guarded(d: Draw) -> Iterator[Output]:
    """Each branch would fail, or have no finite slope, in the steps that do not take it."""
    x, rows = d.tensor([6]), d.tensor([3, 2])

    def step(i: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        y = tf.cond(i < 3, lambda: y + tf.gather(rows, i), lambda: tf.sin(y))
        return i + 1, tf.switch_case(tf.cast(x[i] > 0, tf.int32) + i // 5 * 2,
                                     [lambda: y * x[i], lambda: y + tf.sqrt(x[i]),
                                      lambda: -y])

    yield tf.while_loop(lambda i, y: i < 6, step, (0, rows[0]))[1]


def suppressed(d: Draw) -> Iterator[Output]:
    """As detectors do it: each image's boxes are suppressed, and padded to one number."""
    batch, most = d.integer(1, 3), 4
    corners, scores = d.tensor([batch, 7, 2], least=0, greatest=1), d.input(d.distinct([batch, 7]))
    boxes = tf.concat([corners, corners + 0.75], 2)

    def suppress(pair: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        kept = tf.image.non_max_suppression(*pair, most, 0.3, -0.9)
        lacking = most - tf.shape(kept)[0]
        return (tf.pad(tf.gather(pair[0], kept), [[0, lacking], [0, 0]]),
                tf.pad(tf.gather(pair[1], kept), [[0, lacking]], constant_values=-1),
                tf.shape(kept)[0])

    yield from tf.map_fn(suppress, (boxes, scores),
                         fn_output_signature=(tf.float32, tf.float32, tf.int32))


RECIPES: list[Recipe] = [counted, converging, collected_until, mapped, scanned, folded, nested,
                         branching, on_a_branch, growing, indexed, recalling, permuted,
                         without_a_loop, stacking, guarded, suppressed]
COUNT = 4 * len(FORMS) * len(RECIPES)


def convert_frozen_graph(function: Callable[..., list[Tensor]], specs: list[Tensor],
                         names: list[str], folder: Path) -> None:
    v1 = tf.compat.v1
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            inputs = [v1.placeholder(spec.dtype, spec.shape, spec.name) for spec in specs]
            with tf.name_scope("model"):
                outputs = function(*inputs)
            for name, y in zip(names, outputs, strict=True):
                tf.identity(y, name)
    finally:
        v1.enable_control_flow_v2()
    with tempfile.TemporaryDirectory() as scratch:
        frozen = Path(scratch) / "graph.pb"
        frozen.write_bytes(graph.as_graph_def().SerializeToString())
        convert("tf_frozen_model", frozen, folder, "--skip_op_check", "--output_node_names",
                ",".join(names))


def generate(seed: int, folder: Path) -> Case:
    return follow(RECIPES[seed % len(RECIPES)], FORMS[seed // len(RECIPES) % len(FORMS)], seed,
                  folder)


def follow(recipe: Recipe, form: str, seed: int, folder: Path) -> Case:
    d, first = Draw([seed, 0]), Draw([seed, 1])

    def run(*arguments: Tensor) -> list[Tensor]:
        return list(map(tensor_of, recipe(Draw([seed, 1], arguments))))

    try:
        list(recipe(first))
        inputs: dict[str, Array] = {f"x{i}": x for i, x in enumerate(first.inputs)}
        case = record(f"{recipe.__name__} as {form}", run, inputs, d.rng)
    except tf.errors.OpError as error:
        raise Unusable(f"{recipe.__name__}: {error.message}") from error
    free = d.flag() and recipe is not growing
    specs = [tf.TensorSpec([None, *x.shape[1:]] if free and x.ndim > 1 else x.shape, x.dtype, name)
             for name, x in inputs.items()]
    if form == FRAMES_AND_ARRAYS:
        convert_frozen_graph(run, specs, list(case.outputs), folder)
        return case
    module = tf.Module()
    module.serve = tf.function(lambda *xs: {f"y{i}": y for i, y in enumerate(run(*xs))},
                               input_signature=specs, autograph=False)
    convert_saved_model(lambda path: tf.saved_model.save(module, path, module.serve), folder,
                        form == FUNCTIONS)
    return case
