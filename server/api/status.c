/* The routes that tell about the server. */
#include "server/api/routes.h"

void route_health(Exchange *exchange)
{
    text_add(&exchange->reply, "{\"status\":\"ok\"}\n");
}

/* The server listens only once its workers are up, and refuses this route while it stops. */
void route_ready(Exchange *exchange)
{
    require(exchange, store_settled(exchange->services->store), ERR_UNAVAILABLE,
            "the models are still loading");
    text_add(&exchange->reply, "{\"status\":\"ready\"}\n");
}

void route_ops(Exchange *exchange)
{
    text_add(&exchange->reply, "{\"ops\":");
    engine_describe_ops(&exchange->reply);
    text_add(&exchange->reply, "}\n");
}

void route_devices(Exchange *exchange)
{
    Text *json = &exchange->reply;
    text_add(json, "{\"devices\":[");
    DeviceStatus device;
    for (int i = 0; engine_device(exchange->services->engine, i, &device); i++) {
        text_add(json, i ? ",{\"name\":" : "{\"name\":");
        text_quote(json, device.name);
        text_add(json, ",\"driver\":");
        text_quote(json, device.driver);
        text_printf(
            json,
            ",\"software\":%s,\"workers\":%d,\"runs\":%llu,\"batched\":%llu,\"dispatches\":%llu,"
            "\"interpreted\":%llu,\"compiling\":%d,\"shadersCompiled\":%llu,"
            "\"weightBytesUploaded\":%llu}",
            device.software ? "true" : "false", device.workers, (unsigned long long)device.jobs,
            (unsigned long long)device.batched, (unsigned long long)device.dispatches,
            (unsigned long long)device.interpreted, device.compiling,
            (unsigned long long)device.shaders_compiled,
            (unsigned long long)device.weight_bytes_uploaded);
    }
    text_printf(json, "],\"plansCompiled\":%llu}\n",
                (unsigned long long)engine_plans_compiled(exchange->services->engine));
}
