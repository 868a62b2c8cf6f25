/* libmicrohttpd reads its certificate only as it starts. Later ones go to each new connection's
 * GnuTLS session. */
#include "server/http/tls.h"

#include <gnutls/gnutls.h>
#include <string.h>

struct Certificate {
    char *chain, *key; /* in PEM */
    gnutls_certificate_credentials_t credentials;
};

static void free_credentials(void *argument)
{
    const Certificate *certificate = argument;
    if (certificate->credentials)
        gnutls_certificate_free_credentials(certificate->credentials);
}

static gnutls_datum_t datum_of(char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

static Certificate *parse(Scope *scope, const char *chain, const char *key)
{
    Certificate *c = NEW(scope, Certificate, 1);
    *c = (Certificate){scope_printf(scope, "%s", chain), scope_printf(scope, "%s", key)};
    scope_defer(scope, free_credentials, c);
    gnutls_datum_t texts[] = {datum_of(c->chain), datum_of(c->key)};
    int result = gnutls_certificate_allocate_credentials(&c->credentials);
    if (result >= 0)
        result = gnutls_certificate_set_x509_key_mem(c->credentials, &texts[0], &texts[1],
                                                     GNUTLS_X509_FMT_PEM);
    require_in(scope, result >= 0, ERR_INVALID_REQUEST,
               "--tls-cert and --tls-key must be a matching pair in PEM, without a passphrase: %s",
               gnutls_strerror(result));
    return c;
}

void tls_reload(Tls *tls, Scope *scratch, Scope *lasting)
{
    if (!tls->config->tls_cert)
        return;
    const char *chain = config_file(scratch, "--tls-cert", tls->config->tls_cert),
               *key = config_file(scratch, "--tls-key", tls->config->tls_key);
    const Certificate *old = tls->current;
    if (old && !strcmp(old->chain, chain) && !strcmp(old->key, key))
        return;
    parse(scratch, chain, key); /* so that a bad pair leaves nothing behind */
    tls->current = parse(lasting, chain, key);
}

struct MHD_OptionItem *tls_options(const Tls *tls, Scope *scope)
{
    const Certificate *c = tls->current;
    struct MHD_OptionItem options[] = {
        {c ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, c ? c->chain : NULL},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, c ? c->key : NULL},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END}};
    return scope_copy(scope, options, sizeof options);
}

void tls_greet(const Tls *tls, struct MHD_Connection *connection)
{
    const Certificate *c = tls->current;
    if (c)
        gnutls_credentials_set(
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session,
            GNUTLS_CRD_CERTIFICATE, c->credentials);
}
