/* The life of a stored model. */
#include "engine/formats/load.h"
#include "engine/formats/onnx/graph.h"
#include "engine/formats/stored/stored.h"
#include "engine/run/state.h"

#include <stdlib.h>

typedef struct {
    Model *model;
    const char *path;
    const FileContents *file, *onnx; /* either may stand in place of a path */
} Origin;

static void read_model(void *argument)
{
    const Origin *origin = argument;
    Model *model = origin->model;
    Scope *scratch = scope_child(model->scope);
    if (origin->file)
        stored_model_read(model,
                          source_of_bytes(scratch, origin->file->bytes, origin->file->length));
    else if (origin->onnx)
        onnx_model_read(model, &(OnnxFile){source_of_bytes(scratch, origin->onnx->bytes,
                                                           origin->onnx->length)});
    else
        model_read_path(model, origin->path);
    model_index(model);
    NodeSpecs added = origin->file ? stored_model_added_nodes(scratch, model) : (NodeSpecs){0};
    model_infer(model, model->engine->config.max_nodes, origin->file ? &added : NULL);
    scope_free(scratch);
}

static Model *create(Engine *engine, Origin origin, Error *error)
{
    Model *model = origin.model = calloc(1, sizeof *model);
    if (!model) {
        error_set(error, ERR_UNAVAILABLE, "the server is out of memory");
        return NULL;
    }
    model->scope = model->names.scope = model->real_names.scope = model->weight_table.scope =
        &model->memory;
    model->holders = 1;
    model->id = ++engine->models;
    model->engine = engine;
    if (scope_try(model->scope, read_model, &origin))
        return model;
    *error = model->scope->error;
    model_release(model);
    return NULL;
}

Model *model_load(Engine *engine, const char *path, Error *error)
{
    return create(engine, (Origin){.path = path}, error);
}

static Model *create_in(Scope *scope, Engine *engine, Origin origin)
{
    Error error;
    Model *model = create(engine, origin, &error);
    if (!model)
        scope_fail_with(scope, &error);
    return model_hand_to(scope, model);
}

/* The model is read back from its own bytes, so what is stored is known to load. */
Model *model_compose(Engine *engine, Scope *scope, const Request *request, FileContents *file)
{
    *file = stored_model_write(scope, request);
    return create_in(scope, engine, (Origin){.file = file});
}

Model *model_import(Engine *engine, Scope *scope, FileContents *file)
{
    file->head = STORED_ONNX_HEAD;
    return create_in(scope, engine, (Origin){.onnx = file});
}

size_t model_bytes(const Model *model)
{
    return MAX(model->memory.bytes + model->weight_memory.bytes, model->info.weight_bytes);
}

Model *model_retain(Model *model)
{
    model->holders++;
    return model;
}

void model_release(Model *model)
{
    if (model && atomic_fetch_sub(&model->holders, 1) == 1) {
        for (int i = 0; i < model->engine->group_count; i++)
            pool_forget(&model->engine->groups[i].pool, model->id);
        scope_free(model->scope);
        free(model);
    }
}

static void release_held(void *model)
{
    model_release(model);
}

Model *model_hand_to(Scope *scope, Model *model)
{
    scope_defer(scope, release_held, model);
    return model;
}
