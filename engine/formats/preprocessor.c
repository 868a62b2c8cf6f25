#include "engine/formats/preprocessor.h"

#include <math.h>

static bool is_on(const cJSON *config, const char *step)
{
    return !cJSON_IsFalse(json_get(config, step));
}

static double positive(Model *model, const cJSON *value, double fallback)
{
    enum { LARGEST = 1 << 20 };
    require(model,
            !value ||
                (cJSON_IsNumber(value) && value->valuedouble > 0 && value->valuedouble <= LARGEST),
            ERR_INVALID_MODEL, "%s in %s must be a positive number", value->string,
            PREPROCESSOR_FILE);
    return value ? value->valuedouble : fallback;
}

static void read_channels(Model *model, const cJSON *values, float *channels, bool divisors)
{
    for (int c = 0; values && c < MOST_CHANNELS; c++) {
        const cJSON *value = cJSON_IsArray(values) ? cJSON_GetArrayItem(values, c) : values;
        float number = (float)cJSON_GetNumberValue(value);
        require(model, !value || (isfinite(number) && (number != 0 || !divisors)),
                ERR_INVALID_MODEL, "%s in %s must hold numbers%s", values->string,
                PREPROCESSOR_FILE, divisors ? " other than 0" : "");
        channels[c] = value ? number : channels[c];
    }
}

/* A size is {height, width}, {shortest_edge} or a number. */
static double side(Model *model, const cJSON *size, const char *which)
{
    const cJSON *named = json_get(size, which);
    return positive(model,
                    !cJSON_IsObject(size) ? size
                    : named               ? named
                                          : json_get(size, "shortest_edge"),
                    0);
}

static void read_geometry(Model *model, const cJSON *config, ImageOptions *options)
{
    enum {
        STRETCHED_FROM = 384
    }; /* ConvNeXt's processor, which has crop_pct, crops only below this */
    const cJSON *size = is_on(config, "do_resize") ? json_get(config, "size") : NULL,
                *crop = is_on(config, "do_center_crop") ? json_get(config, "crop_size") : NULL;
    bool by_edge = json_get(size, "shortest_edge");
    if (!size || (by_edge && !crop && json_get(size, "longest_edge")))
        return;
    options->height = (int)side(model, crop ? crop : size, "height");
    options->width = (int)side(model, crop ? crop : size, "width");
    double share = positive(model, json_get(config, "crop_pct"), 0);
    if (!options->height || !options->width)
        return;
    if (crop) {
        options->fit = json_get(size, "height") ? FIT_STRETCH : FIT_CROP;
        options->margin = fmax(side(model, size, "height") / options->height, 1);
    } else if (share > 0 && options->height < STRETCHED_FROM) {
        options->fit = FIT_CROP;
        options->margin = fmax(floor(options->height / share) / options->height, 1);
    }
}

void preprocessor_apply(Model *model)
{
    enum { BICUBIC = 3 }; /* as Pillow numbers its filters */
    const cJSON *config = model->preprocessor;
    if (!json_get(config, "image_mean") && !json_get(config, "size"))
        return;
    ImageOptions *options = scope_copy(model->scope, &PLAIN_IMAGE, sizeof *options);
    if (is_on(config, "do_rescale"))
        options->high =
            (float)(255 * positive(model, json_get(config, "rescale_factor"), 1.0 / 255));
    if (is_on(config, "do_normalize")) {
        read_channels(model, json_get(config, "image_mean"), options->mean, false);
        read_channels(model, json_get(config, "image_std"), options->std, true);
    }
    options->cubic = cJSON_GetNumberValue(json_get(config, "resample")) == BICUBIC;
    read_geometry(model, config, options);
    for (int i = 0; i < model->info.inputs.count; i++)
        if (dtype_is_float(model->info.inputs.at[i].dtype))
            model->info.inputs.at[i].picture = options;
}
