"""The chains of writes that TensorFlow 1's tf.TensorArray builds, none of which may be refused.

Most read an unwritten item or the size of a growing array, which is possible only where the flow
is sure to have every write (engine/formats/tensorflow/graph_flows.h).
"""

from collections.abc import Iterator
from pathlib import Path

from tests.differential.case import Case
from tests.differential.tensorflow_draw import Draw, Recipe
from tests.differential.tensorflow_export import Output, Tensor, tf
from tests.differential.tensorflow_loops import FRAMES_AND_ARRAYS, follow


def new_array(d: Draw, size: int) -> Tensor:
    grows = d.flag()
    return tf.TensorArray(tf.float32, 0 if grows else size, dynamic_size=grows, element_shape=[2],
                          clear_after_read=False)


def contents(array: Tensor) -> Iterator[Output]:
    yield array.stack()
    yield array.size()


def appended(d: Draw) -> Iterator[Output]:
    x = d.tensor([3, 2])
    array = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[2])
    array = array.write(array.size(), x[2])
    yield from contents(tf.while_loop(
        lambda i, a: i < 3, lambda i, a: (i + 1, a.write(a.size(), x[i])), (0, array))[1])


def until_full(d: Draw) -> Iterator[Output]:
    x = d.tensor([2])
    array = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[2])
    yield from contents(tf.while_loop(
        lambda y, a: a.size() < 3, lambda y, a: (tf.sin(y), a.write(a.size(), y)), (x, array))[1])


def filtered(d: Draw) -> Iterator[Output]:
    x = d.tensor([4, 2])

    def step(i: Tensor, a: Tensor) -> tuple[Tensor, Tensor]:
        return i + 1, tf.cond(x[i, 0] > 0, lambda: a.write(i, x[i]), lambda: a)

    yield from contents(tf.while_loop(lambda i, a: i < 4, step,
                                      (0, new_array(d, 6).write(4, x[0])))[1])


def either_side(d: Draw) -> Iterator[Output]:
    x, flag = d.tensor([3, 2]), d.input(d.flag())
    array = new_array(d, 5).write(0, x[0])
    array = tf.cond(flag, lambda: array.write(1, x[1]), lambda: array.write(2, x[2]))
    yield from contents(array.write(3, -x[0]))


def read_on_a_branch(d: Draw) -> Iterator[Output]:
    x, flag = d.tensor([2]), d.input(d.flag())
    array = new_array(d, 4).write(2, x)
    yield tf.cond(flag, array.stack, lambda: -array.stack())


def nested_loops(d: Draw) -> Iterator[Output]:
    x = d.tensor([2, 2, 2])

    def row(i: Tensor, array: Tensor) -> tuple[Tensor, Tensor]:
        return i + 1, tf.while_loop(lambda j, a: j < 2,
                                    lambda j, a: (j + 1, a.write(3 * i + j, x[i, j])),
                                    (0, array))[1]

    yield from contents(tf.while_loop(lambda i, a: i < 2, row, (0, new_array(d, 7)))[1])


def successive_loops(d: Draw) -> Iterator[Output]:
    x, array = d.tensor([2, 2]), new_array(d, 6)
    for first in (0, 3):
        array = tf.while_loop(lambda i, a: i < 2,
                              lambda i, a: (i + 1, a.write(first + i, x[i])), (0, array))[1]
    yield from contents(array.identity())


def read_in_a_loop(d: Draw) -> Iterator[Output]:
    """One loop captures the array, and another carries it without a write."""
    x = d.tensor([2, 2])
    array = new_array(d, 4).scatter([0, 2], x)
    yield tf.while_loop(lambda i, y: i < array.size(),
                        lambda i, y: (i + 1, tf.sin(y) + array.read(i)), (0, x[0]))[1]
    yield tf.while_loop(lambda i, y, a: i < a.size(),
                        lambda i, y, a: (i + 1, tf.sin(y) + a.read(i), a), (0, x[1], array))[1]


def loop_on_a_branch(d: Draw) -> Iterator[Output]:
    x, flag = d.tensor([2, 2]), d.input(d.flag())
    array = new_array(d, 5).write(3, x[0])
    yield from contents(tf.cond(flag, lambda: array, lambda: tf.while_loop(
        lambda i, a: i < 2, lambda i, a: (i + 1, a.write(i, x[i])), (0, array))[1]))


RECIPES: list[Recipe] = [appended, until_full, filtered, either_side, read_on_a_branch,
                         nested_loops, successive_loops, read_in_a_loop, loop_on_a_branch]
COUNT = 6 * len(RECIPES)


def generate(seed: int, folder: Path) -> Case:
    return follow(RECIPES[seed % len(RECIPES)], FRAMES_AND_ARRAYS, seed, folder)
