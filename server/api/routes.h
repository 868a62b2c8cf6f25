/* The first steps of gradserve's own routes. */
#pragma once

#include "server/api/exchange.h"

/* It runs the body on exchange->model, if that is set. It needs no store. */
Step route_run;
Step route_health, route_ready, route_ops, route_devices, route_playground, route_openapi;
Step route_models, route_model_graph, route_model_put, route_model_upload, route_label_put;
/* It removes whatever the URL names: a model, a version or a label. */
Step route_model_delete;
