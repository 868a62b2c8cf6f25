/* The body of /v1/run or of a PUT. One scan reads the input tensors into typed buffers, and leaves
 * the rest as a skeleton of compact JSON, which is parsed only if no plan is cached for it. */
#pragma once

#include "server/api/exchange.h"
#include "server/codec/tensor_read.h"

/* With `declarations`, inputs may lack their data. Pictures are still to be decoded. */
Request *request_read(const Exchange *exchange, const Model *model, bool declarations);

/* The same in steps, for a route that has fields of its own. */
typedef struct RequestReader {
    const Model *model;
    Expected expected;
    /* If set, it is offered each field but "inputs", and returns whether it has read the value. */
    bool (*read_field)(struct RequestReader *reader, Scanner *s, const char *name);
    Role role;
    LIST(Input) inputs;
    Text skeleton;
    bool has_inputs;
} RequestReader;

/* What the model declares for a tensor of that name, as far as the caller may know. Or NULL. */
const TensorSpec *request_expects(const RequestReader *reader, const char *name);
/* Takes in the fields of the object that is the scanner's whole text. */
void request_read_object(RequestReader *reader, Scanner *s);
/* Adds an object of tensors, which lies at the place that the scope points at. */
void request_read_tensors(RequestReader *reader, Scanner *s, InputUse use);
Request *request_finish(RequestReader *reader);
