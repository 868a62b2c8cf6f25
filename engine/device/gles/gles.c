/* Runs programs as GLES 3.1 compute shaders.
 *
 * A context has one buffer, in which each tensor is a range, and a bounded cache of shaders. */
#include "engine/device/gles/gles.h"

#include "engine/base/budget.h"
#include "engine/base/system.h"
#include "engine/compile/source.h"

#include <EGL/egl.h>
#include <GLES3/gl31.h>
/* After the core header, which it needs. */
#include <GLES2/gl2ext.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    GROUPS_PER_AXIS = 65535,
    SMALLEST_BUFFER = 1 << 20,
    TEXTURE_SLACK = 256,
};

typedef struct {
    GLuint program;
    GLint parameters;
} Shader;

typedef struct {
    GLuint name;
    size_t bytes;
    uint64_t identity; /* of its storage. Names are used again. */
    uint64_t era;      /* of a kept one */
} Buffer;

typedef struct {
    uint64_t buffer;
    Span span;
    uint64_t format;
} Bound;

static atomic_ullong buffers_made;

struct Gles {
    const Device *device;
    PFNGLTEXBUFFERRANGEEXTPROC texture_buffer_range;
    PFNGLGETGRAPHICSRESETSTATUSEXTPROC reset_status; /* NULL unless the context is robust */
    uint64_t era;
    bool lost;
    size_t counted; /* of the working buffer, in the budget */
    Run *run;       /* under way */
    Lru *shaders;
    Buffer memory, staging[2];
    int next_staging;
    GLuint textures[MAX_LOOP_BINDINGS];
    /* What is bound already. Binding again would make the driver rebuild its views. */
    Bound bound_textures[MAX_LOOP_BINDINGS], bound_blocks[MAX_LOOP_BINDINGS];
};

static void drop_shader(void *value)
{
    glDeleteProgram(((Shader *)value)->program);
    free(value);
}

/* The places in the cache that a shader takes. llvmpipe holds 0.5 to 8 MiB for one, by its length.
 */
static size_t places_for(const Device *device, const Kernel *kernel)
{
    enum { LEAST_BYTES = 512 << 10, INSTRUCTION_BYTES = 2 << 10 };
    size_t place = device->options.shader_bytes / (size_t)device->options.shaders;
    size_t bytes = LEAST_BYTES + (size_t)kernel->instructions * INSTRUCTION_BYTES;
    return device->software && place ? CEIL_DIV(bytes, place) : 1;
}

typedef struct {
    Scope scope;
    const KernelDefinition *definition;
    const char *source;
} Printing;

static void print_source(void *argument)
{
    Printing *p = argument;
    p->source = source_in_glsl(&p->scope, p->definition);
}

/* Returns 0 with an error if it fails. */
static GLuint link_program(const KernelDefinition *definition, Error *error)
{
    Printing printing = {.definition = definition};
    GLuint program = scope_try(&printing.scope, print_source, &printing)
                         ? glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &printing.source)
                         : 0;
    scope_free(&printing.scope);
    if (printing.scope.error.code) {
        *error = printing.scope.error;
        return 0;
    }
    GLint linked = GL_FALSE;
    glGetProgramiv(program, GL_LINK_STATUS, &linked);
    if (linked)
        return program;
    char log[300] = "";
    glGetProgramInfoLog(program, sizeof log, NULL, log);
    error_set(error, ERR_DEVICE, "the driver could not compile a kernel: %s", log);
    glDeleteProgram(program);
    return 0;
}

static const Shader *shader_for(Gles *gles, const Kernel *kernel, Run *run)
{
    LruKey key = run->program->definitions.at[kernel->number].key;
    Shader *shader = lru_get(gles->shaders, key);
    GLuint program = shader ? 0 : link_program(kernel->definition, &run->error);
    if (!program)
        return shader;
    shader = malloc(sizeof *shader);
    if (shader && lru_put(gles->shaders, key, shader, places_for(gles->device, kernel))) {
        *shader = (Shader){program, glGetUniformLocation(program, "p")};
        run->counts.compiled++;
        return shader;
    }
    error_set(&run->error, ERR_UNAVAILABLE, "the server is out of memory");
    glDeleteProgram(program);
    free(shader);
    return NULL;
}

/* llvmpipe generates a shader's code anew, unannounced, if a texture's buffer has a size that is a
 * power of two, or if the second byte of the texture's size is zero. These two rule both out. */
static size_t buffer_bytes(size_t wanted)
{
    size_t bytes = wanted + TEXTURE_SLACK;
    return bytes & (bytes - 1) ? bytes : bytes + 4 * sizeof(Word);
}

static size_t texture_bytes(size_t wanted)
{
    return wanted & 0xff00 ? wanted : wanted + TEXTURE_SLACK;
}

/* The size that a buffer should have. A large one is kept only while requests need it. */
static size_t size_for(const Gles *gles, const Buffer *buffer, size_t bytes)
{
    bool fits =
        buffer->bytes && buffer->bytes >= bytes + TEXTURE_SLACK &&
        buffer->bytes <= MAX(4 * bytes + 2 * SMALLEST_BUFFER, gles->device->options.idle_bytes);
    return fits ? buffer->bytes : buffer_bytes(ROUND_UP(bytes + bytes / 8 + 1, SMALLEST_BUFFER));
}

/* Leaves the buffer bound to `target`. */
static void resize(Buffer *buffer, GLenum target, size_t bytes, GLenum usage)
{
    glBindBuffer(target, buffer->name);
    if (bytes == buffer->bytes)
        return;
    buffer->bytes = bytes;
    buffer->identity = ++buffers_made;
    glBufferData(target, (GLsizeiptr)bytes, NULL, usage);
}

static void create_textures(Gles *gles)
{
    if (!gles->device->target.texel_reads)
        return;
    glGenTextures(MAX_LOOP_BINDINGS, gles->textures);
    for (GLenum slot = 0; slot < MAX_LOOP_BINDINGS; slot++) {
        glActiveTexture(GL_TEXTURE0 + slot);
        glBindTexture(GL_TEXTURE_BUFFER_EXT, gles->textures[slot]);
    }
}

/* Mesa frees a buffer's old storage only once no texture has a view of it. */
static void free_memory(Gles *gles)
{
    glDeleteTextures(MAX_LOOP_BINDINGS, gles->textures);
    create_textures(gles);
    memset(gles->bound_textures, 0, sizeof gles->bound_textures);
    glBindBuffer(GL_COPY_READ_BUFFER, gles->memory.name);
    glBufferData(GL_COPY_READ_BUFFER, 0, NULL, GL_DYNAMIC_COPY);
    budget_give(gles->counted);
    gles->counted = gles->memory.bytes = 0;
}

static void bind(Gles *gles, int slot, const Binding *binding, size_t shift, const Buffer *buffer)
{
    static const GLenum formats[2][2] = {{GL_R32I, GL_RGBA32I}, {GL_R32F, GL_RGBA32F}};
    bool texture = !binding->written && gles->device->target.texel_reads;
    Span span = {binding->place.span.offset + shift, binding->place.span.bytes};
    Bound wanted = {buffer->identity, span,
                    texture ? formats[dtype_is_float(binding->dtype)][binding->wide] : 0};
    Bound *bound = texture ? &gles->bound_textures[slot] : &gles->bound_blocks[slot];
    if (!memcmp(bound, &wanted, sizeof wanted))
        return;
    *bound = wanted;
    if (texture) {
        glActiveTexture(GL_TEXTURE0 + (GLenum)slot);
        gles->texture_buffer_range(GL_TEXTURE_BUFFER_EXT, (GLenum)wanted.format, buffer->name,
                                   (GLintptr)span.offset, (GLsizeiptr)texture_bytes(span.bytes));
    } else {
        glBindBufferRange(GL_SHADER_STORAGE_BUFFER, (GLuint)slot, buffer->name,
                          (GLintptr)span.offset, (GLsizeiptr)span.bytes);
    }
}

static bool dispatch(void *self, int index, const size_t *shifts)
{
    Gles *gles = self;
    Run *run = gles->run;
    const Kernel *kernel = &run->program->kernels.at[index];
    uint64_t known = run->counts.compiled;
    double start = system_seconds();
    const Shader *compiled = gles->lost ? NULL : shader_for(gles, kernel, run);
    if (!compiled)
        return false;
    glUseProgram(compiled->program);

    for (int slot = 0; slot < kernel->binding_count; slot++) {
        const Binding *binding = &kernel->bindings[slot];
        bind(gles, slot, binding, shifts[binding->place.cursor],
             binding->resident ? run->residents[binding->resident - 1] : &gles->memory);
    }
    /* Drivers generate code at the first dispatch. With no parameters it has no items. */
    if (run->counts.compiled != known) {
        glDispatchCompute(1, 1, 1);
        run->compile_seconds += system_seconds() - start;
    }
    if (run->only_compile)
        return true;
    glUniform4iv(compiled->parameters, kernel->parameter_vectors, kernel->parameters);
    int rows = CEIL_DIV(kernel->groups, GROUPS_PER_AXIS);
    glDispatchCompute((GLuint)CEIL_DIV(kernel->groups, rows), (GLuint)rows, 1);
    glMemoryBarrier(GL_SHADER_STORAGE_BARRIER_BIT | GL_TEXTURE_FETCH_BARRIER_BIT |
                    GL_BUFFER_UPDATE_BARRIER_BIT);

    return true;
}

static void copy(GLenum destination, Span from, size_t to)
{
    if (from.bytes)
        glCopyBufferSubData(GL_COPY_READ_BUFFER, destination, (GLintptr)from.offset, (GLintptr)to,
                            (GLsizeiptr)from.bytes);
}

static size_t total_bytes(const Span *spans, int count)
{
    size_t total = 0;
    for (int i = 0; i < count; i++)
        total += spans[i].bytes;
    return total;
}

/* Reads spans that lie in the buffer where they say, or else `packed` one after the other. */
static bool read_mapped(const Buffer *buffer, bool packed, const Span *spans, int count,
                        Word *const *destinations)
{
    size_t total = total_bytes(spans, count);
    if (total == 0)
        return true;
    glBindBuffer(GL_COPY_WRITE_BUFFER, buffer->name);
    const char *mapped = glMapBufferRange(
        GL_COPY_WRITE_BUFFER, 0, (GLsizeiptr)(packed ? total : buffer->bytes), GL_MAP_READ_BIT);
    if (!mapped)
        return false;
    for (size_t i = 0, at = 0; i < (size_t)count; at += spans[i++].bytes)
        memcpy(destinations[i], mapped + (packed ? at : spans[i].offset), spans[i].bytes);
    return glUnmapBuffer(GL_COPY_WRITE_BUFFER);
}

/* Mapping the working buffer would make a GPU's driver move it to host memory, so there the spans
 * are first gathered in one of two staging buffers, which also frees it for the next run. */
static bool read_back(void *self, const Span *spans, int count, Word *const *destinations)
{
    Gles *gles = self;
    Run *run = gles->run;
    size_t total = total_bytes(spans, count);
    if (total == 0 || (gles->device->software && !run->deferred))
        return read_mapped(&gles->memory, false, spans, count, destinations);
    run->ticket = gles->next_staging;
    gles->next_staging ^= run->deferred;
    Buffer *staging = &gles->staging[run->ticket];
    resize(staging, GL_COPY_WRITE_BUFFER, size_for(gles, staging, total), GL_STREAM_READ);
    for (size_t i = 0, at = 0; i < (size_t)count; at += spans[i++].bytes)
        copy(GL_COPY_WRITE_BUFFER, spans[i], at);
    glFlush();
    return run->deferred || read_mapped(staging, true, spans, count, destinations);
}

static void copy_within(void *self, Span from, size_t to)
{
    (void)self;
    copy(GL_COPY_READ_BUFFER, from, to);
}

static void finish(void *self)
{
    glFinish();
    gles_is_lost(self); /* which ends a loop at its next dispatch */
}

bool gles_is_lost(Gles *gles)
{
    return gles->lost = gles->lost || (gles->reset_status && gles->reset_status() != GL_NO_ERROR);
}

/* Reports a loss or a GL error since the last call, or else the failure that `worked` denies. */
static bool check(Gles *gles, Run *run, bool worked)
{
    GLenum code = glGetError();
    gles->lost |= code == GL_CONTEXT_LOST_KHR;
    if (!gles_is_lost(gles) && code == GL_NO_ERROR && (worked || run->error.code))
        return worked;
    /* Their contents are now undefined. */
    gles->memory.bytes = gles->staging[0].bytes = gles->staging[1].bytes = 0;
    if (gles->lost)
        error_set(&run->error, ERR_DEVICE, "the device was reset, and lost the request's work");
    else if (code == GL_OUT_OF_MEMORY)
        error_set(&run->error, ERR_UNAVAILABLE, "the device could not allocate %zu MiB",
                  run->program->bytes >> 20);
    else if (!run->error.code)
        error_set(&run->error, ERR_DEVICE, "the device failed with GL error 0x%04x", code);
    for (int pending = 0; pending < 8 && code != GL_NO_ERROR; pending++)
        code = glGetError();
    return false;
}

/* Leaves the working buffer bound for copies. A software device's is the host's memory. */
static bool fit_memory(Gles *gles, Run *run)
{
    size_t bytes = size_for(gles, &gles->memory, run->program->bytes);
    bool anew = bytes != gles->memory.bytes;
    if (anew && gles->device->software) {
        free_memory(gles);
        if (!budget_take(bytes, run->held_bytes, &run->error))
            return false;
        gles->counted = bytes;
    }
    resize(&gles->memory, GL_COPY_READ_BUFFER, bytes, GL_DYNAMIC_COPY);
    return !anew || check(gles, run, true);
}

static bool run_in_memory(Gles *gles, Run *run)
{
    const Program *program = run->program;
    for (int i = 0; i < program->uploads.count && !run->only_compile; i++) {
        const Upload *upload = &program->uploads.at[i];
        glBufferSubData(GL_COPY_READ_BUFFER, (GLintptr)upload->span.offset,
                        (GLsizeiptr)upload->span.bytes,
                        upload->data ? upload->data : run->inputs[upload->input]);
    }
    static const Backend backend = {dispatch, copy_within, read_back, finish};
    gles->run = run;
    return check(gles, run, run_steps(run, &backend, gles));
}

bool gles_run(Gles *gles, Run *run)
{
    bool worked = fit_memory(gles, run) && run_in_memory(gles, run);
    if (gles->counted > gles->device->options.idle_bytes)
        free_memory(gles);
    return worked;
}

/* The program is not kept. What stays is in the driver's own cache, where other contexts find it.
 */
bool gles_precompile(Gles *gles, const KernelDefinition *definition, Error *error)
{
    Run run = {.program = &(Program){.bytes = 0}};
    GLuint program = fit_memory(gles, &run) ? link_program(definition, &run.error) : 0;
    if (program) {
        glUseProgram(program);
        for (int slot = 0; slot < definition->operand_count; slot++)
            bind(gles, slot,
                 &(Binding){{{0, 4 * sizeof(Word)}},
                            definition->operands[slot].dtype,
                            .written = definition->operands[slot].written,
                            .wide = definition->operands[slot].wide},
                 0, &gles->memory);
        glDispatchCompute(1, 1, 1);
        glFinish();
        glDeleteProgram(program);
    }
    bool worked = check(gles, &run, program);
    *error = run.error;
    return worked;
}

size_t gles_working_bytes(const Gles *gles)
{
    return gles->memory.bytes + gles->staging[0].bytes + gles->staging[1].bytes;
}

void gles_free_working_memory(Gles *gles)
{
    free_memory(gles);
    for (int i = 0; i < COUNT_OF(gles->staging); i++)
        resize(&gles->staging[i], GL_COPY_WRITE_BUFFER, 0, GL_STREAM_READ);
}

bool gles_collect(Gles *gles, Run *run)
{
    const Buffer *staging = &gles->staging[run->ticket];
    const Program *program = run->program;
    return run->era == gles->era && staging->bytes &&
           check(gles, run,
                 read_mapped(staging, true, program->results.at, program->results.count,
                             run->results));
}

void *gles_keep(Gles *gles, const Word *data, size_t bytes)
{
    Buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return NULL;
    *buffer = (Buffer){.bytes = buffer_bytes(ROUND_UP(bytes, 4 * sizeof(Word))),
                       .identity = ++buffers_made,
                       .era = gles->era};
    glGenBuffers(1, &buffer->name);
    glBindBuffer(GL_COPY_WRITE_BUFFER, buffer->name);
    glBufferData(GL_COPY_WRITE_BUFFER, (GLsizeiptr)buffer->bytes, NULL, GL_STATIC_DRAW);
    glBufferSubData(GL_COPY_WRITE_BUFFER, 0, (GLsizeiptr)bytes, data);
    glFinish(); /* or other contexts need not see the data */
    GLenum code = glGetError();
    gles->lost |= code == GL_CONTEXT_LOST_KHR;
    if (code == GL_NO_ERROR)
        return buffer;
    gles_discard(gles, buffer);
    return NULL;
}

/* After a reset, the same GL name may belong to another buffer, which must not be deleted. */
void gles_discard(Gles *gles, void *kept)
{
    if (gles && ((Buffer *)kept)->era == gles->era)
        glDeleteBuffers(1, &((Buffer *)kept)->name);
    free(kept);
}

void gles_destroy(Gles *gles)
{
    if (gles) {
        budget_give(gles->counted);
        lru_destroy(gles->shaders);
        glDeleteTextures(MAX_LOOP_BINDINGS, gles->textures);
        glDeleteBuffers(
            3, (GLuint[]){gles->memory.name, gles->staging[0].name, gles->staging[1].name});
    }
    free(gles);
}

Gles *gles_create(const Device *device, bool robust, uint64_t era)
{
    Gles *gles = calloc(1, sizeof *gles);
    if (!gles || !(gles->shaders = lru_create((size_t)device->options.shaders, drop_shader))) {
        free(gles);
        return NULL;
    }
    gles->device = device;
    gles->era = era;
    glGenBuffers(1, &gles->memory.name);
    glGenBuffers(1, &gles->staging[0].name);
    glGenBuffers(1, &gles->staging[1].name);
    gles->texture_buffer_range =
        (PFNGLTEXBUFFERRANGEEXTPROC)eglGetProcAddress("glTexBufferRangeEXT");
    if (robust)
        gles->reset_status =
            (PFNGLGETGRAPHICSRESETSTATUSEXTPROC)eglGetProcAddress("glGetGraphicsResetStatusEXT");
    create_textures(gles);
    return gles;
}

static int64_t limit(GLenum name)
{
    GLint64 value = 0;
    glGetInteger64v(name, &value);
    return value;
}

void gles_describe(Device *device)
{
    snprintf(device->name, sizeof device->name, "%s", (const char *)glGetString(GL_RENDERER));
    snprintf(device->driver, sizeof device->driver, "%s", (const char *)glGetString(GL_VERSION));
    device->software = strstr(device->name, "llvmpipe") || strstr(device->name, "softpipe");

    Target *target = &device->target;
    *target = (Target){.bindings = 4,
                       .alignment = 256,
                       .tensor_bytes = 128 << 20,
                       .group_size = 128,
                       .steps = 1,
                       .invocations = 1 << 15,
                       .row_kernel = true};
    if (device->options.minimum_limits)
        return;
    target->bindings = (int)MIN(limit(GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS), MAX_LOOP_BINDINGS);
    target->alignment = (int)MAX(limit(GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT), 64);
    target->tensor_bytes = limit(GL_MAX_SHADER_STORAGE_BLOCK_SIZE);
    if (!device->software) {
        target->discrete = true;
        target->shared_tiles = limit(GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS) >= 256;
        return;
    }
    /* On llvmpipe a work group is a loop over vectors of eight invocations, and starting one costs
     * as much as a hundred additions. It loads storage buffers lane by lane, but textures as
     * vectors, many times faster. */
    target->group_size = target->invocations = 8;
    target->steps = 64;
    target->exact_division = true;
    target->texel_reads = strstr((const char *)glGetString(GL_EXTENSIONS), "GL_EXT_texture_buffer");
    if (target->texel_reads) {
        target->alignment =
            (int)MAX(target->alignment, limit(GL_TEXTURE_BUFFER_OFFSET_ALIGNMENT_EXT));
        target->tensor_bytes = MIN(target->tensor_bytes, 4 * limit(GL_MAX_TEXTURE_BUFFER_SIZE_EXT));
    }
}
