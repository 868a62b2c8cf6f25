/* The last step of fusion, for targets with a row kernel. */
#pragma once

#include "engine/compile/passes/fuser.h"

/* Whether a REDUCE of these terms gets a kernel that works along rows, and so needs no rounds. */
bool fusion_folds_rows(const Node *terms, const Target *target);

/* Takes the drafts in the order to run them. */
void fuse_rows(Fuser *f, const Target *target, bool fused);
