#include "server/api/assets.h"

#include "engine/base/scope.h"

#include <string.h>

static const struct {
    const char *name, *text;
} ASSETS[] = {
#include "assets.inc"
};

const char *asset_text(const char *name)
{
    for (int i = 0; i < COUNT_OF(ASSETS); i++)
        if (!strcmp(ASSETS[i].name, name))
            return ASSETS[i].text;
    return NULL;
}
