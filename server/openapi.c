/* GET /openapi.json */
#include "server/exchange.h"

void route_openapi(Exchange *exchange)
{
    fail(exchange, ERR_UNSUPPORTED, "this build has no OpenAPI description");
}
