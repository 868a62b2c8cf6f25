/* A query string, and a body that is a picture, as the JSON request that says the same. */
#pragma once

#include "engine/base/scanner.h"
#include "server/api/exchange.h"

/* With `has_picture`, the body becomes the model's picture, and the fields of an image are its. */
Scanner arguments_as_json(const Exchange *exchange, bool has_picture);
