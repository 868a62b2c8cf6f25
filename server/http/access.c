#include "server/http/access.h"

#include <ctype.h>
#include <string.h>
#include <sys/random.h>

/* Editors, shells and secret stores add white space that no header could carry. */
static const char *clean_key(Scope *scope, const char *source, const char *key)
{
    key += strspn(key, " \t\r\n");
    size_t length = strlen(key);
    while (length && isspace((unsigned char)key[length - 1]))
        length--;
    if (length == 0)
        scope_fail(scope, ERR_INVALID_REQUEST, "%s holds no key", source);
    for (size_t i = 0; i < length; i++)
        if (iscntrl((unsigned char)key[i]))
            scope_fail(scope, ERR_INVALID_REQUEST, "%s must hold one key, on one line", source);
    return scope_printf(scope, "%.*s", (int)length, key);
}

static const char *make_up_key(Scope *scope)
{
    unsigned long long random[2];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        scope_fail(scope, ERR_UNAVAILABLE, "the system gives no random bytes to make a key from");
    return scope_printf(scope, "%016llx%016llx", random[0], random[1]);
}

/* Moves to the next entry of a list with commas. Returns its length, which at the end is 0. */
static size_t next_entry(const char **list, size_t previous_length)
{
    if (!*list)
        return 0;
    *list += previous_length + strspn(*list + previous_length, ", ");
    return strcspn(*list, ", ");
}

/* People copy an origin from the address bar, with a slash at its end. */
static size_t without_slash(const char *entry, size_t length)
{
    return length - (entry[length - 1] == '/');
}

static void check_origins(Scope *scope, const char *list)
{
    for (size_t length = 0; (length = next_entry(&list, length));) {
        const char *origin = scope_printf(scope, "%.*s", (int)without_slash(list, length), list),
                   *host = strstr(origin, "://");
        if (strcmp(origin, "*") != 0 && (!host || !host[3] || strpbrk(host + 3, "/*")))
            scope_fail(scope, ERR_INVALID_REQUEST,
                       "--cors-origin takes * or origins such as https://app.example:8443, not "
                       "\"%.100s\"",
                       origin);
    }
}

void access_init(Access *access, Scope *scope, const HttpConfig *config, bool loopback)
{
    *access = (Access){loopback, .allowed_hosts = config->allow_host,
                       .cors_origins = config->cors_origin};
    check_origins(scope, access->cors_origins);
    if (config->no_auth)
        return;
    if (config->api_key_file)
        access->key = clean_key(scope, "--api-key-file",
                                config_file(scope, "--api-key-file", config->api_key_file));
    else if (config->api_key)
        access->key = clean_key(scope, "--api-key", config->api_key);
    else if ((access->made_up = !loopback))
        access->key = make_up_key(scope);
}

bool access_shares_with(const Access *access, const char *origin)
{
    const char *list = access->cors_origins;
    for (size_t length = 0; (length = next_entry(&list, length));) {
        size_t compared = without_slash(list, length);
        if (*list == '*' || (compared == strlen(origin) && !strncasecmp(list, origin, compared)))
            return true;
    }
    return false;
}

/* Whether a list with commas holds the name in "name" or "name:port". */
static bool lists_host(const char *list, const char *authority)
{
    const char *bracket = *authority == '[' ? strchr(authority, ']') : NULL;
    size_t length = bracket ? (size_t)(bracket + 1 - authority) : strcspn(authority, ":");
    const char *port = authority + length;
    if (*port && (*port != ':' || port[1 + strspn(port + 1, "0123456789")]))
        return false;
    for (size_t entry = 0; (entry = next_entry(&list, entry));)
        if ((entry == length || entry == strlen(authority)) && !strncasecmp(list, authority, entry))
            return true;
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
    if (origin && !access_shares_with(access, origin) &&
        (!scheme_end || !is_own(access, scheme_end + 3)))
        scope_fail(scope, ERR_FORBIDDEN,
                   "the Origin \"%.80s\" is not this machine; --cors-origin admits it", origin);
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
