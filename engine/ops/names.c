#include "engine/ops/names.h"

#include <ctype.h>
#include <string.h>

extern const Op ELEMENTWISE_OPS[];

/* What NumPy, SciPy, PyTorch, ONNX and TensorFlow call an op. A formula takes the `same` names,
 * which mean just what the op does. Those that are only `near` are for suggestions. */
// clang-format off
static const struct {
    const char *op, *same, *near;
} OTHER_NAMES[] = {
    {"Abs", "absolute fabs", "magnitude"}, {"Neg", "negative negate"}, {"Round", "rint"}, {"Ceil", "ceiling"},
    {"Sign", "", "sgn signum"}, {"Sqrt", "", "squareroot root"}, {"Reciprocal", "", "recip"},
    {"Exp", "", "exponential"}, {"Log", "ln", "logarithm"}, {"Sin", "", "sine"}, {"Cos", "", "cosine"},
    {"Asin", "arcsin"}, {"Acos", "arccos"}, {"Atan", "arctan"}, {"Atan2", "arctan2"},
    {"Asinh", "arcsinh"}, {"Acosh", "arccosh"}, {"Atanh", "arctanh"},
    {"Lgamma", "gammaln", "loggamma"}, {"Digamma", "psi"}, {"Sigmoid", "expit logistic"},
    {"ClipByValue", "", "clip clamp"}, {"Select", "", "if cond ifelse"}, {"Cast", "", "astype convert to"},
    {"Add", "plus", "addv2 biasadd"}, {"Sub", "subtract minus"}, {"Multiply", "times"},
    {"RealDiv", "divide truedivide truediv"}, {"FloorDiv", "", "floordivide"}, {"Mod", "remainder floormod", "modulo rem"},
    {"Pow", "", "power"}, {"Equal", "eq", "equals"}, {"NotEqual", "ne"}, {"Less", "lt", "lessthan"},
    {"LessEqual", "le lessorequal"}, {"Greater", "gt", "greaterthan"}, {"GreaterEqual", "ge greaterorequal"},
    {"LogicalAnd", "", "and"}, {"LogicalOr", "", "or"}, {"LogicalNot", "", "not"}, {"NotEqual", "", "xor logicalxor"},
    {"Fill", "", "full zeros ones constant const constantofshape"}, {"Range", "", "arange iota"},
    {"RandomUniform", "", "rand random uniform random.rand random.random random.uniform"},
    {"RandomStandardNormal", "", "randn normal randomnormal random.randn random.normal"},
    {"Identity", "", "copy"}, {"Reshape", "", "view flatten ravel squeeze"}, {"ExpandDims", "", "unsqueeze"},
    {"Transpose", "", "permute swapaxes moveaxis"}, {"BroadcastTo", "", "broadcast expand"},
    {"Concat", "concatenate cat", "concatv2 hstack vstack"}, {"Pack", "stack"}, {"Unpack", "unstack", "unbind"},
    {"SplitV", "", "chunk"}, {"Reverse", "flip"}, {"Tile", "", "repeat"},
    {"Sum", "reducesum", "total"}, {"Prod", "reduceprod", "product"}, {"Mean", "reducemean", "average avg"},
    {"Max", "reducemax", "amax"}, {"Min", "reducemin", "amin"}, {"LogSumExp", "reducelogsumexp"},
    {"Sort", "", "argsort"}, {"GatherV2", "", "take embedding index indexselect"}, {"ScatterNd", "", "scatter"},
    {"Where", "argwhere", "nonzero"}, {"BatchMatMul", "mm bmm", "dot gemm dense linear"},
    {"Inverse", "inv linalg.inv", "matrixinverse"}, {"Solve", "linalg.solve"}, {"Cholesky", "", "chol"},
    {"TriangularSolve", "", "solvetriangular"}, {"LogDet", "", "det slogdet determinant"}, {"Eigh", "", "eig eigvalsh"},
    {"Conv2D", "", "conv convolution"}, {"Conv2DBackpropInput", "", "convtranspose conv2dtranspose deconv"},
    {"DepthwiseConv2dNative", "depthwiseconv2d"}, {"MaxPool", "", "maxpool2d maxpooling2d"},
    {"AvgPool", "", "averagepool avgpool2d averagepooling2d"}, {"FusedBatchNorm", "", "batchnorm batchnormalization"},
    {"ResizeBilinear", "", "resize interpolate upsample"}, {"NonMaxSuppressionV3", "", "nms nonmaxsuppression"},
    {"FFT", "fft.fft", "dft"}, {"IFFT", "fft.ifft"}, {"Loop", "", "while for scan whileloop foriloop"},
    {"Grad", "vjp", "gradient gradients derivative backward"}, {"Jacobian", "", "jacfwd jacrev hessian"},
    {"StopGradient", "detach"},
};
// clang-format on

static const char LEFT_OUT[] =
    "StaticRegexReplace StringNGrams StringSplit StringToHashBucketFast Draw FromPixels";

/* Whether the word is the first of the list. */
static bool is_spelt_as(const char *word, const char *list)
{
    for (;; word++, list++) {
        word += *word == '_' ? strspn(word, "_") : 0;
        list += *list == '_';
        if (!*word || !*list || *list == ' ')
            return !*word && (!*list || *list == ' ');
        if (tolower((unsigned char)*word) != tolower((unsigned char)*list))
            return false;
    }
}

bool is_spelt_among(const char *word, const char *list)
{
    for (; list && *list; list = strchr(list, ' '), list = list ? list + 1 : NULL)
        if (is_spelt_as(word, list))
            return true;
    return false;
}

/* Most names differ at once, which saves a call. */
static bool is_same(const char *a, const char *b)
{
    return *a == *b && !strcmp(a, b);
}

static const Op *find(const char *name, bool (*matches)(const char *, const char *))
{
    for (const Op *const *family = OP_FAMILIES; *family; family++)
        for (const Op *op = *family; op->name; op++)
            if (matches(name, op->name) || (op->alias && matches(name, op->alias)))
                return op;
    return NULL;
}

const Op *op_spelt(const char *name)
{
    const Op *op = find(name, is_spelt_as);
    for (int i = 0; !op && i < COUNT_OF(OTHER_NAMES); i++)
        if (is_spelt_among(name, OTHER_NAMES[i].same))
            op = find(OTHER_NAMES[i].op, is_same);
    return op;
}

bool op_is_elementwise(const Op *op)
{
    const Op *row = ELEMENTWISE_OPS;
    while (row->name && row != op)
        row++;
    return row->name;
}

static char *folded(Scope *scope, const char *name, size_t length)
{
    char *text = scope_alloc(scope, length + 1), *end = text;
    for (size_t i = 0; i < length; i++)
        if (name[i] != '_')
            *end++ = (char)tolower((unsigned char)name[i]);
    return text;
}

void op_suggestion_offer(OpSuggestion *s, const char *names, const char *meant)
{
    while (names && *names) {
        size_t length = strcspn(names, " ");
        const char *name = folded(s->scope, names, length);
        suggestion_offer(&s->among, name);
        if (s->among.nearest == name)
            s->meant = meant ? meant : scope_printf(s->scope, "%.*s", (int)length, names);
        names += length + (names[length] == ' ');
    }
}

OpSuggestion op_suggestion(Scope *scope, const char *typed)
{
    enum { LONGEST = 80 };
    OpSuggestion s = {scope, typed, {folded(scope, typed, strnlen(typed, LONGEST))}};
    for (const Op *const *family = OP_FAMILIES; *family; family++) {
        for (const Op *op = *family; op->name; op++) {
            op_suggestion_offer(&s, op->name, NULL);
            op_suggestion_offer(&s, op->alias, NULL);
        }
    }
    for (int i = 0; i < COUNT_OF(OTHER_NAMES); i++) {
        const Op *op = find(OTHER_NAMES[i].op, is_same);
        const char *usual = op->alias ? op->alias : op->name;
        op_suggestion_offer(&s, OTHER_NAMES[i].same, usual);
        if (is_spelt_among(typed, OTHER_NAMES[i].near))
            op_suggestion_offer(&s, OTHER_NAMES[i].near, usual);
    }
    return s;
}

/* Ops are many and their names short, so near means one edit in four letters, or two letters
 * swapped. */
static bool is_near(const Suggestion *s)
{
    size_t typed = strlen(s->typed), nearest = strlen(s->nearest);
    bool swapped = s->distance == 1 && typed == nearest && strspn(s->nearest, s->typed) == typed &&
                   strspn(s->typed, s->nearest) == typed;
    return swapped || 4 * (size_t)s->distance <= MAX(typed, nearest);
}

void op_fail_unknown(const OpSuggestion *s, const char *noun)
{
    require(s, !is_one_of(s->typed, LEFT_OUT), ERR_UNKNOWN_OP,
            "the TensorFlow.js kernel %s is left out, as gradserve has no string tensors and no "
            "canvas",
            s->typed);
    fail(s, ERR_UNKNOWN_OP, "there is no %s \"%.80s\"%s", noun, s->typed,
         s->meant && is_near(&s->among)
             ? suggestion_text(s->scope, &(Suggestion){.nearest = s->meant})
         : strcmp(noun, "op") != 0 ? "; GET /v1/ops lists the ops"
                                   : "; GET /v1/ops lists them");
}

const Op *op_named(Scope *scope, const char *name)
{
    const Op *op = find(name, is_same);
    if (op)
        return op;
    OpSuggestion suggestion = op_suggestion(scope, name);
    op_fail_unknown(&suggestion, "op");
}
