#include "engine/compile/source.h"

#include "engine/compile/emit/library.h"
#include "engine/compile/emit/listing.h"

#include <string.h>

typedef struct {
    Text *text;
    const KernelDefinition *definition;
    const char *suffix; /* of a routine's name in C */
    const char *routine;
} Printer;

/* pick() and keep() are for float, and have a twin for each other type, such as pick_int(). */
static void print_typed(const Printer *p, const char *name, DType dtype)
{
    text_add(p->text, name);
    if (dtype != DT_FLOAT32)
        text_printf(p->text, "_%s", scalar_type(dtype));
}

static void print_value(const Printer *p, Ref ref);

static void print_format(const Printer *p, const char *format, Ref own, const Ref *in)
{
    for (const char *c = format; *c; c++) {
        if (*c == '$')
            print_value(p, *in++);
        else if (*c == '#')
            text_printf(p->text, "v%d", own);
        else
            text_append(p->text, c, 1);
    }
}

/* `type` goes before every factor, and so sets the type of the arithmetic. */
static void print_sum(const Printer *p, Ref ref, const char *type)
{
    const Instruction *term = &p->definition->instructions[ref];
    if (term->action != DO_TERM) {
        text_add(p->text, type);
        print_value(p, ref);
        return;
    }
    if (term->in[0]) {
        print_sum(p, term->in[0], type);
        text_add(p->text, " + ");
    }
    for (int i = 1; i <= 2; i++) {
        if (term->in[i]) {
            text_add(p->text, i == 2 && term->in[1] ? " * " : "");
            print_sum(p, term->in[i], type);
        }
    }
}

/* A C compiler may reorder an unsigned sum of a pointer's width, to hoist most of it out of loops
 * and to share one register among neighbouring addresses. */
static void print_access(const Printer *p, const char *verb, const Instruction *access)
{
    text_printf(p->text, "%s_%d(", verb, access->detail);
    print_sum(p, access->in[0], p->definition->language == LANGUAGE_C ? "(unsigned long)" : "");
}

static void print_value(const Printer *p, Ref ref)
{
    static const char *const formats[] = {[DO_BELOW] = "(to_uint($) < to_uint($))",
                                          [DO_NONZERO] = "($ != 0)",
                                          [DO_BOTH] = "both($, $)"};
    const Instruction *x = &p->definition->instructions[ref];
    switch (x->action) {
    case DO_ARGUMENT:
    case DO_EXPRESSION:
        print_format(p, definition_string(p->definition, x->detail), ref, x->in);
        break;
    case DO_NUMBER:
        text_printf(p->text, dtype_is_float(x->dtype) ? "%d.0f" : "%d", x->detail);
        break;
    case DO_PARAMETER:
        text_add(p->text, parameter_text(p->text->scope, x->dtype, x->detail));
        break;
    case DO_TERM:
        print_sum(p, ref, "");
        break;
    case DO_BELOW:
    case DO_NONZERO:
    case DO_BOTH:
        print_format(p, formats[x->action], ref, x->in);
        break;
    default:
        text_printf(p->text, "v%d", ref);
    }
}

static void print_call(const Printer *p, const Instruction *call)
{
    if (call->variant)
        print_typed(p, "keep", call->dtype);
    text_printf(p->text, "(fn_%s", FUNCTIONS[call->detail].name);
    if (dtype_is_64(call->operands))
        print_typed(p, "", call->operands);
    print_format(p, call->in[1] ? "($, $))" : "($))", 0, call->in);
}

static void print_declaration(const Printer *p, Ref ref)
{
    static const char *const formats[] = {[DO_NAME] = "$",
                                          [DO_QUOTIENT] = "to_int(to_uint($) / to_uint($))",
                                          [DO_REST] = "to_int(to_uint($) % to_uint($))",
                                          [DO_PICK] = "($, $, $)"};
    const Instruction *x = &p->definition->instructions[ref];
    text_printf(p->text, "    %s v%d = ", scalar_type(x->dtype), ref);
    if (x->action == DO_CALL) {
        print_call(p, x);
    } else if (x->action == DO_MULTIPLY_ADD) {
        print_format(p, x->in[2] ? "$ * $ + $" : "$ * $", ref, x->in);
    } else if (x->action == DO_LOAD) {
        print_format(p, x->in[1] ? "$ ? " : "", ref, x->in + 1);
        print_access(p, "read", x);
        print_format(p, x->in[1] ? ") : $" : ")", ref, x->in + 2);
    } else {
        if (x->action == DO_PICK)
            print_typed(p, "pick", x->dtype);
        print_format(p, formats[x->action], ref, x->in);
    }
    text_add(p->text, ";\n");
}

static void begin_routine(Printer *p, const char *signature)
{
    const char *arguments = strchr(signature, '('), *name = strchr(signature, ' ') + 1;
    text_printf(p->text, "FN %.*s%s(OPERANDS %s\n{\n", (int)(arguments - signature), signature,
                p->suffix, arguments + 1);
    p->routine = scope_printf(p->text->scope, "%.*s", (int)(arguments - name), name);
}

/* C passes the operands to each routine, where GLSL has globals. */
static void end_routine(const Printer *p, const Instruction *end)
{
    print_format(p, end->in[0] ? "    return $;\n}\n" : "}\n", 0, end->in);
    if (p->definition->language == LANGUAGE_C)
        text_printf(p->text, "#undef %s\n#define %s(...) %s%s(operands, __VA_ARGS__)\n", p->routine,
                    p->routine, p->routine, p->suffix);
}

static const char *routines_of(Scope *scope, const KernelDefinition *definition, const char *suffix)
{
    Printer printer = {&(Text){scope}, definition, suffix}, *p = &printer;
    for (Ref ref = 1; ref < definition->instruction_count; ref++) {
        const Instruction *x = &definition->instructions[ref];
        if (x->action == DO_ROUTINE) {
            begin_routine(p, definition_string(definition, x->detail));
        } else if (x->action == DO_RETURN) {
            end_routine(p, x);
        } else if (x->action == DO_STATEMENT) {
            text_add(p->text, "    ");
            print_format(p, definition_string(definition, x->detail), ref, x->in);
            text_add(p->text, ";\n");
        } else if (x->action == DO_STORE) {
            print_format(p, x->in[1] ? "    if ($) " : "    ", ref, x->in + 1);
            print_access(p, "write", x);
            print_format(p, ", $);\n", ref, x->in + 2);
        } else if (action_declares(x->action)) {
            print_declaration(p, ref);
        }
    }
    return text_string(p->text);
}

static void add_skeleton(Text *text, const KernelDefinition *definition)
{
    const char *skeleton = definition_string(definition, definition->skeleton);
    text_add(text, *skeleton ? library_file(skeleton) : "");
    text_add(text, library_file(definition_string(definition, definition->entry)));
}

static void declare_in_glsl(Text *text, const KernelDefinition *definition, int slot)
{
    DType dtype = definition->operands[slot].dtype;
    bool written = definition->operands[slot].written, wide = definition->operands[slot].wide;
    const char *element;
    if (!written && definition->texel_reads) {
        text_printf(text, "layout(binding = %d) uniform highp %ssamplerBuffer t%d;\n", slot,
                    dtype_is_float(dtype) ? "" : "i", slot);
        element = scope_printf(text->scope, "texelFetch(t%d, i)%s", slot, wide ? "" : ".x");
    } else {
        text_printf(text, "layout(std430, binding = %d) restrict %s buffer T%d { %s t%d[]; };\n",
                    slot, written ? "writeonly" : "readonly", slot,
                    wide ? vector_type(dtype) : scalar_type(dtype), slot);
        element = scope_printf(text->scope, "t%d[i]", slot);
    }
    text_printf(text, written ? "#define write%s_%d(i, x) %s = (x)\n" : "#define read%s_%d(i) %s\n",
                wide ? "4" : "", slot, element);
    if (wide && !written)
        text_printf(text, "#define read_%d(i) read4_%d((i) >> 2)[(i) & 3]\n", slot, slot);
}

char *source_in_glsl(Scope *scope, const KernelDefinition *definition)
{
    Text text = {scope};
    text_add(&text, "#version 310 es\n");
    if (definition->texel_reads)
        text_add(&text, "#extension GL_EXT_texture_buffer : require\n");
    text_add(&text, definition_string(definition, definition->macros));
    text_add(&text, "layout(local_size_x = GROUP_SIZE) in;\n");
    text_add(&text, library_file("dialect.glsl"));
    for (int slot = 0; slot < definition->operand_count; slot++)
        declare_in_glsl(&text, definition, slot);
    const char *routines = routines_of(scope, definition, "");
    library_add_functions(&text, routines);
    text_add(&text, routines);
    add_skeleton(&text, definition);
    return text_string(&text);
}

/* Kernels in one file have their own names for what they declare, and leave no macros behind. */
static void add_kernel_in_c(Text *file, const KernelDefinition *definition, const char *name,
                            int number)
{
    static const char *const declared[] = {"Operands", "gather_operands", "run", "compute",
                                           "Vector"};
    Text text = {file->scope};
    const char *suffix = scope_printf(file->scope, "_%d", number);
    text_printf(&text, "#define kernel %s\n#define OPERAND_COUNT %d\n", name,
                definition->operand_count);
    for (int i = 0; i < COUNT_OF(declared); i++)
        text_printf(&text, "#define %s %s%s\n", declared[i], declared[i], suffix);
    text_add(&text, definition_string(definition, definition->macros));
    text_add(&text, library_file("native/kernel.inc"));
    for (int slot = 0; slot < definition->operand_count; slot++)
        text_printf(&text,
                    definition->operands[slot].written
                        ? "#define write_%d(i, x) ((%s *)operands.t[%d])[i] = (x)\n"
                        : "#define read_%d(i) ((const %s *)operands.t[%d])[i]\n",
                    slot, scalar_type(definition->operands[slot].dtype), slot);
    text_add(&text, routines_of(file->scope, definition, suffix));
    add_skeleton(&text, definition);
    text_add(file, text_string(&text));
    for (const char *macro = text.bytes; (macro = strstr(macro, "#define "));) {
        macro += strlen("#define ");
        text_printf(file, "#undef %.*s\n", (int)strcspn(macro, " (\n"), macro);
    }
}

static bool uses_64_bits(const KernelDefinition *definition)
{
    for (int i = 0; i < definition->instruction_count; i++)
        if (dtype_is_64(definition->instructions[i].dtype))
            return true;
    return false;
}

char *source_in_c(Scope *scope, const KernelDefinition *const *definitions,
                  const char *const *names, int count)
{
    Text kernels = {scope}, text = {scope};
    bool any_64_bits = false;
    for (int i = 0; i < count; i++) {
        add_kernel_in_c(&kernels, definitions[i], names[i], i);
        any_64_bits |= uses_64_bits(definitions[i]);
    }
    text_add(&text, library_file("native/dialect.h"));
    text_add(&text, any_64_bits ? library_file("native/scalar64.h") : "");
    text_add(&text, library_file("native/common.inc"));
    text_add(&text, library_file("native/dot.inc"));
    library_add_functions(&text, text_string(&kernels));
    text_add(&text, text_string(&kernels));
    return text_string(&text);
}
