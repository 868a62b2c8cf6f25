/* GET /metrics. */
#pragma once

#include "server/api/exchange.h"

Step route_metrics;
