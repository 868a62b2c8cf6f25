/* All that a plan depends on, as bytes. */
#pragma once

#include "engine/base/lru.h"
#include "engine/engine.h"

LruKey plan_key(Scope *scope, const Request *request);
