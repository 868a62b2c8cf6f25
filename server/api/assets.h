/* The files under server/assets/, which the build embeds. */
#pragma once

/* The text of a file, by its path there, or NULL. */
const char *asset_text(const char *name);
