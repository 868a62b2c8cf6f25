/* The files under server/assets/, which the build embeds. It adds README.md and the manual's pages
 * as playground/README.md and playground/docs/NAME.md. */
#pragma once

/* The text of a file, by its path there, or NULL. */
const char *asset_text(const char *name);
