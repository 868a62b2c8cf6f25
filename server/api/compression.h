/* The gzip and deflate content encodings. */
#pragma once

#include "server/api/exchange.h"

/* Whether the body has a Content-Encoding. One that is not known fails the scope. */
bool compression_hides_body(Exchange *exchange);
/* Replaces the body with what its Content-Encoding hides, within the limits on bodies. Call it
 * once, before the route starts. */
void compression_inflate_body(Exchange *exchange);
/* Compresses the finished reply if the request's Accept-Encoding asks for that. */
void compression_deflate_reply(Exchange *exchange);
