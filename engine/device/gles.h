/* Runs programs in the GLES 3.1 context that is current on the calling thread. */
#pragma once

#include "engine/device/device.h"

/* The objects that live in one context. */
typedef struct Gles Gles;

/* Fills in a device's names and numbers. */
void gles_describe(Device *device, bool minimum_limits);

/* Returns NULL when out of memory. */
Gles *gles_create(const Device *device);
bool gles_run(Gles *gles, Run *run);
bool gles_collect(Gles *gles, Run *run);
void *gles_keep(const Word *data, size_t bytes);
void gles_discard(void *kept);
void gles_destroy(Gles *gles);
