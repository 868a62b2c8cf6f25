/* A request's body as it arrives. It takes memory for the bytes that have come, never for those
 * that were only announced. */
#pragma once

#include "engine/base/scope.h"

typedef struct {
    size_t each, all;
    atomic_size_t held; /* by all bodies now */
} BodyLimits;

/* With the first two members set, it is empty. */
typedef struct {
    Scope *scope; /* takes its failures */
    BodyLimits *limits;
    size_t packed; /* if it is being inflated, the length of the body that it comes from */
    char *bytes;
    size_t length, capacity;
    size_t announced; /* 0 if unknown */
    size_t counted;   /* against the limits */
} RequestBody;

/* Refuses a length that could not be taken. */
void body_announce(RequestBody *body, size_t length);
/* Makes room for `bytes` more and returns where they go. body_advance() then says how many came. */
char *body_room(RequestBody *body, size_t bytes);
void body_advance(RequestBody *body, size_t bytes);
void body_append(RequestBody *body, const char *bytes, size_t length);
/* The bytes, followed by the padding that a scanner needs. */
const char *body_padded(RequestBody *body);
void body_free(RequestBody *body);
