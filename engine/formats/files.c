#include "engine/formats/files.h"

#include "engine/base/files.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

Scanner model_open_text(Scope *scope, const char *folder, const char *name)
{
    size_t length;
    const char *bytes = files_read(scope, folder, name, &length);
    char *padded = scope_alloc(scope, length + SCANNER_PADDING);
    scope->within = (ModelPlace){name};
    return scanner_create(scope, memcpy(padded, bytes, length), length);
}

const cJSON *model_read_json(Scope *scope, const char *folder, const char *name)
{
    Scope *scratch = scope_child(scope);
    Scanner s = model_open_text(scratch, folder, name);
    s.noun = "file";
    s.max_depth = SCANNER_GREATEST_DEPTH; /* the limits on requests are not for files */
    s.max_values = LONG_MAX;
    Text json = {.scope = scratch};
    scan_copy(&s, &json);
    scan_end(&s);
    const cJSON *tree = json_parse(scope, text_string(&json));
    scope_free(scratch);
    return tree;
}

void model_read_labels(Model *model, const char *folder, const char *name)
{
    Scope *scratch = scope_child(model->scope);
    Scanner s = model_open_text(scratch, folder, name);
    int filled = 0;
    for (const char *line = s.start, *end; line < s.end;
         line = end + 1 + !strncmp(end, "\r\n", 2)) {
        for (end = line; end < s.end && *end != '\r' && *end != '\n'; end += utf8_length(end))
            require(&s, *end && utf8_length(end), ERR_INVALID_MODEL,
                    "line %d is not UTF-8; save the file as that", model->info.labels.count + 1);
        const char *first = line + strspn(line, " \t"), *last = end;
        while (last > first && (last[-1] == ' ' || last[-1] == '\t'))
            last--;
        PUSH(model->scope, model->info.labels,
             scope_printf(model->scope, "%.*s", (int)(last - first), first));
        filled = last > first ? model->info.labels.count : filled;
    }
    model->info.labels.count = filled;
    scope_free(scratch);
}

void model_read_config_labels(Model *model, const char *folder)
{
    Scope *scratch = scope_child(model->scope);
    const cJSON *labels = json_get(model_read_json(scratch, folder, CONFIG_FILE), "id2label"),
                *label;
    int count = cJSON_IsObject(labels) ? cJSON_GetArraySize(labels) : 0;
    for (int i = 0; i < count; i++)
        PUSH(model->scope, model->info.labels, "");
    cJSON_ArrayForEach (label, (count ? labels : NULL)) {
        long id = strtol(label->string, NULL, 10);
        require(model, id >= 0 && id < count && cJSON_IsString(label), ERR_INVALID_MODEL,
                "id2label in %s must have a string for each number from 0 to %d", CONFIG_FILE,
                count - 1);
        model->info.labels.at[id] = scope_printf(model->scope, "%s", label->valuestring);
    }
    scope_free(scratch);
}
