/* Memory that is mapped for large data, and known by its address. Any thread may call. */
#pragma once

#include "engine/base/scope.h"

/* Maps part of a file for reading until the scope is freed, or with a descriptor of -1 gives
 * ordinary memory. NULL, with errno, if it cannot. Nobody else may be able to change the file: a
 * read past its end would kill the process. */
void *mapping_open(Scope *scope, int fd, size_t offset, size_t bytes);
bool mapping_holds(const void *address);
/* If these bytes are mapped from a file, they leave the process's resident memory until they are
 * next read. Other memory is left alone. */
void mapping_give_back(const void *address, size_t bytes);
