/* The first steps of UM-Bridge. */
#pragma once

#include "server/api/exchange.h"

Step um_info, um_model_info, um_input_sizes, um_output_sizes, um_refuse_shared_memory;
Step um_evaluate, um_gradient, um_apply_jacobian, um_apply_hessian;
