/* POST /v1/models/NAME:explain */
#pragma once

#include "server/api/exchange.h"

Step route_explain;
