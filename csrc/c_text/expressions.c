// Expressions. C leaves signed overflow undefined, so signed arithmetic that may wrap is done, and
// kept, in the unsigned type, and is converted back where its sign matters.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "arith/facts.h"
#include "arith/range.h"
#include "base/stack.h"
#include "c_text/writer.h"

enum { LONGEST_INLINE = 60, ALWAYS = -1 };

typedef struct Variable {
    const char *name;
    int scope;
    int statement; // The only one for which it holds, or ALWAYS.
} Variable;

// Types and constants.

static int bits_of(const Writer *writer, Type type) {
    return is_index(type) && !(writer->program->cautions & WIDE_INDICES) ? 32 : type.bits;
}

const char *unsigned_type(const Writer *writer, Type type) {
    int bits = bits_of(writer, type);
    return bits <= 8 ? "uchar" : bits == 16 ? "ushort" : bits == 32 ? "uint" : "ulong";
}

const char *stored_type(const Writer *writer, Type type) {
    const char *name = unsigned_type(writer, type) + is_signed(type);
    if (is_float(type) && type.bits > 16) name = type.bits == 32 ? "float" : "double";
    return type.lanes > 1 ? FORMAT("%s%d", name, type.lanes) : name;
}

const char *value_type(const Writer *writer, Type type) {
    return is_bool(type) ? "bool" : stored_type(writer, type);
}

static const char *float_literal(Type type, Bits bits) {
    double value = bits_to_double(type, bits);
    if (!isnormal(type.bits == 32 ? (float)value : value) && value != 0)
        return type.bits == 32 ? FORMAT("as_float(0x%" PRIx64 "u)", bits)
                               : FORMAT("as_double(0x%" PRIx64 "ul)", bits);
    const char *suffix = type.bits == 32 ? "f" : "";
    const char *digits = fabs(value) < 1e9 && value == (double)(int64_t)value
                             ? FORMAT("%" PRId64 ".0", (int64_t)fabs(value))
                             : FORMAT("%a", fabs(value));
    return FORMAT(signbit(value) ? "(-%s%s)" : "%s%s", digits, suffix);
}

// An index constant beyond 32 bits appears only in comparisons, so it can be clamped to fit.
static const char *literal(const Writer *writer, Expr e) {
    int bits = bits_of(writer, e->type);
    if (is_bool(e->type)) return e->payload ? "true" : "false";
    if (is_float(e->type) && bits > 16) return float_literal(e->type, e->payload);
    if (bits < 32) return FORMAT("(%s)%" PRId64, value_type(writer, e->type), value_of(e));
    if (!is_signed(e->type)) return FORMAT("%" PRIu64 "%s", e->payload, bits == 32 ? "u" : "ul");
    int64_t value = bits == 32 ? lesser(greater(value_of(e), INT32_MIN), INT32_MAX) : value_of(e);
    if (value == (bits == 32 ? INT32_MIN : INT64_MIN)) return bits == 32 ? "INT_MIN" : "LONG_MIN";
    return FORMAT(value < 0 ? "(%" PRId64 "%s)" : "%" PRId64 "%s", value, bits == 32 ? "" : "l");
}

// Variables.

static void count_use(Expr e, void *data) {
    Writer *writer = data;
    intptr_t count = (intptr_t)map_get(&writer->use_counts, KEY(e));
    map_put(&writer->use_counts, KEY(e), (const void *)(count + 1));
    take_step();
    for (int i = 0; count == 0 && i < e->count; i++)
        count_use(e->args[i], writer);
}

void count_uses(const Stmt *stmt, void *writer) {
    visit_operands(stmt, count_use, writer);
    visit_children(stmt, count_uses, writer);
}

// Whether its value may change between statements.
static bool is_changeable(Writer *writer, Expr e) {
    static const bool yes = true, no = false;
    if (!(e->flags & READS_MEMORY) || (e->flags & HAS_EFFECT)) return e->flags & HAS_EFFECT;
    const bool *known = map_get(&writer->is_changeable, KEY(e));
    if (known) return *known;
    take_step();
    bool changes = e->op == OP_LOAD && map_get(&writer->written, KEY(e->args[0]));
    for (int i = 0; i < e->count && !changes; i++)
        changes = is_changeable(writer, e->args[i]);
    map_put(&writer->is_changeable, KEY(e), changes ? &yes : &no);
    return changes;
}

void bind_variable(Writer *writer, Expr e, const char *name) {
    Variable *variable = NEW(scratch_arena(), Variable);
    *variable =
        (Variable){name, writer->scope, is_changeable(writer, e) ? writer->statement : ALWAYS};
    map_put(&writer->variables, KEY(e), variable);
}

static const char *find_variable(const Writer *writer, Expr e) {
    const Variable *variable = map_get(&writer->variables, KEY(e));
    if (!variable || !writer->is_open.items[variable->scope]) return NULL;
    return variable->statement == ALWAYS || variable->statement == writer->statement
               ? variable->name
               : NULL;
}

// Wrapping.

static bool is_kept_unsigned(const Writer *writer, Expr e) {
    bool may_wrap = e->op == OP_ADD || e->op == OP_SUB || e->op == OP_MUL || e->op == OP_SCALE ||
                    e->op == OP_RAW_SHL;
    if (!may_wrap || !is_signed(e->type) || e->type.bits < 32) return false;
    FOR_EACH (capture, writer->kernel->captures)
        if (*capture == e) return false;
    if (!is_index(e->type)) return e->op == OP_RAW_SHL || !is_exact(e);
    return bits_of(writer, e->type) == 32 && !range_fits(e->facts.range, INT(32));
}

static const char *kept(Writer *writer, Expr e, bool needs_name);

static const char *as_own_type(Writer *writer, Expr e, bool needs_name) {
    const char *text = kept(writer, e, needs_name);
    return is_kept_unsigned(writer, e) ? FORMAT("(%s)%s", value_type(writer, e->type), text) : text;
}

const char *operand(Writer *writer, Expr e) {
    return as_own_type(writer, e, false);
}

const char *named(Writer *writer, Expr e) {
    return as_own_type(writer, e, true);
}

// Operations.

static const char *symbol_of(Op op) {
    switch (op) {
    case OP_RAW_DIV: return "/";
    case OP_RAW_MOD: return "%";
    case OP_RAW_SHL: return "<<";
    case OP_RAW_SHR: return ">>";
    default: return op_table[op].spelling;
    }
}

// C computes narrow integers as ints. See the preamble in opencl/kernels.c.
static const char *narrowed(const Writer *writer, Type type, const char *text) {
    if (type.bits >= 32) return text;
    if (writer->description && is_integer(type) && type.bits == 16)
        text = FORMAT("LOW_HALF(%s)", bare(text));
    return is_bool(type) ? FORMAT("(bool)(%s & 1)", text)
                         : FORMAT("(%s)%s", value_type(writer, type), text);
}

// `type` is that of the result, in C. See the preamble in opencl/kernels.c.
static const char *joined(Writer *writer, Expr e, const char *type, const char *a, const char *b) {
    if (writer->description && is_product_of_variables(e) && bits_of(writer, e->type) <= 32)
        return FORMAT("PRODUCT(%s, %s, %s)", type, a, b);
    return FORMAT("(%s %s %s)", a, symbol_of(e->op), b);
}

static const char *wrapping_infix(Writer *writer, Expr e) {
    Expr a = e->args[0], b = e->args[1];
    bool is_narrow = bits_of(writer, e->type) == 32;
    const char *left = kept(writer, a, false);
    const char *right = is_const(b) && is_narrow && !range_fits(b->facts.range, INT(32))
                            ? FORMAT("%" PRIu32 "u", (uint32_t)b->payload)
                            : kept(writer, b, false);
    if (!is_kept_unsigned(writer, a) && (e->op == OP_RAW_SHL || !is_kept_unsigned(writer, b)))
        left = FORMAT("(%s)%s", unsigned_type(writer, e->type), left);
    return joined(writer, e, "uint", left, right);
}

static const char *infix(Writer *writer, Expr e) {
    if (is_kept_unsigned(writer, e)) return wrapping_infix(writer, e);
    const char *a = operand(writer, e->args[0]), *b = operand(writer, e->args[1]);
    bool is_promoted_to_int = is_integer(e->type) && e->type.bits < 32;
    if (is_promoted_to_int && (e->op == OP_MUL || e->op == OP_RAW_SHL)) a = FORMAT("(uint)%s", a);
    if (writer->description && e->op == OP_RAW_SHR && is_const(e->args[1]))
        b = FORMAT("PLACES(%s)", bare(b));
    const char *text =
        joined(writer, e, is_signed(e->type) && !is_promoted_to_int ? "int" : "uint", a, b);
    bool is_logical = is_bool(e->type) && (e->op == OP_AND || e->op == OP_OR || e->op == OP_XOR);
    return is_logical || op_is(e->op, OP_IS_COMPARISON) ? text : narrowed(writer, e->type, text);
}

static const char *call(Writer *writer, const char *function, Expr e) {
    Text text = {.arena = scratch_arena()};
    text_print(&text, "%s(", function);
    for (int i = 0; i < e->count; i++)
        text_print(&text, "%s%s", i ? ", " : "", bare(operand(writer, e->args[i])));
    return FORMAT("%s)", text_string(&text));
}

// See the preambles in opencl/kernels.c.
static const char *choice(Writer *writer, Type type, const char *condition, const char *if_true,
                          const char *if_false) {
    if (writer->description && is_integer(type))
        condition = FORMAT("CHOOSING(%s)", bare(condition));
    return narrowed(writer, type, FORMAT("(%s ? %s : %s)", condition, if_true, if_false));
}

// One of the values that `e` chooses between. The preambles define HIDDEN.
static const char *option(Writer *writer, Expr e, int i, bool needs_name) {
    const char *text = as_own_type(writer, e->args[i], needs_name);
    if (!is_zero_to_hide(e, e->args[i])) return text;
    return FORMAT("as_%s(HIDDEN(%s, as_%s(%s)))", value_type(writer, e->type),
                  unsigned_type(writer, e->type), unsigned_type(writer, e->type), bare(text));
}

// The built-ins for floats treat NaN and zeros in their own way.
static const char *extremum(Writer *writer, Expr e) {
    const char *a = option(writer, e, 0, true), *b = option(writer, e, 1, true);
    return choice(writer, e->type, FORMAT("%s %s %s", a, e->op == OP_MIN ? "<" : ">", b), a, b);
}

static const char *selection(Writer *writer, Expr e) {
    const char *condition = operand(writer, e->args[0]), *usual = option(writer, e, 2, false);
    if (e->op == OP_SELECT)
        return choice(writer, e->type, condition, option(writer, e, 1, false), usual);
    const char *name = new_name(writer, "t");
    put_line(writer, FORMAT("%s %s = %s;", value_type(writer, e->type), name, bare(usual)));
    int outer = open_braces(writer, FORMAT("if (%s)", bare(condition)));
    put_line(writer, FORMAT("%s = %s;", name, bare(operand(writer, e->args[1]))));
    close_braces(writer, outer, "");
    return name;
}

static const char *loaded(Writer *writer, Expr e) {
    const char *text = element(writer, e->args[0], e->args[1], e->type);
    if (is_bool(e->type)) text = FORMAT("(%s != 0)", text);
    return e->count > 2 ? FORMAT("(%s ? %s : 0)", operand(writer, e->args[2]), text) : text;
}

static const char *shuffled(Writer *writer, Expr e) {
    if (e->type.lanes > 1) return call(writer, FORMAT("(%s)", value_type(writer, e->type)), e);
    return FORMAT("%s.s%" PRIx64, named(writer, e->args[0]), (uint64_t)e->lanes[0]);
}

static const char *magnitude(Writer *writer, Expr e) {
    if (is_float(e->type)) return call(writer, "fabs", e);
    const char *a = named(writer, e->args[0]), *type = unsigned_type(writer, e->args[0]->type);
    return narrowed(writer, e->type, FORMAT("(%s < 0 ? -(%s)%s : (%s)%s)", a, type, a, type, a));
}

static const char *trailing_zeros(Writer *writer, Expr e) {
    const char *a = named(writer, e->args[0]), *type = unsigned_type(writer, e->type);
    return FORMAT("(%s)popcount((%s)(~%s & ((%s)%s - 1)))", value_type(writer, e->type), type, a,
                  type, a);
}

// C leaves the conversion of a float that is too large undefined, even if nothing uses the result.
static const char *truncation(Writer *writer, Expr e) {
    Expr source = e->args[0];
    const char *type = value_type(writer, e->type), *a = named(writer, source);
    double limit = ldexp(1, e->type.bits - is_signed(e->type));
    if (source->facts.greatest < limit) return FORMAT("(%s)%s", type, a);
    const char *fits =
        FORMAT("%s < %s", a, float_literal(source->type, float_bits(source->type, limit)));
    return FORMAT("(%s)(%s ? %s : 0)", type, fits, a);
}

static const char *conversion(Writer *writer, Expr e) {
    const char *type = value_type(writer, e->type), *a = operand(writer, e->args[0]);
    Type from = e->args[0]->type;
    bool narrows = is_integer(from) && is_integer(e->type) && e->type.bits < from.bits;
    if (is_bool(e->type) || (narrows && e->type.bits < 32)) return narrowed(writer, e->type, a);
    return e->op == OP_REINTERPRET ? FORMAT("as_%s(%s)", type, bare(a)) : FORMAT("(%s)%s", type, a);
}

static const char *operation(Writer *writer, Expr e) {
    const char *spelling = op_table[e->op].spelling;
    switch (e->op) {
    case OP_CAST:
    case OP_REINTERPRET: return conversion(writer, e);
    case OP_RAW_CAST: return truncation(writer, e);
    case OP_RAW_DIV:
    case OP_RAW_MOD:
    case OP_RAW_SHL:
    case OP_RAW_SHR: return infix(writer, e);
    case OP_MIN:
    case OP_MAX: return extremum(writer, e);
    case OP_NOT:
        if (is_bool(e->type)) return FORMAT("(!%s)", operand(writer, e->args[0]));
        return narrowed(writer, e->type, FORMAT("(~%s)", operand(writer, e->args[0])));
    case OP_NEG: return FORMAT("(-%s)", operand(writer, e->args[0]));
    case OP_SELECT:
    case OP_RARELY: return selection(writer, e);
    case OP_ABS: return magnitude(writer, e);
    case OP_MUL_HIGH: return call(writer, "mul_hi", e);
    case OP_LEADING_ZEROS: return call(writer, "clz", e);
    case OP_TRAILING_ZEROS: return trailing_zeros(writer, e);
    case OP_ROUND: return call(writer, "rint", e);
    case OP_LOAD: return loaded(writer, e);
    case OP_READ_IMAGE: return writer->access_image(writer, e);
    case OP_SHUFFLE: return shuffled(writer, e);
    case OP_REPORT: writer->write_report(writer, e); return operand(writer, e->args[0]);
    default: break;
    }
    if (op_is(e->op, OP_IS_INFIX)) return infix(writer, e);
    ENSURE(op_is(e->op, OP_IS_PURE) && !op_is(e->op, OP_IS_HINT));
    return call(writer, spelling, e);
}

// The text of `e`, in the type that it is kept in.
static const char *kept(Writer *writer, Expr e, bool needs_name) {
    if (is_const(e)) return literal(writer, e);
    const char *name = find_variable(writer, e);
    if (name) return name;
    take_step();
    const char *text = operation(writer, e);
    if (e->op == OP_SHUFFLE && e->type.lanes == 1) return text;
    needs_name |= e->op == OP_LOAD || e->op == OP_REPORT || strlen(text) > LONGEST_INLINE ||
                  (intptr_t)map_get(&writer->use_counts, KEY(e)) > 1;
    if (!needs_name) return text;
    name = new_name(writer, "t");
    const char *type = (is_kept_unsigned(writer, e) ? unsigned_type : value_type)(writer, e->type);
    put_line(writer, FORMAT("const %s %s = %s;", type, name, bare(text)));
    bind_variable(writer, e, name);
    return name;
}
