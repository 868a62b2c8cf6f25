#include "engine/formats/location.h"

#include "engine/formats/files.h"

#include <string.h>

#define FROM_PYTORCH                                                                               \
    "a PyTorch file; export the model with torch.onnx.export(model, (example,), \"model.onnx\")"
#define FROM_KERAS                                                                                 \
    "a Keras file; export it with keras.saving.load_model(FILE).export(\"model.onnx\", "           \
    "format=\"onnx\")"
#define FROM_TENSORFLOW                                                                            \
    "part of a SavedModel; export it with python -m tf2onnx.convert --saved-model FOLDER "         \
    "--output model.onnx"

static const struct {
    const char *suffix, *advice;
} SUFFIXES[] =
    {
        {".onnx", NULL},
        {".safetensors", "weights without a graph; export the model with optimum-cli export onnx "
                         "--model FOLDER FOLDER"},
        {".pt", FROM_PYTORCH},
        {".pth", FROM_PYTORCH},
        {".pt2", FROM_PYTORCH},
        {".keras", FROM_KERAS},
        {".h5", FROM_KERAS},
        {".tflite", "a TensorFlow Lite file; export it with python -m tf2onnx.convert --tflite "
                    "FILE --output model.onnx"},
},
  NAMES[] = {
      {"saved_model.pb", FROM_TENSORFLOW},
      {"model.savedmodel", FROM_TENSORFLOW},
      {"pytorch_model.bin", FROM_PYTORCH},
      {"model.plan", "a TensorRT plan; put the model.onnx that it was built from in its place"},
};

const char *model_suffix(int index)
{
    return index < COUNT_OF(SUFFIXES) ? SUFFIXES[index].suffix : NULL;
}

static bool ends_with(const char *name, const char *suffix)
{
    return strlen(name) > strlen(suffix) && !strcmp(name + strlen(name) - strlen(suffix), suffix);
}

static Location by_name(Scope *scope, const char *folder, const char *file)
{
    const char *advice = NULL;
    if (ends_with(file, ".onnx"))
        return (Location){FOUND_ONNX, folder, file};
    for (int i = 0; i < COUNT_OF(SUFFIXES); i++)
        advice = ends_with(file, SUFFIXES[i].suffix) ? SUFFIXES[i].advice : advice;
    for (int i = 0; i < COUNT_OF(NAMES); i++)
        advice = strcmp(file, NAMES[i].suffix) ? advice : NAMES[i].advice;
    return advice ? (Location){FOUND_UNSERVED, folder, file,
                               .problem = scope_printf(scope, "%.60s is %s", file, advice)}
                  : (Location){FOUND_NOTHING, folder, SOURCE_FILE};
}

static Location in_folder(Scope *scope, const char *folder)
{
    /* Triton and Hugging Face have the last two layouts. */
    static const char *const onnx_folders[] = {".", "model.onnx", "onnx"};
    bool has_source = files_exist(scope, folder, SOURCE_FILE),
         stored = files_exist(scope, folder, STORED_MODEL_FILE);
    if (has_source || stored)
        return (Location){has_source ? FOUND_TFJS : FOUND_STORED, folder,
                          stored ? STORED_MODEL_FILE : SOURCE_FILE};
    for (int i = 0; i < COUNT_OF(onnx_folders); i++) {
        const char *inner = i ? scope_printf(scope, "%s/%s", folder, onnx_folders[i]) : folder;
        if (files_is_regular(scope_printf(scope, "%s/model.onnx", inner)))
            return (Location){FOUND_ONNX, inner, "model.onnx"};
    }
    NameList names = files_list_surely(scope, folder);
    Location best = {FOUND_NOTHING, folder, SOURCE_FILE};
    for (int i = 0; i < names.count; i++) {
        Location next = by_name(scope, folder, names.at[i]);
        if (next.found == FOUND_ONNX &&
            !files_is_regular(scope_printf(scope, "%s/%s", folder, next.file)))
            continue;
        if (next.found == FOUND_ONNX && best.found == FOUND_ONNX)
            best.problem = "the folder holds several ONNX files; call the one to serve model.onnx";
        best = next.found > best.found ? next : best;
    }
    return best;
}

Location location_of(Scope *scope, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (files_is_regular(path))
        return by_name(scope, files_parent(scope, path), slash ? slash + 1 : path);
    Location location = in_folder(scope, path);
    location.extras = path;
    return location;
}

ModelFind model_find(Scope *scope, const char *path)
{
    return location_of(scope, path).found;
}
