#include "server/http/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void describe(Listener *listener)
{
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } address = {.six = {0}};
    getsockname(listener->fd, &address.any, &(socklen_t){sizeof address});
    if (address.any.sa_family == AF_INET6) {
        listener->port = ntohs(address.six.sin6_port);
        listener->loopback = IN6_IS_ADDR_LOOPBACK(&address.six.sin6_addr);
        listener->everywhere = IN6_IS_ADDR_UNSPECIFIED(&address.six.sin6_addr);
    } else {
        listener->port = ntohs(address.four.sin_port);
        listener->loopback = ntohl(address.four.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
        listener->everywhere = address.four.sin_addr.s_addr == htonl(INADDR_ANY);
    }
}

bool listener_open(Listener *listener, const char *host, int port, Error *error)
{
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM};
    int problem = getaddrinfo(host, service, &hints, &found);
    if (problem) {
        error_set(error, ERR_UNAVAILABLE, "cannot listen on %.80s: %s", host,
                  gai_strerror(problem));
        return false;
    }
    /* For a name with addresses of both kinds, clients are likelier to try IPv4. */
    const struct addrinfo *address = found;
    for (const struct addrinfo *other = found->ai_next; other && address->ai_family != AF_INET;
         other = other->ai_next)
        address = other->ai_family == AF_INET ? other : address;
    int fd = listener->fd =
        socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool open = fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) &&
                !bind(fd, address->ai_addr, address->ai_addrlen) && !listen(fd, SOMAXCONN);
    if (open)
        describe(listener);
    else
        error_set(error, ERR_UNAVAILABLE, "cannot listen on %.80s port %d: %s", host, port,
                  strerror(errno));
    if (!open && fd >= 0)
        close(fd);
    freeaddrinfo(found);
    return open;
}
