/* The first steps of TensorFlow Serving's REST API. */
#pragma once

#include "server/api/exchange.h"

Step tf_status, tf_metadata, tf_predict, tf_refuse_examples;
