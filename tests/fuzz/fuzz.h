/* The fuzzers are one libFuzzer program, in which --target=NAME picks what the inputs go to. */
#pragma once

#include "engine/engine.h"

/* One input, on its way to a target. A failure of the scope is a refusal, which is no finding. */
typedef struct {
    Scope *scope;
    const char *bytes; /* followed by SCANNER_PADDING NUL bytes */
    size_t length;
} Trial;

typedef void Fuzzer(const Trial *trial);
Fuzzer fuzz_tensor, fuzz_formula, fuzz_tfjs_model, fuzz_stored_model, fuzz_onnx_model;
Fuzzer fuzz_request, fuzz_tf_serving, fuzz_open_inference, fuzz_um_bridge, fuzz_http;

/* Reports a finding. */
_Noreturn void fuzz_fail(const char *format, ...) PRINTF_LIKE(1);
/* It is a finding if the text is not JSON. The bare NaN and Infinity may be in it. */
void fuzz_require_json(const char *text, size_t length);

/* A folder that lasts as long as the program. */
const char *fuzz_folder(void);
/* One of several engines, which plan for different devices but run no kernels. An input picks its
 * own by its length. */
enum { FUZZ_ENGINES = 4, FUZZ_MAX_NODES = 4000 };
Engine *fuzz_engine(size_t choice);
/* Submits a job, unless it is complete, and waits for it. Its failure is the scope's. */
void fuzz_finish(Scope *scope, Job *job);
