"""Recipes for recurrent layers and attention, and for the ways of masks between them."""

from functools import partial

from tests.differential.keras_builder import VOCABULARY, Builder, Layer, Recipe, Tensor
from tests.differential.keras_layers import FORMATS, Options

CELLS = ("SimpleRNN", "GRU", "LSTM")


def cell_options(b: Builder, kind: str) -> Options:
    options: Options = {"activation": b.pick("tanh", "tanh", "softsign", "elu"),
                        "use_bias": b.chance(0.8), "dropout": b.pick(0.0, 0.2)}
    if kind != "SimpleRNN":
        options["recurrent_activation"] = b.pick("sigmoid", "hard_sigmoid")
    if kind == "GRU":
        options["reset_after"] = b.chance()
    return options


def run_options(b: Builder) -> Options:
    return {"return_sequences": b.chance(0.7), "return_state": b.chance(0.25),
            "stateful": b.fixed_batch and b.chance(), "unroll": b.chance(0.2)}


def recurrent_layer(b: Builder, kind: str, units: int, **options: object) -> Layer:
    if b.chance(0.25):
        return b.layers.RNN(getattr(b.layers, f"{kind}Cell")(units, **cell_options(b, kind)),
                            **options)
    return getattr(b.layers, kind)(units, **cell_options(b, kind), **options)


def called(b: Builder, layer: Layer, x: Tensor, states: list[int]) -> Tensor:
    """At times with initial states of these sizes, or with a mask of its own."""
    arguments: Options = {}
    if b.chance(0.3):
        arguments["initial_state"] = [b.floats([units]) for units in states]
    if b.chance(0.2):
        arguments["mask"] = b.input_for(b.flags(x.shape[1]))
    return b.first(layer(x, **arguments))


def recurrent(kind: str, b: Builder, x: Tensor) -> Tensor:
    units = b.size(2, 3)
    layer = recurrent_layer(b, kind, units, go_backwards=b.chance(0.3),
                            zero_output_for_mask=b.chance(0.3), **run_options(b))
    return called(b, layer, x, [units] * (1 + (kind == "LSTM")))


def stacked(b: Builder, x: Tensor) -> Tensor:
    kinds = [b.rng.choice(CELLS) for _ in range(b.size(2, 3))]
    cells = [getattr(b.layers, f"{kind}Cell")(b.size(2, 3), **cell_options(b, kind))
             for kind in kinds]
    return b.layers.RNN(cells, return_sequences=b.chance(), go_backwards=b.chance(0.3))(x)


def bidirectional(b: Builder, x: Tensor) -> Tensor:
    kind, units, options = b.rng.choice(CELLS), b.size(2, 3), run_options(b)
    backward = None
    if b.chance(0.3):
        other = kind if kind == "LSTM" else b.pick("SimpleRNN", "GRU")
        backward = recurrent_layer(b, other, units, go_backwards=True, **options)
    layer = b.layers.Bidirectional(recurrent_layer(b, kind, units, **options),
                                   b.pick("concat", "sum", "mul", "ave", None),
                                   backward_layer=backward)
    return called(b, layer, x, [units] * (4 if kind == "LSTM" else 2))


def convolutional(rank: int, b: Builder, x: Tensor) -> Tensor:
    spacing = b.pick({}, {"strides": 2}, {"dilation_rate": 2})
    layer = getattr(b.layers, f"ConvLSTM{rank}D")(
        2, b.sizes(rank, 1, 2), padding=b.pick("valid", "same"), go_backwards=b.chance(0.3),
        data_format=b.rng.choice(FORMATS[:2 + b.is_3]), return_sequences=b.chance(),
        return_state=b.chance(0.3), **spacing, **cell_options(b, "LSTM"))
    return b.first(layer(x))


def distributed(b: Builder, x: Tensor) -> Tensor:
    inner = b.layers.Dense(3, activation=b.activation())
    if b.chance(0.4):
        inner = b.keras.Sequential([inner, b.layers.BatchNormalization()])
    elif len(x.shape) == 4:
        inner = b.pick(b.layers.Conv1D(2, 2, padding="same"), b.layers.GRU(2))
    return b.layers.TimeDistributed(inner)(x)


def sentences(b: Builder, x: Tensor) -> Tensor:
    """A mask that is made under TimeDistributed."""
    words = b.layers.TimeDistributed(b.layers.Embedding(VOCABULARY, 2, mask_zero=True))(
        b.tokens(x.shape[1], 3))
    return b.layers.Concatenate()([x, b.layers.TimeDistributed(b.layers.LSTM(2))(words)])


def attention_call(b: Builder, x: Tensor) -> tuple[list[Tensor], Options]:
    """The query, the value and perhaps the key, and the flags of the call."""
    value = b.pick(x, b.like(x))
    if len(x.shape) == 3 and b.chance(0.4):
        value = b.masked(b.size(2, 4), x.shape[-1])
    return [x, value] + [b.like(value)] * b.chance(0.3), {
        "return_attention_scores": b.chance(0.25),
        "use_causal_mask": len(x.shape) == 3 and b.chance(0.3)}


def multi_head(grouped: bool, b: Builder, x: Tensor) -> Tensor:
    options: Options = {"use_bias": b.chance(0.7), "dropout": b.pick(0.0, 0.0, 0.1)}
    if b.is_3 and b.chance(0.3):
        options |= b.pick({"use_gate": True}, {"sliding_window": 2} if len(x.shape) == 3 else {})
    if grouped:
        layer = b.layers.GroupQueryAttention(b.size(2, 3), 4, b.pick(1, 2, 4), **options)
    else:
        axes = b.pick(None, (1,), (2,), (1, 2)) if len(x.shape) == 4 else None
        layer = b.layers.MultiHeadAttention(
            b.size(1, 2), b.size(2, 3), b.pick(None, 2), attention_axes=axes,
            output_shape=b.pick(None, None, (3,), (2, 2)), **options)
    inputs, arguments = attention_call(b, x)
    if len(x.shape) == 3 and b.chance(0.3):
        arguments["attention_mask"] = b.input_for(b.flags(x.shape[1], inputs[1].shape[1]))
    return b.first(layer(*inputs, **arguments))


def single_head(kind: str, b: Builder, x: Tensor) -> Tensor:
    mode = {"score_mode": b.pick("dot", "concat")} if kind == "Attention" else {}
    inputs, arguments = attention_call(b, x)
    return b.first(getattr(b.layers, kind)(use_scale=b.chance(), **mode)(inputs, **arguments))


def transformer_block(b: Builder, x: Tensor) -> Tensor:
    source = b.layers.Dropout(0.1)(x) if b.chance() else x
    attended = b.layers.MultiHeadAttention(2, 2)(source, source)
    if b.chance():
        b.extras.append(b.layers.GlobalAveragePooling1D()(b.layers.Dense(2)(x)))
    return b.layers.LayerNormalization()(b.layers.Add()([x, attended]))


RECIPES = [
    *(Recipe(kind, (3,), partial(recurrent, kind)) for kind in CELLS),
    *(Recipe(f"ConvLSTM{n}D", (n + 3,), partial(convolutional, n)) for n in (1, 2, 3)),
    *(Recipe(kind, (3,), partial(single_head, kind))
      for kind in ("Attention", "AdditiveAttention")),
    Recipe("StackedRNNCells", (3,), stacked),
    Recipe("Bidirectional", (3,), bidirectional),
    Recipe("TimeDistributed", (3, 4), distributed),
    Recipe("TimeDistributed Embedding", (3,), sentences),
    Recipe("MultiHeadAttention", (3, 3, 4), partial(multi_head, False)),
    Recipe("GroupQueryAttention", (3,), partial(multi_head, True), (3,)),
    Recipe("transformer block", (3,), transformer_block),
]
