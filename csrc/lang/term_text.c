// Terms as text, for reprs and messages. Shared operands are written out each time, so the length
// is capped, and so is the depth, which keeps the recursion shallow.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "lang/func.h"
#include "lang/sample.h"

enum { DEEPEST = 48, BRIEF_LIMIT = 160 };

typedef struct Printer {
    Text text;
    size_t limit;
    bool is_cut;
} Printer;

static void put(Printer *printer, const char *text) {
    if (!printer->is_cut) text_append(&printer->text, text, strlen(text));
}

// With the fewest digits that read back as the same value.
static const char *float_text(Type type, double value) {
    const char *digits = "";
    for (int precision = 1; precision <= 17; precision++) {
        digits = arena_print(scratch_arena(), "%.*g", precision, value);
        bool is_plain = fabs(value) >= 1e15 || !strchr(digits, '+');
        if (is_plain && float_bits(type, parse_double(digits)) == float_bits(type, value)) break;
    }
    return arena_print(scratch_arena(), "%s%s", digits, strpbrk(digits, ".en") ? "" : ".0");
}

static const char *constant_text(const Term *term) {
    Arena *arena = scratch_arena();
    Type type = term->type;
    if (is_bool(type)) return term->bits ? "True" : "False";
    if (term->is_literal && is_float(type)) return float_text(FLOAT(64), term->exact);
    const char *number = is_float(type)    ? float_text(type, bits_to_double(type, term->bits))
                         : is_signed(type) ? arena_print(arena, "%" PRId64, (int64_t)term->bits)
                                           : arena_print(arena, "%" PRIu64, term->bits);
    if (term->is_literal || same_type(type, INT(32)) || same_type(type, FLOAT(32))) return number;
    return arena_print(arena, "%s(%s)", type_name(type), number);
}

static const char *leaf_text(const Term *term) {
    switch (term->op) {
    case OP_CONST: return constant_text(term);
    case OP_VAR: return term->text;
    case OP_STRING: return arena_print(scratch_arena(), "\"%s\"", term->text);
    case OP_RVAR: return term->domain->axes.items[term->slot].name;
    case OP_UNDEF: return arena_print(scratch_arena(), "undef(%s)", type_name(term->type));
    case OP_PARAM: return term->parameter->name;
    default:
        return arena_print(scratch_arena(), "%s.dim(%d).%s()", term->parameter->name, term->slot,
                           op_table[term->op].spelling);
    }
}

static void put_term(Printer *printer, const Term *term, int depth);

static void put_operands(Printer *printer, const Term *term, const char *separator, int depth) {
    for (int i = 0; i < term->count && !printer->is_cut; i++) {
        bool is_grouped = op_is(term->op, OP_IS_INFIX) && op_is(term->args[i]->op, OP_IS_INFIX);
        put(printer, i ? separator : "");
        put(printer, is_grouped ? "(" : "");
        put_term(printer, term->args[i], depth + 1);
        put(printer, is_grouped ? ")" : "");
    }
}

static void put_call(Printer *printer, const Term *term, int depth) {
    bool is_func = term->op == OP_CALL_FUNC;
    put(printer, is_func ? term->func->name : term->parameter->name);
    put(printer, term->count ? "[" : "[()");
    put_operands(printer, term, ", ", depth);
    put(printer, "]");
    if (is_func && term->func->types.count > 1)
        put(printer, arena_print(scratch_arena(), "[%d]", term->slot));
}

static void put_sample(Printer *printer, Sample sample, int depth) {
    put(printer, "sample(");
    put(printer, source_name(term_target(sample.texel)));
    for (int d = 0; d < sample.texel->count; d++) {
        put(printer, ", ");
        put_term(printer, d < sample.axis_count ? sample.axes[d].coordinate : sample.texel->args[d],
                 depth + 1);
    }
    put(printer, ")");
}

static void put_term(Printer *printer, const Term *term, int depth) {
    const char *spelling = op_table[term->op].spelling;
    bool is_full = printer->text.length > printer->limit;
    if (is_full || depth > DEEPEST) {
        put(printer, "...");
        printer->is_cut |= is_full;
    } else if (term->op == OP_CALL_FUNC || term->op == OP_CALL_IMAGE) {
        put_call(printer, term, depth);
    } else if (term->op == OP_SAMPLE) {
        put_sample(printer, sample_of(term), depth);
    } else if (!term->count) {
        put(printer, leaf_text(term));
    } else if (op_is(term->op, OP_IS_INFIX)) {
        put_operands(printer, term, arena_print(scratch_arena(), " %s ", spelling), depth);
    } else {
        put(printer, term->op == OP_CAST ? type_name(term->type) : spelling);
        put(printer, "(");
        if (term->op == OP_REINTERPRET)
            put(printer, arena_print(scratch_arena(), "%s, ", type_name(term->type)));
        put_operands(printer, term, ", ", depth);
        put(printer, ")");
    }
}

const char *term_text(const Term *term, int limit) {
    Printer printer = {.text = {.arena = scratch_arena()}, .limit = (size_t)limit};
    put_term(&printer, term, 0);
    return text_string(&printer.text);
}

const char *term_brief(const Term *term) {
    return term_text(term, BRIEF_LIMIT);
}
