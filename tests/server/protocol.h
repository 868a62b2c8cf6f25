/* What the tests of the three compatibility protocols share. */
#pragma once

#include "tests/server/shelf.h"

/* A POST, or without a body a GET. The reply is the whole body for a 200, and else a part of it.
 * Both have single quotes. */
typedef struct {
    const char *path, *body;
    int status;
    const char *reply;
} Dialogue;

/* Starts a server with these models:
 *     linear   LINEAR
 *     pair     float32 a [-1] and int32 n [-1, 2] give twice = 2 a and rising = n[:, 0] < n[:, 1]
 *     total    the sum of x [-1]
 *     floats, ints, bools     x [-1] as it is
 *     spectrum a complex output
 *     scaler   in versions 1 and 3, out = version * in, where both are aliases
 *     broken   which does not load */
void protocol_serve(const char *arguments);

void expect_reply(const char *label, Response response, int status, const char *reply);
void expect_dialogues(const Dialogue *dialogues, int count);
#define EXPECT_DIALOGUES(table) expect_dialogues(table, COUNT_OF(table))

/* `window_bits` are zlib's: 31 for gzip and 15 for deflate. */
Text deflated(const void *bytes, size_t length, int window_bits);
