/* Reads a tensor from JSON text straight into a typed buffer. */
#pragma once

#include "engine/engine.h"
#include "server/scanner.h"

/* Takes any form: a bare value, {"dtype", "shape", "data"} or {"dtype", "shape", "b64"}.
 * The text must outlive the input. */
Input tensor_read(Scanner *s, const Path *path);
