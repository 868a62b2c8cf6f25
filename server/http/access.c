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

/* NULL if neither the flag nor its twin for a file is set. */
static const char *read_key(Scope *scope, const char *flag, const char *key, const char *file)
{
    const char *source = file ? scope_printf(scope, "%s-file", flag) : flag,
               *text = file ? config_file(scope, source, file) : key;
    return text ? clean_key(scope, source, text) : NULL;
}

static bool is_same(const char *a, const char *b)
{
    return a && b ? !strcmp(a, b) : a == b;
}

static const char *copy_key(Scope *scope, const char *key)
{
    return key ? scope_printf(scope, "%s", key) : NULL;
}

void access_reload(Access *access, Scope *scratch, Scope *lasting)
{
    const HttpConfig *config = access->config;
    if (config->no_auth)
        return;
    const Keys *old = access->keys;
    Keys keys = {access->made_up
                     ? old->full
                     : read_key(scratch, "--api-key", config->api_key, config->api_key_file),
                 read_key(scratch, "--predict-key", config->predict_key, config->predict_key_file)};
    require_in(scratch, !keys.full || !is_same(keys.full, keys.predicting), ERR_INVALID_REQUEST,
               "the predicting key must differ from the main one");
    if (is_same(keys.full, old->full) && is_same(keys.predicting, old->predicting))
        return;
    keys = (Keys){copy_key(lasting, keys.full), copy_key(lasting, keys.predicting)};
    access->keys = scope_copy(lasting, &keys, sizeof keys);
}

/* A predicting key would restrict nothing if callers without any key could do everything. */
void access_init(Access *access, Scope *scope, const HttpConfig *config, bool loopback)
{
    bool needs_key = !loopback || config->predict_key || config->predict_key_file,
         made_up = needs_key && !config->no_auth && !config->api_key && !config->api_key_file;
    Keys keys = {made_up ? make_up_key(scope) : NULL};
    *access = (Access){config, loopback, made_up, scope_copy(scope, &keys, sizeof keys)};
    check_origins(scope, config->cors_origin);
    access_reload(access, scope, scope);
}

bool access_shares_with(const Access *access, const char *origin)
{
    const char *list = access->config->cors_origin;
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
           lists_host(access->config->allow_host, authority);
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

Role access_check_key(const Access *access, Scope *scope, const char *authorization)
{
    const Keys *keys = access->keys;
    if (!keys->full)
        return ROLE_FULL;
    if (!authorization || strncasecmp(authorization, "Bearer ", 7) != 0)
        scope_fail(scope, ERR_UNAUTHORIZED,
                   "this server needs the header \"Authorization: Bearer KEY\"");
    const char *guess = authorization + 7 + strspn(authorization + 7, " ");
    if (is_key(keys->full, guess))
        return ROLE_FULL;
    if (!keys->predicting || !is_key(keys->predicting, guess))
        scope_fail(scope, ERR_UNAUTHORIZED, "the key is not this server's");
    return access->config->predict_explain ? ROLE_EXPLAIN : ROLE_PREDICT;
}
