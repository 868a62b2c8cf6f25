/* The server's certificate, which can be replaced while connections are open. */
#pragma once

#include "server/http/config.h"

#include <microhttpd.h>

typedef struct Certificate Certificate;

typedef struct {
    const HttpConfig *config;
    Certificate *_Atomic current; /* NULL without TLS */
} Tls;

/* Reads the files, in `scratch`, which it fails if they are no matching pair. A certificate that
 * changed is kept in `lasting`, and so is the old one, which open connections still use. */
void tls_reload(Tls *tls, Scope *scratch, Scope *lasting);
/* For MHD_OPTION_ARRAY. */
struct MHD_OptionItem *tls_options(const Tls *tls, Scope *scope);
/* Gives the current certificate to a connection that has yet to shake hands. */
void tls_greet(const Tls *tls, struct MHD_Connection *connection);
