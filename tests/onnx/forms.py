"""Small models in ONNX's text syntax, for the forms of ops that its own tests leave out.

Each is a list of inputs and the statements that compute y. T stands for the type of float. Inputs
of that type are random, and all models are of opset 21.
"""

LOOP_HEAD = "(int64 i, bool go, T[?,?] s) => (bool on, T[?,?] next"
ROWS = "T[5,2,3] x, T[3,3] w"
START = "zero = Constant<value = int64 {0}>() first = Gather(x, zero) "
CELL = "p = MatMul(s, w) q = Add(p, row) next = Tanh(q) "
STEP = "row = Gather(x, i) " + CELL


def count(name: str, value: int) -> str:
    return f"{name} = Constant<value = int64 {{{value}}}>() "


def below(name: str, value: str, limit: float) -> str:
    return (f"{name}_size = ReduceL1<keepdims = 0>({value}) "
            f"{name}_limit = Constant<value = T {{{limit}}}>() "
            f"{name} = Less({name}_size, {name}_limit) ")


def recurrent(op: str, gates: int, attributes: str, rest: str = "") -> tuple[str, str]:
    return (f"T[6,3,2] x, T[2,{4 * gates},2] w, T[2,{4 * gates},4] r, T[2,{8 * gates}] b, "
            "T[2,3,4] h, T[2,3,4] c, T[2,12] p",
            "n = Constant<value = int32[3] {6, 2, 4}>() "
            f'all, last = {op}<direction = "bidirectional", hidden_size = 4, {attributes}>'
            f"(x, w, r, b, n, h{rest}) y = Add(all, last)")


def regions(attributes: str) -> tuple[str, str]:
    return ("T[2,3,9,7] x, T[4,4] jitter",
            "corners = Constant<value = T[4,4] "
            "{0, 0, 13, 17, 3, 4, 9, 9, -6, -5, 5, 30, 4, 6, 8, 9}>() "
            "boxes = Add(corners, jitter) images = Constant<value = int64[4] {1, 0, 0, 1}>() "
            f"y = RoiAlign<output_height = 2, output_width = 3, spatial_scale = 0.5, {attributes}>"
            "(x, boxes, images)")


GROW = "p = MatMul(s, w) q = Tanh(p) a = Abs(q) b = Abs(s) next = Add(a, b) "

FORMS = {
    "determinants": ("T[2,3,6,6] x", "y = Det(x)"),
    "determinant_of_one": ("T[2,1,1] x", "y = Det(x)"),
    "regions_sampled": regions("sampling_ratio = 2"),
    "regions_adaptive": regions('coordinate_transformation_mode = "output_half_pixel"'),
    "regions_greatest": regions('mode = "max"'),
    "deformed_groups": (
        "T[2,6,7,6] x, T[4,3,2,3] w, T[2,36,4,3] d, T[4] b, T[2,18,4,3] m",
        "y = DeformConv<group = 2, offset_group = 3, strides = [2, 1], dilations = [1, 2], "
        "pads = [1, 0, 0, 1]>(x, w, d, b, m)"),
    "many_classes_suppressed": (
        "T[2,9,4] x, T[2,40,9] s",
        count("most", 3) + "overlap = Constant<value = float {0.1}>() "
        "least = Constant<value = float {0.5}>() b = Cast<to = 1>(x) c = Cast<to = 1>(s) "
        "kept = NonMaxSuppression(b, c, most, overlap, least) y = GatherND(s, kept)"),
    "suppression_mapped_over_the_batch": (
        "T[3,1,9,4] x, T[3,1,1,9] s",
        count("n", 3) + "most = Constant<value = int64[1] {5}>() "
        "none = Constant<value = int64[1] {0}>() overlap = Constant<value = float {0.1}>() "
        "least = Constant<value = float {0.2}>() "
        "y = Loop<body = f(int64 i, bool go) => (bool on, T[?] out) {boxes = Gather(x, i) "
        "scores = Gather(s, i) b = Cast<to = 1>(boxes) c = Cast<to = 1>(scores) "
        "kept = NonMaxSuppression(b, c, most, overlap, least) best = GatherND(scores, kept) "
        "size = Shape(best) lacking = Sub(most, size) pads = Concat<axis = 0>(none, lacking) "
        'out = Pad(best, pads) on = Identity(go)}>(n, "")'),
    "loop_that_counts_for_itself": (
        ROWS, START + count("n", 5) + count("two", 2) + "enter = Less(zero, n) "
        "end, last, y = Loop<body = f(int64 j, bool go, int64 i, T[?,?] s) => "
        f"(bool on, int64 k, T[?,?] next, T[?,?] out) {{{STEP} k = Add(i, two) on = Less(k, n) "
        'out = Identity(q)}>("", enter, zero, first)'),
    "rnn_activations": recurrent(
        "RNN", 1, 'activations = ["LeakyRelu", "ScaledTanh"], activation_alpha = [0.3, 0.7], '
        "activation_beta = [1.5], clip = 1.5"),
    "gru_activations": recurrent(
        "GRU", 3, 'activations = ["HardSigmoid", "Softsign", "Sigmoid", "Elu"], '
        "activation_alpha = [0.3, 0.8], activation_beta = [0.4], clip = 2.0"),
    "lstm_activations": recurrent(
        "LSTM", 4, 'activations = ["Sigmoid", "Softplus", "Affine", "Sigmoid", "ThresholdedRelu", '
        '"Tanh"], activation_alpha = [0.5, 0.2], activation_beta = [0.1], clip = 0.9', ", c, p"),
    "lstm_coupled": recurrent("LSTM", 4, "input_forget = 1", ", c"),
    "sequence_edits": (
        "T[7,2] x, T[3,2] z",
        count("three", 3) + count("back", -2) + "a = SplitToSequence(x, three) "
        "b = SequenceInsert(a, z, back) c = SequenceErase(b) d = Identity(c) "
        "y = ConcatFromSequence<axis = -1, new_axis = 1>(d)"),
    "sequence_map": (
        "T[7,2] x, T[2] z",
        count("three", 3) + "a = SplitToSequence(x, three) b = SequenceMap<body = "
        "f(T[?,2] u, T[2] v) => (T[?,2] r) {s = Mul(u, v) r = Add(s, z)}>(a, z) "
        "y = ConcatFromSequence<axis = 0>(b)"),
    "sequence_from_a_branch": (
        "T[4,2] x",
        below("small", "x", 100) + "a = If<then_branch = f() => (seq(T[?,?]) u) "
        "{u = SplitToSequence(x)}, else_branch = g() => (seq(T[?,?]) v) "
        "{v = SequenceConstruct(x)}>(small) "
        + count("one", 1) + "o = Optional(a) b = OptionalGetElement(o) y = SequenceAt(b, one)"),
    "loop_counted": (
        ROWS, START + count("n", 5) + f'last, all = Loop<body = f{LOOP_HEAD}, T[?,?] out) {{{STEP}'
        'on = Identity(go) out = Mul(next, row)}>(n, "", first) y = Add(all, last)'),
    "loop_without_steps": (
        ROWS, START + f'last, all = Loop<body = f{LOOP_HEAD}, T[2,3] out) {{{STEP}'
        'on = Identity(go) out = Neg(next)}>(zero, "", first) both = Concat<axis = 0>(all, x) '
        "y = Add(both, last)"),
    "loop_until": (
        ROWS, START + below("enter", "first", 20) + f'y = Loop<body = f{LOOP_HEAD}) {{{GROW}'
        + below("on", "next", 20) + '}>("", enter, first)'),
    "loop_never_entered": (
        ROWS, START + below("enter", "first", 0) + f'y = Loop<body = f{LOOP_HEAD}) {{{GROW}'
        + below("on", "next", 20) + '}>("", enter, first)'),
    "loop_until_traced": (
        ROWS, START + count("n", 50) + below("enter", "first", 20)
        + f"last, y = Loop<body = f{LOOP_HEAD}, T[?,?] out) {{{GROW}"
        + below("on", "next", 20) + "out = Identity(q)}>(n, enter, first)"),
    "loop_cut_short": (
        ROWS, START + count("n", 3) + below("enter", "first", 99)
        + f"last, y = Loop<body = f{LOOP_HEAD}, T[?,?] out) {{{GROW}"
        + below("on", "next", 99) + "out = Identity(q)}>(n, enter, first)"),
    "loop_that_grows_until": (
        ROWS, START + below("enter", "first", 20) + f"y = Loop<body = f{LOOP_HEAD}) {{"
        "p = MatMul(s, w) q = Tanh(p) next = Concat<axis = 0>(s, q) "
        + below("on", "next", 20) + '}>("", enter, first)'),
    "loop_that_slices_by_step": (
        ROWS, START + count("n", 4) + f"y = Loop<body = f{LOOP_HEAD}) {{"
        "axis = Constant<value = int64[1] {0}>() begin = Unsqueeze(i, axis) "
        "end = Constant<value = int64[1] {9}>() tail = Slice(x, begin, end) "
        f'row = ReduceSum<keepdims = 0>(tail, axis) {CELL} on = Identity(go)}}>(n, "", first)'),
    "loop_that_slices_by_data": (
        "T[40] z, T[9] x",
        count("n", 40) + "sizes = Abs(z) ends = Cast<to = 7>(sizes) y = Loop<body = "
        "f(int64 i, bool go, T[?] s) => (bool on, T[?] next) {axis = Constant<value = int64[1] "
        "{0}>() at = Unsqueeze(i, axis) end = Gather(ends, at) head = Slice(x, axis, end) "
        "last = Add(end, end) middle = Slice(x, end, last) "
        'next = Concat<axis = 0>(s, head, middle) on = Identity(go)}>(n, "", x)'),
    "loop_that_carries_its_weight": (
        ROWS, START + count("n", 5) + "y, same = Loop<body = "
        "f(int64 i, bool go, T[?,?] s, T[3,3] v) => (bool on, T[?,?] next, T[3,3] u) "
        '{p = MatMul(s, v) next = Sin(p) u = Identity(v) on = Identity(go)}>(n, "", first, w)'),
    "loops_in_a_triangle": (
        ROWS, START + count("n", 4) + "y = Loop<body = f(int64 j, bool more, T[?,?] t) => "
        f"(bool again, T[?,?] u) {{again = Identity(more) u = Loop<body = g{LOOP_HEAD}) {{{STEP}"
        'on = Identity(go)}>(j, "", t)}>(n, "", first)'),
    "loop_until_in_a_scan": (
        ROWS, "y = Scan<num_scan_inputs = 1, body = f(T[?,?] t) => (T[?,?] u) {"
        + below("enter", "t", 5) + f"u = Loop<body = g{LOOP_HEAD}) {{{GROW}"
        + below("on", "next", 15) + '}>("", enter, t)}>(x)'),
    "loop_in_a_branch": (
        ROWS, START + count("n", 5) + below("small", "x", 100) + "y = If<then_branch = t() => "
        f"(T[?,?] u) {{u = Loop<body = f{LOOP_HEAD}) {{{STEP}"
        'on = Identity(go)}>(n, "", first)}, else_branch = e() => (T[?,?] v) {v = Neg(first)}>'
        "(small)"),
    "scan_along_other_axes": (
        "T[2,5,3] x, T[3,3] w, T[2,3] first, T[3,5] z",
        "last, y = Scan<num_scan_inputs = 2, scan_input_axes = [1, -1], scan_input_directions = "
        "[1, 0], scan_output_axes = [-1], scan_output_directions = [1], body = f(T[2,3] s, "
        f"T[2,3] row, T[3] v) => (T[2,3] next, T[2,3] out) {{{CELL} out = Mul(next, v)}}>"
        "(first, x, z)"),
}
