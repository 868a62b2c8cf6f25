#include "tests/graphs/twins.h"

#include "server/api/request_read.h"
#include "tests/support/test.h"

#include <math.h>

const char TO_FLOAT[] = "'dtype': 'float32'";

static Tensor converted(Tensor tensor, DType dtype)
{
    if (!dtype_is_float(tensor.dtype))
        return tensor;
    Tensor other = tensor_zeros(dtype, tensor.shape);
    for (size_t i = 0; i < tensor_numbers(&tensor); i++)
        element_set(dtype, other.data, i, scalar_of(dtype, tensor_at(&tensor, i)));
    return other;
}

Twins twins_create(Tensor x)
{
    Twins twins = {{draft_create(), draft_create()}, x};
    twins_weight(&twins, "x", x);
    return twins;
}

void twins_weight(Twins *twins, const char *name, Tensor tensor)
{
    draft_input(&twins->drafts[0], name, tensor);
    draft_input(&twins->drafts[1], name, converted(tensor, DT_FLOAT64));
}

void twins_node(Twins *twins, const char *name, const char *op, const char *inputs,
                const char *attrs)
{
    for (int i = 0; i < 2; i++)
        draft_node(&twins->drafts[i], name, op, inputs,
                   attrs == TO_FLOAT && i ? "'dtype': 'float64'" : attrs);
}

Model *twins_model(Twins *twins, Engine *engine, const char *outputs)
{
    const char *body = draft_json(&twins->drafts[0], FORMAT("'outputs': [%s]", outputs));
    Exchange put = {test_scope, .body = requote(body), .body_length = strlen(body)};
    return model_compose(engine, test_scope, request_read(&put, NULL, true), &(FileContents){0});
}

static double largest_finite(const Tensor *tensor)
{
    double largest = 0;
    for (size_t i = 0; i < tensor_numbers(tensor); i++)
        largest =
            isfinite(tensor_at(tensor, i)) ? fmax(largest, fabs(tensor_at(tensor, i))) : largest;
    return largest;
}

const Profile *twins_compare(Twins *twins, Variant variant, bool stored, const char *outputs,
                             double fraction)
{
    use_engine(INTERPRETER);
    const Result *wanted =
        run_request(draft_json(&twins->drafts[1], FORMAT("'outputs': [%s]", outputs)));
    Engine *engine = use_engine(variant);
    const char *fields = FORMAT("'outputs': [%s], 'profile': true", outputs);
    Job *job =
        stored
            ? prepare_job(twins_model(twins, engine, outputs),
                          FORMAT("{'inputs': {'x': %s}, %s}", tensor_json(&twins->x, true), fields))
            : prepare_job(NULL, draft_json(&twins->drafts[0], fields));
    run_together(&job, 1);
    ck_assert_msg(!job->error.code, "%s", job->error.message);
    for (int i = 0; i < job->reply.result_count; i++)
        expect_tensor(wanted[i].name, job->reply.results[i].tensor,
                      converted(wanted[i].tensor, DT_FLOAT32),
                      (Tolerance){.absolute = fraction * largest_finite(&wanted[i].tensor)});
    return job->reply.profile;
}

int kernels_of_kind(const Profile *profile, const char *kind)
{
    int count = 0;
    for (int i = 0; i < profile->kernel_count; i++)
        count += !strcmp(profile->kernels[i].kind, kind);
    return count;
}
