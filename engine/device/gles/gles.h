/* Runs programs in the GLES 3.1 context that is current on the calling thread. */
#pragma once

#include "engine/device/device.h"

/* The objects that live in one context. */
typedef struct Gles Gles;

/* Fills in a device's names and numbers. */
void gles_describe(Device *device);

/* Returns NULL when out of memory. A robust context is one that reports resets. */
Gles *gles_create(const Device *device, bool robust, uint64_t era);
bool gles_is_lost(Gles *gles);
bool gles_run(Gles *gles, Run *run);
bool gles_precompile(Gles *gles, const KernelDefinition *definition, Error *error);
bool gles_collect(Gles *gles, Run *run);
size_t gles_working_bytes(const Gles *gles);
void gles_free_working_memory(Gles *gles);
void *gles_keep(Gles *gles, const Word *data, size_t bytes);
/* Both take NULL for a context that could not be made. */
void gles_discard(Gles *gles, void *kept);
void gles_destroy(Gles *gles);
