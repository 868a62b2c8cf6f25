/* Requests that keep a server busy, and its metrics, by which tests wait for it without a clock. */
#pragma once

#include "tests/server/client.h"

#define RUN "POST /v1/run"
#define DEVICE_QUEUE "queue_depth{queue=\"device\"}"
#define BUSY_WORKERS "device_busy_workers{device=\"0\"}"
#define DISPATCHES "device_dispatches_total{device=\"0\"}"

/* Minutes of work at the least. It lacks the braces, so that more fields can follow. */
#define ENDLESS                                                                                    \
    "'inputs': {'x': [1]}, 'iterate': {'steps': 1000000, 'carry': {'x': 'next'}}, 'nodes': ["      \
    "{'name': 'wide', 'op': 'Tile', 'inputs': ['x'], 'attrs': {'reps': [1000000]}},"               \
    "{'name': 'sums', 'op': 'Cumsum', 'inputs': ['wide']},"                                        \
    "{'name': 'next', 'op': 'Min', 'inputs': ['sums'], 'attrs': {'keepDims': true}}]"

/* "--device gl" or "--device cpu", for the rows of a test. */
const char *device_flag(int row);
const char *negation_of(const char *x);
void expect_service(void);

/* Each returns a socket whose reply is yet to be read. */
int send_run(const char *body);
/* Returns once it waits in the device's queue. */
int send_queued(const char *body);
/* On an idle server, returns once a worker has taken it. Closing the socket frees the worker. */
int occupy_worker(void);
/* Announces a body, which the server has yet to ask for or to refuse. */
int announce_body(size_t length);
/* Reads the reply and closes the socket. */
Response finish_request(int fd);

/* The value of a series, named without "gradserve_" and with its labels. 0 if it is absent. */
double metric(const char *series);
void await_metric(const char *series, double least, double greatest);
