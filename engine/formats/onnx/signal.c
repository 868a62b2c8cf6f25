/* ONNX's Fourier transforms and windows. A last axis of 2 holds the parts of complex numbers. */
#include "engine/formats/onnx/call.h"

#include <math.h>

static Node *with_length(Graph *g, Node *x, int axis, int length)
{
    IndexMap map = map_aligned(x->shape, x->shape);
    map.loop.dim[axis] = length;
    return view(g, x, &map);
}

/* Transforms along the last axis but one. */
static Node *transformed(Graph *g, OnnxCall *c, Node *x, bool inverse)
{
    int last = x->shape.rank - 1;
    require(c, x->shape.dim[last] == 1 || x->shape.dim[last] == 2, ERR_SHAPE_MISMATCH,
            "the last axis must have one part or two");
    Value z = value_of_pairs(g, with_length(g, x, last, 2));
    require(c, x->dtype == DT_FLOAT32, ERR_UNSUPPORTED_MODEL,
            "transforms of float64 are not supported");
    z = lowering_call(c->l, inverse ? "IFFT" : "FFT", &z, 1, NO_ATTRS).at[0];
    return OP(c->l, "Pack", IN(z.real, z.imag), WITH({"axis", a_number(-1)}));
}

/* The real signal of so many points whose spectrum starts with these bins. Each bin that has a
 * mirror image counts twice. */
static Node *from_half_spectrum(Graph *g, OnnxCall *c, Node *bins, int length)
{
    int axis = bins->shape.rank - 2;
    bins = with_length(g, with_length(g, bins, axis, length / 2 + 1), axis, length);
    Node *k = positions(g, SHAPE(length, 1)),
         *alone = logical_or(g, is_zero(g, k), equal(g, add(g, k, k), like(g, k, length)));
    return slice_axis(g, transformed(g, c, where(g, alone, bins, scale(g, bins, 2)), true),
                      axis + 1, 0, 1);
}

static Node *dft(Graph *g, OnnxCall *c)
{
    Node *x = onnx_input(c, 0, 2, MAX_RANK);
    int rank = x->shape.rank,
        axis = onnx_axis(c, onnx_scalar(c, 2, onnx_int(c, "axis", c->opset < 20 ? 1 : -2)), rank);
    require(c, axis < rank - 1, ERR_SHAPE_MISMATCH, "the last axis holds the parts");
    bool inverse = onnx_int(c, "inverse", 0), onesided = onnx_int(c, "onesided", 0);
    int given = x->shape.dim[axis],
        length =
            onnx_size(c, onnx_scalar(c, 1, inverse && onesided ? 2.0 * (given - 1) : given), 1);
    x = move_axis(g, x, axis, rank - 2);
    Node *y = inverse && onesided ? from_half_spectrum(g, c, x, length)
                                  : transformed(g, c, with_length(g, x, rank - 2, length), inverse);
    return move_axis(g, onesided && !inverse ? with_length(g, y, rank - 2, length / 2 + 1) : y,
                     rank - 2, axis);
}

static Node *stft(Graph *g, OnnxCall *c)
{
    Node *x = onnx_input(c, 0, 2, 3), *window = c->x[2];
    x = around(g, x, 1, 2);
    int step = onnx_size(c, onnx_scalar(c, 1, 0), 1),
        length = onnx_size(c, onnx_scalar(c, 3, window ? window->size : x->shape.dim[1]), 1);
    int frames = onnx_size(c, x->shape.dim[1] - length, 0) / step + 1;
    IndexMap map = map_constant(SHAPE(x->shape.dim[0], frames, length, x->shape.dim[2]), x->shape);
    map.step[0][0] = map.step[1][2] = map.step[2][3] = 1;
    map.step[1][1] = step;
    x = view(g, x, &map);
    Node *y =
        transformed(g, c, window ? mul(g, x, onnx_reshape(c, window, SHAPE(length, 1))) : x, false);
    return onnx_int(c, "onesided", 1) ? with_length(g, y, 2, length / 2 + 1) : y;
}

enum { HANN, HAMMING, BLACKMAN };

static Node *cosine_window(Graph *g, OnnxCall *c)
{
    static const double terms[][3] = {
        [HANN] = {0.5, -0.5}, [HAMMING] = {25.0 / 46, -21.0 / 46}, [BLACKMAN] = {0.42, -0.5, 0.08}};
    DType dtype = onnx_dtype(c, "output_datatype", DT_FLOAT32);
    int size = onnx_size(c, onnx_scalar(c, 0, 0), 0);
    Node *place = cast(g, positions(g, SHAPE(size)), dtype == DT_FLOAT64 ? dtype : DT_FLOAT32);
    Node *angle = scale(g, place, 2 * M_PI / (size - !onnx_int(c, "periodic", 1))),
         *total = like(g, angle, terms[c->variant][0]);
    for (int k = 1; k < 3; k++)
        total = add(g, total, scale(g, apply(g, FN_cos, scale(g, angle, k)), terms[c->variant][k]));
    return cast(g, total, dtype);
}

static double mel_of(Number hertz)
{
    return 2595 * log10(1 + (double)hertz / 700);
}

/* Each band is a triangle over whole bins, which peaks where its neighbours end. */
static Node *mel_weight_matrix(Graph *g, OnnxCall *c)
{
    enum { MOST_BANDS = 1 << 16 };
    int bands = onnx_size(c, onnx_scalar(c, 0, 0), 0),
        length = onnx_size(c, onnx_scalar(c, 1, 0), 0), bins = length / 2 + 1;
    require(c, bands <= MOST_BANDS, ERR_LIMIT_EXCEEDED, "%d bands pass the limit of %d", bands,
            MOST_BANDS);
    double low = mel_of(onnx_scalar(c, 3, 0)),
           step = (mel_of(onnx_scalar(c, 4, 0)) - low) / (bands + 2),
           rate = (double)onnx_scalar(c, 2, 0);
    Tensor edges = tensor_reserve(c->scope, DT_INT32, SHAPE(bands + 2));
    for (int i = 0; i < bands + 2; i++) {
        double bin = floor((length + 1) * 700 * (pow(10, (low + i * step) / 2595) - 1) / rate);
        require(c, step >= 0 && bin >= 0 && bin <= bins, ERR_INVALID_VALUE,
                "the edges must rise, between 0 and half of the sample rate");
        edges.data[i].i = (int)bin;
    }
    DType dtype = onnx_dtype(c, "output_datatype", DT_FLOAT32),
          real = dtype == DT_FLOAT64 ? dtype : DT_FLOAT32;
    Node *all = cast(g, constant(g, &edges), real), *peak = slice_axis(g, all, 0, 1, bands),
         *past = sub(g, cast(g, positions(g, SHAPE(bins, 1)), real), peak);
    Node *foot = where(g, is_positive(g, past), slice_axis(g, all, 0, 2, bands),
                       slice_axis(g, all, 0, 0, bands));
    Node *width = maximum(g, apply(g, FN_abs, sub(g, foot, peak)), like(g, foot, 1));
    return cast(g, apply(g, FN_relu, divide(g, sub(g, width, apply(g, FN_abs, past)), width)),
                dtype);
}

// clang-format off
const OnnxOp ONNX_SIGNAL[] = {
    {"DFT", dft, "F?kk", "axis inverse onesided"},
    {"STFT", stft, "Fk?Fk", "onesided"},
    {"HannWindow", cosine_window, "k", "output_datatype periodic", HANN},
    {"HammingWindow", cosine_window, "k", "output_datatype periodic", HAMMING},
    {"BlackmanWindow", cosine_window, "k", "output_datatype periodic", BLACKMAN},
    {"MelWeightMatrix", mel_weight_matrix, "kkkkk", "output_datatype"},
    {0},
};
// clang-format on
