#include "engine/formats/onnx/table.h"

#include <string.h>

extern const OnnxOp ONNX_ELEMENTWISE[], ONNX_SHAPE[], ONNX_INDEX[], ONNX_REDUCE[], ONNX_WINDOW[],
    ONNX_NORMALIZE[], ONNX_ATTENTION[], ONNX_LOSS[], ONNX_RESIZE[], ONNX_SAMPLE[], ONNX_QUANTIZE[],
    ONNX_SIGNAL[], ONNX_SELECTION[], ONNX_RECURRENT[], ONNX_DETERMINANT[], ONNX_SEQUENCE[],
    ONNX_SUPPRESSION[], ONNX_RANDOM[], ONNX_REPEAT[];

/* Each family's rows end with an empty one. */
static const OnnxOp *const FAMILIES[] = {
    ONNX_ELEMENTWISE, ONNX_SHAPE,       ONNX_INDEX,     ONNX_REDUCE,    ONNX_WINDOW,
    ONNX_NORMALIZE,   ONNX_ATTENTION,   ONNX_LOSS,      ONNX_RESIZE,    ONNX_SAMPLE,
    ONNX_QUANTIZE,    ONNX_SIGNAL,      ONNX_SELECTION, ONNX_RECURRENT, ONNX_DETERMINANT,
    ONNX_SEQUENCE,    ONNX_SUPPRESSION, ONNX_RANDOM,    ONNX_REPEAT,    NULL};

const OnnxOp *onnx_op_named(const char *name)
{
    for (const OnnxOp *const *family = FAMILIES; *family; family++)
        for (const OnnxOp *op = *family; op->name; op++)
            if (!strcmp(op->name, name))
                return op;
    return NULL;
}
