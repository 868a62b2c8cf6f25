/* What a request does about kernels that are not yet compiled. */
#pragma once

typedef enum {
    COMPILE_AUTO,  /* it is interpreted meanwhile, unless waiting is quicker */
    COMPILE_WAIT,  /* it waits for them */
    COMPILE_NEVER, /* it is always interpreted */
} CompileMode;
