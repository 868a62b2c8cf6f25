#include "engine/formats/onnx/triton.h"

#include "engine/formats/files.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* A field in protobuf's text format. A list [a, b] is read as the field twice. */
typedef struct Setting {
    const char *name, *value; /* no value for a message */
    LIST(struct Setting) fields;
} Setting;

static char next_token(Scanner *s)
{
    while (isspace((unsigned char)*s->at) || *s->at == '#')
        s->at += *s->at == '#' ? strcspn(s->at, "\r\n") : 1;
    return *s->at;
}

static bool take(Scanner *s, const char *marks)
{
    bool found = next_token(s) && strchr(marks, *s->at);
    s->at += found;
    return found;
}

static const char *read_word(Scanner *s)
{
    char quote = next_token(s);
    const char *start = s->at;
    bool quoted = take(s, "\"'");
    while (quoted ? *s->at && *s->at != quote
                  : isalnum((unsigned char)*s->at) || (*s->at && strchr("_.+-", *s->at)))
        s->at += 1 + (quoted && *s->at == '\\' && s->at[1]);
    const char *word =
        scope_printf(s->scope, "%.*s", (int)(s->at - start - quoted), start + quoted);
    require(s, quoted ? take(s, "\"'") : *word, ERR_INVALID_MODEL,
            "it cannot be read from byte %td on", start - s->start);
    return word;
}

static void read_fields(Scanner *s, Setting *message, int depth)
{
    enum { DEEPEST = 32 };
    require(s, depth < DEEPEST, ERR_LIMIT_EXCEEDED, "it nests past the limit of %d", DEEPEST);
    while (depth ? !take(s, "}>") : next_token(s)) {
        const char *name = read_word(s);
        take(s, ":");
        for (bool list = take(s, "["), more = true; more && !(list && take(s, "]")); more = list) {
            Setting field = {name};
            if (take(s, "{<"))
                read_fields(s, &field, depth + 1);
            else
                field.value = read_word(s);
            PUSH(s->scope, message->fields, field);
            if (list)
                take(s, ",");
        }
        take(s, ",;");
    }
}

static bool is(const Setting *setting, const char *name)
{
    return !strcmp(setting->name, name);
}

static long number_in(Scope *scope, const Setting *setting)
{
    char *end = NULL;
    long number = setting->value ? strtol(setting->value, &end, 10) : 0;
    require_in(scope, end && !*end, ERR_INVALID_MODEL, "%.60s must be a whole number",
               setting->name);
    return number;
}

static void refuse_unless(Scope *scope, const Setting *setting, bool harmless)
{
    require_in(scope, harmless, ERR_UNSUPPORTED_MODEL, "the setting %.60s%s%.60s is not supported",
               setting->name, setting->value ? ": " : "", setting->value ? setting->value : "");
}

static bool is_off(const Setting *setting)
{
    bool off = !setting->value || is_one_of(setting->value, "false False f 0");
    for (int i = 0; i < setting->fields.count; i++)
        off &= is_off(&setting->fields.at[i]);
    return off;
}

static TritonTensor read_tensor(Scope *scope, Triton *triton, const Setting *message)
{
    TritonTensor tensor = {""};
    for (const Setting *f = message->fields.at; f && f < message->fields.at + message->fields.count;
         f++) {
        if (is(f, "name") && f->value) {
            tensor.name = f->value;
        } else if (is(f, "dims")) {
            PUSH(scope, tensor.outer, number_in(scope, f));
        } else if (is(f, "reshape")) {
            tensor.reshaped = true;
            for (int i = 0; i < f->fields.count; i++)
                PUSH(scope, tensor.inner, number_in(scope, &f->fields.at[i]));
        } else if (is(f, "label_filename") && f->value) {
            refuse_unless(scope, f,
                          !*f->value || !triton->labels || !strcmp(triton->labels, f->value));
            triton->labels = *f->value ? f->value : triton->labels;
        } else { /* Triton checks these against the model, or only shows them */
            refuse_unless(scope, f,
                          is_one_of(f->name, "data_type format is_shape_tensor") || is_off(f));
        }
    }
    return tensor;
}

/* -1 for the folder of a model. */
static long version_of(const char *folder)
{
    const char *slash = strrchr(folder, '/'), *name = slash ? slash + 1 : folder;
    return *name && !name[strspn(name, "0123456789")] ? strtol(name, NULL, 10) : -1;
}

/* Under the other policies the latest version answers, as it does here. */
static void check_version(Scope *scope, const Setting *policy, long version)
{
    for (int i = 0; i < policy->fields.count; i++) {
        const Setting *kind = &policy->fields.at[i];
        bool listed = !is(kind, "specific") || version < 0;
        for (int k = 0; !listed && k < kind->fields.count; k++)
            listed = number_in(scope, &kind->fields.at[k]) == version;
        require_in(scope, listed, ERR_UNSUPPORTED_MODEL, "version_policy leaves out version %ld",
                   version);
    }
}

static void read_setting(Scope *scope, Triton *triton, const Setting *f, long version)
{
    /* These say how Triton schedules, tunes and reports. */
    static const char harmless[] =
        "name runtime dynamic_batching instance_group optimization model_warmup parameters "
        "metric_tags model_metrics response_cache cc_model_filenames";
    if (is(f, "input"))
        PUSH(scope, triton->inputs, read_tensor(scope, triton, f));
    else if (is(f, "output"))
        PUSH(scope, triton->outputs, read_tensor(scope, triton, f));
    else if (is(f, "max_batch_size"))
        triton->batched = number_in(scope, f) > 0;
    else if (is(f, "default_model_filename") && f->value)
        triton->file = *f->value && strcmp(f->value, "model.onnx") != 0 ? f->value : NULL;
    else if (is(f, "version_policy"))
        check_version(scope, f, version);
    else if (is(f, "platform") || is(f, "backend"))
        refuse_unless(scope, f,
                      f->value && (!*f->value ||
                                   is_one_of(f->value, "onnxruntime_onnx onnxruntime openvino")));
    else
        refuse_unless(scope, f,
                      is_one_of(f->name, harmless) ||
                          (is(f, "model_transaction_policy") && is_off(f)));
}

const char *triton_folder(Scope *scope, const char *folder)
{
    if (version_of(folder) < 0 || files_exist(scope, folder, TRITON_FILE))
        return folder;
    return files_parent(scope, folder);
}

const Triton *triton_read(Scope *scope, const char *folder)
{
    Triton *triton = scope_copy(scope, &(Triton){triton_folder(scope, folder)}, sizeof *triton);
    if (!files_exist(scope, triton->folder, TRITON_FILE))
        return NULL;
    Scope *own = scope_child(scope);
    Scanner s = model_open_text(own, triton->folder, TRITON_FILE);
    Setting root = {0};
    read_fields(&s, &root, 0);
    for (int i = 0; i < root.fields.count; i++)
        read_setting(own, triton, &root.fields.at[i], version_of(folder));
    return triton;
}
