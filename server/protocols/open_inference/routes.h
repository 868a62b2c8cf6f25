/* The first steps of the Open Inference Protocol, with Triton's extensions. */
#pragma once

#include "server/api/exchange.h"

Step oip_live, oip_ready, oip_server, oip_model_ready, oip_metadata, oip_config, oip_infer;
Step oip_index, oip_load, oip_unload, oip_statistics;
