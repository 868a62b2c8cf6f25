/* Joins the groups of a loop's body that work on a few numbers each. */
#pragma once

#include "engine/compile/passes/fuser.h"

/* The most elements, or terms of a sum, that a kernel spells out one by one for one node. */
enum { TINY_ELEMENTS = 64 };

/* The drafts must be in their final order. */
void fuse_tiny(Fuser *f);
