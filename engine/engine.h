/* The engine: a query and tensors in, tensors out. With query.h this is its whole public interface.
 * Between engine_start() and engine_stop(), any thread may call it. */
#pragma once

#include "engine/base/compile_mode.h"
#include "engine/base/files.h"
#include "engine/base/queue.h"
#include "engine/base/text.h"
#include "engine/query.h"

typedef struct Engine Engine;
typedef struct Model Model;

typedef struct {
    const char *device; /* "auto", "gl", "gl:N" or "cpu" */
    int workers;        /* 0 picks a number that suits the devices */
    CompileMode compile;
    /* Seconds that a plan must run, for each of its kernels, to earn some for its exact sizes. With
     * 0 every plan starts with those. */
    double specialise_after;
    int max_nodes;           /* primitives in one request, derivatives included */
    int64_t max_memory;      /* device bytes for one request */
    int64_t max_result;      /* bytes of the tensors in one reply */
    double max_flops;        /* estimated work of one request */
    int max_kernels;         /* distinct ones that are compiled for one request */
    int max_steps;           /* of a loop */
    int64_t max_tensor;      /* bytes of one tensor on the device */
    double timeout;          /* seconds from a request's arrival to its last dispatch */
    double max_compile_time; /* seconds to plan a request, and again to compile its kernels */
    QueueLoad max_queue;
    int64_t plan_cache, weight_cache;           /* bytes */
    int shader_cache, kernel_cache, disk_cache; /* entries; 0 shaders picks a number */
    /* For tests: */
    bool minimum_limits; /* use no more than GLES 3.1 guarantees */
    bool shared_tiles;   /* use the products meant for hardware on any device */
    bool discrete;       /* take any GLES device for hardware */
    bool unfused;
} EngineConfig;

EngineConfig engine_defaults(void);

/* Call it before other threads start. Returns once every worker is up, or NULL with an error. */
Engine *engine_start(const EngineConfig *config, Error *error);
/* Finishes the submitted jobs first. */
void engine_stop(Engine *engine);

/* An explanation takes further tensors: baselines, under the names that they are for, and the
 * examples' targets as int32. */
typedef enum { INPUT_PLAIN, INPUT_BASELINE, INPUT_TARGET } InputUse;

typedef struct Input {
    Tensor tensor;
    /* Set if the client left out the dtype. Gives the same numbers in another, or fails. */
    const Word *(*reread)(Scope *scope, const struct Input *input, DType dtype);
    const void *source; /* for the front end */
    const char *name;
    InputUse use;
    bool keyed; /* for the engine's own use */
} Input;

/* Where a request holds it, for errors. */
static inline const Path *input_path(Scope *scope, const Input *input)
{
    static const char *const fields[] = {"inputs", "baseline", "target"};
    const Path *field = path_key(scope, NULL, fields[input->use]);
    return input->use == INPUT_TARGET ? field : path_key(scope, field, input->name);
}

/* The input's numbers in a dtype, which is real unless it is their own. Fails the scope for one
 * that does not fit. */
static inline const Word *input_data(Scope *scope, const Input *input, DType dtype)
{
    return dtype != input->tensor.dtype && input->reread
               ? input->reread(scope, input, dtype)
               : tensor_convert(scope, &input->tensor, dtype).data;
}

typedef const Query *QueryReader(Scope *scope, const char *text);

/* Reads the body of /v1/run, less its "inputs". */
QueryReader query_from_json;

typedef enum {
    METHOD_INTEGRATED_GRADIENTS,
    METHOD_SALIENCY,
    METHOD_INPUT_X_GRADIENT,
    METHOD_SMOOTHGRAD,
    METHOD_GRAD_CAM,
    METHOD_COUNT
} ExplainMethod;

/* Asks what a model's scores owe to its inputs. The engine finds whatever is left unnamed. */
typedef struct {
    ExplainMethod method;
    TensorName of, layer;
    TensorNames wrt;
    int steps;            /* points on the path, or samples of noise */
    int most_steps;       /* if greater, `steps` doubles up to this while a gap is 1% or more */
    double noise, seed;   /* NaN for the defaults */
    bool targets_labels;  /* so the scores must be as many as the model's labels */
    bool reports_outputs; /* the model's own, if the query lists none */
} Explanation;

typedef struct {
    Input *inputs;
    int input_count;
    const Model *model; /* if set, the caller holds it until the job's scope is freed */
    const Query *query;
    /* Or, in place of the query, a text that is read only if no plan is cached for it. */
    const char *text;
    QueryReader *read;
    const Explanation *explanation; /* or NULL */
    /* For the engine's own use: */
    int batch_size;   /* above 1, the plan serves that many requests at once */
    bool exact_sizes; /* its kernels serve no other */
    bool careful;     /* the plan takes its derivatives as Graph.careful says */
} Request;

typedef enum {
    SECTION_OUTPUTS,
    SECTION_GRADIENTS,
    SECTION_TRACE,
    SECTION_ATTRIBUTIONS,
    SECTION_EXAMPLES, /* of an explanation: "target", "score" and perhaps "gap", each a vector */
    SECTION_COUNT
} Section;

typedef struct {
    Section section;
    const char *name;
    Tensor tensor; /* without data in a dry run */
} Result;

typedef struct {
    const char *kind;
    const char *const *nodes; /* a name with ' after it stands for that node's gradient */
    int node_count;
    double flops, bytes, seconds;
    bool interpreted;
} KernelProfile;

/* Times are in seconds. */
typedef struct {
    double plan, queue, compile, device;
    const char *device_name;
    bool exact_sizes;
    KernelProfile *kernels;
    int kernel_count;
} Profile;

typedef struct {
    const char *tokens, *vectors;
} Embedding;

/* What an explanation was made from. */
typedef struct {
    const char *of;
    const char *before; /* "Softmax" or "Sigmoid", if the scores are its input inside `of` */
    const char *layer;  /* or NULL */
    LIST(Embedding) embeddings;
    int classes, steps;
} Explained;

typedef struct {
    Result *results; /* ordered by section */
    int result_count;
    const Explained *explained; /* if the request asked for an explanation */
    bool base64, dry_run;
    const Profile *profile; /* if the request asked for one */
    int steps;              /* that a loop ran; 0 without one */
    int kernels;
    size_t bytes;
    double flops;
} Reply;

typedef struct Job {
    Reply reply;
    bool complete;
    double began;    /* by system_seconds() */
    Profile profile; /* its times are kept even if the request did not ask */
    size_t result_bytes;
    Error error;
    /* Called once, by a worker or by the thread that refuses the job, which then leaves it alone.
     */
    void (*done)(struct Job *job);
    void *owner;
} Job;

/* Finds or compiles the plan for a request, and fails the scope if the request is bad. The job
 * lives in the scope. Unless it is already complete, as dry runs and the smallest jobs may be,
 * submit it. The job keeps to the scope's deadline. */
Job *engine_prepare(Engine *engine, Scope *scope, const Request *request);
/* The same if the plan is cached, which is quick. Otherwise it does nothing, and returns NULL. */
Job *engine_prepare_cached(Engine *engine, Scope *scope, const Request *request);
/* The job's scope and request belong to the engine until it calls `done`. */
void engine_submit(Job *job);
/* Refuses the waiting jobs that are late or abandoned, or that would wait too long. */
void engine_sweep(Engine *engine);
/* Requests do not fail with the compiler. This gives each new reason why it did, once. */
bool engine_take_compile_failure(Engine *engine, Error *error);

enum { LARGEST_BATCH = 16 };

typedef struct {
    const char *name, *driver;
    const char *reason; /* why it was chosen, if that needs saying; else empty */
    bool software;
    int workers, busy_workers;
    uint64_t jobs, dispatches, shaders_compiled, weight_bytes_uploaded;
    uint64_t interpreted, compile_failures; /* dispatches; kernels */
    int compiling;                          /* kernels that are queued or being compiled */
    uint64_t batched;                       /* requests that shared a run */
    uint64_t runs_of_size[LARGEST_BATCH + 1];
    uint64_t resets;
    size_t working_bytes, weight_bytes;
} DeviceStatus;

typedef struct {
    QueueLoad queue;
    uint64_t plan_hits, plan_misses;
    size_t plan_bytes;
} EngineStatus;

EngineStatus engine_status(Engine *engine);
/* Returns false past the last device in use. */
bool engine_device(Engine *engine, int index, DeviceStatus *status);
uint64_t engine_plans_compiled(Engine *engine);
/* Calls `found` for every device that "gl:N" could name. */
void engine_list_devices(void (*found)(int index, const DeviceStatus *status));

/* Writes the op table as a JSON array. */
void engine_describe_ops(Text *json);

/* A stored model is immutable and counts its holders. */

enum { MOST_CHANNELS = 4 };

/* How a picture becomes a tensor: it is resized, its values are spread from `low` for black to
 * `high` for white, and each channel is then standardised. */
typedef struct {
    int channels;      /* 1 (grey), 3 (RGB) or 4 (RGBA) */
    int height, width; /* 0 keeps the image's own */
    float low, high;
    bool channels_first;
    float mean[MOST_CHANNELS], std[MOST_CHANNELS];
    enum { FIT_STRETCH, FIT_CROP } fit;
    /* How much larger than the tensor the resized picture is, at least. Its middle is kept. */
    double margin;
    bool cubic;
} ImageOptions;

#define PLAIN_IMAGE ((ImageOptions){.channels = 3, .high = 255, .std = {1, 1, 1, 1}, .margin = 1})

typedef struct {
    const char *name;
    const char *alias; /* its key in the model's signature, or NULL */
    DType dtype;
    Shape shape;                 /* a size of -1 is any; a rank of -1 is unknown */
    const ImageOptions *picture; /* as the model's makers prepared them, or NULL */
} TensorSpec;

typedef struct {
    const char *format; /* "onnx", "tfjs-graph", "tfjs-layers" or "gradserve" */
    LIST(TensorSpec) inputs, outputs;
    LIST(const char *) labels;
    size_t weight_bytes;
    size_t signature_bytes,
        graph_bytes; /* roughly, what model_describe() writes without and with `graph` */
} ModelInfo;

/* The file that holds a model made by PUT. model_load() prefers it to any other. */
#define STORED_MODEL_FILE "model.gradserve"

/* A model's path is its folder, or a lone file whose name ends in one of these. NULL past the last.
 */
const char *model_suffix(int index);

/* What lies at a path. Of two claims to one name the later in this list wins. */
typedef enum {
    FOUND_NOTHING,
    FOUND_UNSERVED, /* it looks like a model, and fails to load with the way to export it */
    FOUND_ONNX,
    FOUND_STORED,
    FOUND_TFJS,
} ModelFind;

ModelFind model_find(Scope *scope, const char *path);
/* The paths of the files that model_load() would look for, as far as they can be told. */
NameList model_files(Scope *scope, const char *path);
/* Returns a model with one holder, or NULL with an error. */
Model *model_load(Engine *engine, const char *path, Error *error);
/* Makes a model from the body of a PUT, whose inputs without data are declarations, and with
 * `request->model` as its base. Returns it, held by the scope, with the bytes of its file. */
Model *model_compose(Engine *engine, Scope *scope, const Request *request, FileContents *file);
/* The same from an ONNX file in file->bytes. It sets the head that marks it as stored. */
Model *model_import(Engine *engine, Scope *scope, FileContents *file);
/* Compiles a model with fixed sizes, taking a free batch as 1, on every worker, and puts its
 * weights on the devices. It waits for that. */
void model_warm_up(const Model *model);
/* Reads a model as far as it can, without an engine, and writes what GET .../graph gives, with all
 * its "problems". */
void model_inspect(const char *path, int max_nodes, Text *json);
/* What it holds on the host. */
size_t model_bytes(const Model *model);
Model *model_retain(Model *model);
void model_release(Model *model);
/* Takes over one hold, and releases it when the scope is freed. */
Model *model_hand_to(Scope *scope, Model *model);

const ModelInfo *model_info(const Model *model);
/* What the model declares for an input or a weight, by name or alias. NULL for any other name. */
const TensorSpec *model_expects(const Model *model, const char *name);
/* Whether it is the name or the alias of one of the model's inputs, or else of its outputs. */
bool model_declares(const Model *model, const char *name, bool output);
/* Writes the members "inputs" and "outputs", and with `graph` also "weights", "nodes" and "labels".
 */
void model_describe(const Model *model, Text *json, bool graph);
