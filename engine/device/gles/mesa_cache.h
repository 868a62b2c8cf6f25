/* Mesa's cache of shaders on disk. */
#pragma once

/* Keeps a full disk from killing the process. Call it before EGL is initialised, and before other
 * threads start. */
void mesa_cache_make_safe(void);
