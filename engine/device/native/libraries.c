#include "engine/device/native/libraries.h"

#include "engine/base/system.h"
#include "engine/compile/source.h"

#include <dlfcn.h>

/* The compiler says how wide the vectors are, which also shows that it works. */
static const char PROBE[] = "#if defined __AVX512F__\n"
                            "const int shape[] = {16, 32};\n"
                            "#elif defined __AVX__\n"
                            "const int shape[] = {8, 16};\n"
                            "#elif defined __aarch64__\n"
                            "const int shape[] = {4, 32};\n"
                            "#else\n"
                            "const int shape[] = {4, 16};\n"
                            "#endif\n";

static const char *probe_source(Scope *scope, const Order *order)
{
    (void)scope;
    (void)order;
    return PROBE;
}

typedef struct {
    Scope scope;
    Compiler *compiler;
    int most_files;
    Target *target;
    void *library;
} Search;

static void probe(void *argument)
{
    Search *s = argument;
    compiler_open(s->compiler, &s->scope, s->most_files);
    const char *name = compiler_name(s->compiler, &s->scope, PROBE);
    compiler_load(s->compiler, &s->scope, &(Order){&name, &s->library, 1, probe_source},
                  &(Deadline){.at = system_seconds() + COMPILER_START_SECONDS});
    const int *shape = dlsym(s->library, "shape");
    require_in(&s->scope, shape, ERR_DEVICE, "the C compiler builds libraries that export nothing");
    s->target->vector_lanes = shape[0];
    s->target->vector_registers = shape[1];
}

bool libraries_find_compiler(Compiler *compiler, int most_files, Target *target, Error *error)
{
    Search search = {.compiler = compiler, .most_files = most_files, .target = target};
    bool found = scope_try(&search.scope, probe, &search);
    *error = search.scope.error;
    scope_free(&search.scope);
    if (search.library)
        dlclose(search.library);
    return found;
}

typedef struct {
    Scope scope;
    Compiler *compiler;
    Compiled *const *kernels;
    const Deadline *deadline;
    Order order;
    const char **symbols;
    int compiled;
} Batch;

static const char *batch_source(Scope *scope, const Order *order)
{
    const Batch *batch = order->context;
    const KernelDefinition **definitions = NEW(scope, const KernelDefinition *, order->count);
    const char **symbols = NEW(scope, const char *, order->count);
    Table listed = {scope};
    for (int i = 0; i < order->count; i++) {
        if (order->libraries[i] || table_named(&listed, batch->symbols[i]))
            continue;
        definitions[listed.count] = batch->kernels[i]->definition;
        symbols[listed.count] = batch->symbols[i];
        table_put(&listed, batch->symbols[i], batch);
    }
    return source_in_c(scope, definitions, symbols, (int)listed.count);
}

/* A kernel is named for the source that it would have alone. */
static void load_batch(void *argument)
{
    Batch *batch = argument;
    Scope *scope = &batch->scope;
    int count = batch->order.count;
    const char **names = NEW(scope, const char *, count);
    batch->symbols = NEW(scope, const char *, count);
    for (int i = 0; i < count; i++) {
        names[i] = compiler_name(
            batch->compiler, scope,
            source_in_c(scope, &batch->kernels[i]->definition, (const char *[]){"kernel"}, 1));
        batch->symbols[i] = scope_printf(scope, "kernel_%s", names[i]);
    }
    batch->order.names = names;
    batch->order.libraries = NEW(scope, void *, count);
    batch->compiled = compiler_load(batch->compiler, scope, &batch->order, batch->deadline);
}

int libraries_build(Compiler *compiler, Compiled *const *kernels, int count,
                    const Deadline *deadline, Error *error)
{
    Batch batch = {.compiler = compiler,
                   .kernels = kernels,
                   .deadline = deadline,
                   .order = {.count = count, .source = batch_source, .context = &batch}};
    if (scope_try(&batch.scope, load_batch, &batch))
        error_set(&batch.scope.error, ERR_DEVICE, "a library from the C compiler lacks its kernel");
    *error = batch.scope.error;
    for (int i = 0; batch.order.libraries && i < count; i++) {
        void *library = batch.order.libraries[i],
             *entry = library ? dlsym(library, batch.symbols[i]) : NULL;
        if (library && !entry)
            dlclose(library);
        kernels[i]->library = entry ? library : NULL;
        kernels[i]->entry = entry;
    }
    scope_free(&batch.scope);
    return batch.compiled;
}

void libraries_unload(void *library)
{
    dlclose(library);
}
