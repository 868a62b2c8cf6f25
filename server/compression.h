/* The gzip and deflate content encodings. */
#pragma once

#include "server/exchange.h"

/* Replaces the body with what its Content-Encoding hides, which --max-body limits too. Call it
 * once.
 */
void compression_inflate_body(Exchange *exchange);
/* Compresses the finished reply if the request's Accept-Encoding asks for that. */
void compression_deflate_reply(Exchange *exchange);
