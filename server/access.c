#include "server/access.h"

#include <stdio.h>
#include <string.h>
#include <sys/random.h>

bool access_init(Access *access, const Options *options, bool loopback)
{
    *access =
        (Access){loopback, options->no_auth ? NULL : options->api_key, options->allow_host, ""};
    if (loopback || access->key || options->no_auth)
        return true;
    unsigned long long random[2];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return false;
    snprintf(access->made_up_key, sizeof access->made_up_key, "%016llx%016llx", random[0],
             random[1]);
    access->key = access->made_up_key;
    return true;
}

/* Whether a list with commas holds the name in "name" or "name:port". */
static bool lists_host(const char *list, const char *authority)
{
    const char *bracket = *authority == '[' ? strchr(authority, ']') : NULL;
    size_t length = bracket ? (size_t)(bracket + 1 - authority) : strcspn(authority, ":");
    const char *port = authority + length;
    if (*port && (*port != ':' || port[1 + strspn(port + 1, "0123456789")]))
        return false;
    for (size_t entry; list && *list; list += entry + strspn(list + entry, ", ")) {
        entry = strcspn(list, ", ");
        if ((entry == length || entry == strlen(authority)) && entry &&
            !strncasecmp(list, authority, entry))
            return true;
    }
    return false;
}

static bool is_own(const Access *access, const char *authority)
{
    return lists_host("127.0.0.1,localhost,[::1]", authority) ||
           lists_host(access->allowed_hosts, authority);
}

void access_check_origin(const Access *access, Scope *scope, const char *host, const char *origin)
{
    if (!access->loopback)
        return;
    if (host && !is_own(access, host))
        scope_fail(scope, ERR_FORBIDDEN,
                   "the Host \"%.80s\" is not this machine; --allow-host admits it", host);
    const char *scheme_end = origin ? strstr(origin, "://") : NULL;
    if (origin && (!scheme_end || !is_own(access, scheme_end + 3)))
        scope_fail(scope, ERR_FORBIDDEN, "the Origin \"%.80s\" is not this machine", origin);
}

/* Takes a time that depends only on the length of the guess. */
static bool is_key(const char *key, const char *guess)
{
    size_t length = strlen(key), guessed = strlen(guess);
    volatile size_t differences = length ^ guessed;
    for (size_t i = 0; i < guessed; i++)
        differences |= (unsigned char)(guess[i] ^ key[i % length]);
    return differences == 0;
}

void access_check_key(const Access *access, Scope *scope, const char *authorization)
{
    if (!access->key)
        return;
    if (!authorization || strncasecmp(authorization, "Bearer ", 7) != 0)
        scope_fail(scope, ERR_UNAUTHORIZED,
                   "this server needs the header \"Authorization: Bearer KEY\"");
    if (!is_key(access->key, authorization + 7 + strspn(authorization + 7, " ")))
        scope_fail(scope, ERR_UNAUTHORIZED, "the key is not this server's");
}
