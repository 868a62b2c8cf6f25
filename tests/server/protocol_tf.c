/* TensorFlow Serving's REST API. */
#include "tests/server/protocol.h"
#include "tests/support/test.h"

#define PREDICT(model) "/v1/models/" model ":predict"
#define AVAILABLE(version)                                                                         \
    "{'version':'" version "','state':'AVAILABLE',"                                                \
    "'status':{'error_code':'OK','error_message':''}}"
#define FREE_VECTOR(name)                                                                          \
    "{'dtype':'DT_FLOAT','name':'" name "','tensor_shape':{'dim':[{'size':'-1','name':''}],"       \
    "'unknown_rank':false}}"

// clang-format off
static const Dialogue DESCRIPTIONS[] = {
    {"/v1/models/scaler", NULL, 200, "{'model_version_status':[" AVAILABLE("3") "," AVAILABLE("1") "]}"},
    {"/V1/Models/scaler/VERSIONS/1", NULL, 200, "{'model_version_status':[" AVAILABLE("1") "]}"},
    {"/v1/models/scaler/metadata", NULL, 200,
     "{'model_spec':{'name':'scaler','signature_name':'','version':'3'},"
     "'metadata':{'signature_def':{'signature_def':{'serving_default':{"
     "'inputs':{'in':" FREE_VECTOR("x:0") "},'outputs':{'out':" FREE_VECTOR("y:0") "},"
     "'method_name':'tensorflow/serving/predict','defaults':{}}}}}}"},
    {"/v1/models/Scaler", NULL, 404, "there is no model"},
    {"/v1/models/scaler/versions/2", NULL, 404, "no version 2'}"},
    {"/v1/models/scaler/versions/", NULL, 404, "nothing at"},
    {"/v1/models/nope/metadata", NULL, 404, "there is no model"},
    {"/v1/models/scaler/labels/stable", NULL, 404, "has no label"},
    {"/v1/models/scaler/labels/stable:predict", "{'inputs': [1]}", 404, "has no label"},
    {"/v1/models/scaler:classify", "{'examples': []}", 400, "use :predict"},
    {"/v1/models/scaler:regress", "{'examples': []}", 400, "use :predict"},
    {PREDICT("scaler"), NULL, 405, "takes POST"},
};

static const Dialogue PREDICTIONS[] = {
    {PREDICT("linear"), "{'instances': [[1, 1], [0.5, 0]]}", 200, "{'predictions':[[14.0,26.0],[10.5,21.0]]}"},
    {PREDICT("linear"), "{'instances': [{'x': [1, 1]}, {'x': [0.5, 0]}], 'other': [{'a]': 1}]}", 200,
     "{'predictions':[[14.0,26.0],[10.5,21.0]]}"},
    {PREDICT("linear"), "{'signature_name': 'serving_default', 'inputs': [[1, 1]]}", 200, "{'outputs':[[14.0,26.0]]}"},
    {PREDICT("linear"), "{'inputs': {'x': [[1, 1]], 'w': 'ignored'}, 'signature_name': ''}", 200, "{'outputs':[[14.0,26.0]]}"},
    {PREDICT("pair"), "{'instances': [{'a': 1, 'n': [2, 3]}, {'n': [5, -4], 'a': 0.25}]}", 200,
     "{'predictions':[{'twice':2.0,'rising':true},{'twice':0.5,'rising':false}]}"},
    {PREDICT("pair"), "{'inputs': {'n': [[2, 3]], 'a': [1, 2, 3]}}", 200, "{'outputs':{'twice':[2.0,4.0,6.0],'rising':[true]}}"},
    {PREDICT("total"), "{'inputs': [1, 2, 4]}", 200, "{'outputs':7.0}"},
    {PREDICT("floats"), "{'instances': [NaN, Infinity, -Infinity, -0.0, 1e10, 0.1]}", 200,
     "{'predictions':[NaN,Infinity,-Infinity,-0.0,1e10,0.1]}"},
    {PREDICT("floats"), "{'inputs': []}", 200, "{'outputs':[]}"},
    {PREDICT("ints"), "{'instances': [16777217, -2147483648]}", 200, "{'predictions':[16777217,-2147483648]}"},
    {PREDICT("bools"), "{'instances': [true, false]}", 200, "{'predictions':[true,false]}"},
    {PREDICT("scaler"), "{'instances': [{'in': 2}]}", 200, "{'predictions':[6.0]}"},
    {PREDICT("scaler/versions/1"), "{'inputs': {'x': [2]}}", 200, "{'outputs':[2.0]}"},
};

static const Dialogue REFUSALS[] = {
    {PREDICT("nope"), "{'inputs': 1}", 404, "there is no model"},
    {PREDICT("broken"), "{'inputs': 1}", 400, "did not load"},
    {PREDICT("linear"), "", 400, "an empty body"},
    {PREDICT("linear"), "{}", 400, "must have instances or inputs"},
    {PREDICT("linear"), "{'inputs': [[1, 1]], 'instances': [[1, 1]]}", 400, "not both"},
    {PREDICT("linear"), "{'inputs': [[1, 1]], 'signature_name': 'other'}", 400, "no signature"},
    {PREDICT("linear"), "{'inputs': [[1, 1]], 'signature_name': 1}", 400, "must be a string"},
    {PREDICT("linear"), "{'instances': []}", 400, "one or more"},
    {PREDICT("linear"), "{'instances': 1}", 400, "one or more"},
    {PREDICT("linear"), "{'instances': [[1, 1], [1]]}", 400, "ragged"},
    {PREDICT("linear"), "{'instances': [[1, 1], {'x': [1, 1]}]}", 400, "at /instances/1"},
    {PREDICT("linear"), "{'instances': [{'x': [1, 1]}, [1, 1]]}", 400, "must be too, at /instances/1"},
    {PREDICT("linear"), "{'instances': [{'x': [1, 1]}, {'x': [1]}]}", 400, "has shape [1]"},
    {PREDICT("linear"), "{'instances': [{'x': [1, 1], 'x': [1, 1]}]}", 400, "twice"},
    {PREDICT("linear"), "{'instances': [{'x': [1, 1], 'w': 1}]}", 400, "has no input"},
    {PREDICT("linear"), "{'instances': [[1, 1, 1]]}", 400, "not [1, 3]"},
    {PREDICT("pair"), "{'instances': [1]}", 400, "has 2 inputs"},
    {PREDICT("pair"), "{'instances': [{'a': 1}]}", 400, "lacks the input"},
    {PREDICT("pair"), "{'inputs': {'a': [1]}}", 400, "needs the input"},
    {PREDICT("total"), "{'instances': [1, 2, 4]}", 400, "no first axis in common"},
    {PREDICT("floats"), "{'instances': ['NaN']}", 400, "cannot hold"},
    {PREDICT("floats"), "{'instances': ['1']}", 400, "cannot hold"},
    {PREDICT("floats"), "{'instances': [1, null]}", 400, "cannot hold null, at /instances/1"},
    {PREDICT("floats"), "{'instances': [{'b64': 'AAAAAA=='}]}", 400, "no batch of images"},
    {PREDICT("ints"), "{'instances': [1.0]}", 400, "cannot hold 1.0"},
    {PREDICT("ints"), "{'instances': [2147483648]}", 400, "cannot hold"},
    {PREDICT("bools"), "{'instances': [1]}", 400, "cannot hold 1"},
    {PREDICT("spectrum"), "{'instances': [1]}", 400, "complex64"},
};
// clang-format on

TEST(tf_serving_describes_models_and_their_versions)
{
    protocol_serve("");
    EXPECT_DIALOGUES(DESCRIPTIONS);
    Response broken = get("/v1/models/broken");
    expect_json(broken, "model_version_status/0/state", "'END'");
    expect_json(broken, "model_version_status/0/status/error_code", "'UNKNOWN'");
}

TEST(predict_answers_in_the_form_of_the_request)
{
    protocol_serve("");
    EXPECT_DIALOGUES(PREDICTIONS);
    const char *body = requote("{'instances': [[1, 1]]}");
    Text packed = deflated(body, strlen(body), 31);
    expect_reply("gzip",
                 http_bytes("POST " PREDICT("linear"), "Content-Encoding: gzip\r\n", packed.bytes,
                            packed.length),
                 200, "{'predictions':[[14.0,26.0]]}");
}

TEST(predict_refuses_what_tf_serving_does)
{
    protocol_serve("");
    EXPECT_DIALOGUES(REFUSALS);
}
