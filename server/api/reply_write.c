#include "server/api/reply_write.h"

#include "server/codec/tensor_write.h"

#include <string.h>

static void write_profile(Text *json, const Profile *profile)
{
    int interpreted = 0;
    for (int i = 0; i < profile->kernel_count; i++)
        interpreted += profile->kernels[i].interpreted;
    text_add(json, ",\"profile\":{\"device\":");
    text_quote(json, profile->device_name);
    text_printf(json, ",\"way\":\"%s\",\"exactSizes\":%s",
                !interpreted                           ? "compiled"
                : interpreted == profile->kernel_count ? "interpreted"
                                                       : "mixed",
                profile->exact_sizes ? "true" : "false");
    text_printf(json,
                ",\"phasesMs\":{\"plan\":%.3f,\"queue\":%.3f,\"compile\":%.3f,"
                "\"device\":%.3f},\"kernels\":[",
                1e3 * profile->plan, 1e3 * profile->queue, 1e3 * profile->compile,
                1e3 * profile->device);
    for (int i = 0; i < profile->kernel_count; i++) {
        const KernelProfile *kernel = &profile->kernels[i];
        text_printf(json,
                    "%s{\"kind\":\"%s\",\"way\":\"%s\",\"ms\":%.4f,\"flops\":%.0f,\"bytes\":%.0f,"
                    "\"nodes\":[",
                    i ? "," : "", kernel->kind, kernel->interpreted ? "interpreted" : "compiled",
                    1e3 * kernel->seconds, kernel->flops, kernel->bytes);
        for (int k = 0; k < kernel->node_count; k++) {
            text_add(json, k ? "," : "");
            text_quote(json, kernel->nodes[k]);
        }
        text_add(json, "]}");
    }
    text_add(json, "]}");
}

void reply_write(Text *json, const Reply *reply)
{
    static const char *const sections[SECTION_COUNT] = {"outputs", "gradients", "trace",
                                                        "attributions"};
    size_t bound = 256;
    for (int i = 0; i < reply->result_count; i++)
        bound += 6 * strlen(reply->results[i].name) +
                 tensor_write_bound(&reply->results[i].tensor, reply->base64);
    text_room(json, bound);

    text_add(json, "{\"outputs\":{");
    for (int i = 0; i < reply->result_count && sections[reply->results[i].section]; i++) {
        const Result *result = &reply->results[i];
        if (result->section != (i ? result[-1].section : SECTION_OUTPUTS)) {
            text_add(json, "},\"");
            text_add(json, sections[result->section]);
            text_add(json, "\":{");
        } else if (i) {
            text_add(json, ",");
        }
        text_quote(json, result->name);
        text_add(json, ":");
        tensor_write(json, &result->tensor, reply->base64);
    }
    text_add(json, "}");
    if (reply->profile)
        write_profile(json, reply->profile);
    if (reply->steps)
        text_printf(json, ",\"steps\":%d", reply->steps);
    if (reply->dry_run)
        text_printf(json, ",\"plan\":{\"kernels\":%d,\"bytes\":%zu,\"flops\":%.0f}", reply->kernels,
                    reply->bytes, reply->flops);
}
