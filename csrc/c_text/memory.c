// Addresses, array declarations and plain stores.
#include <inttypes.h>

#include "arith/linear.h"
#include "base/error.h"
#include "c_text/writer.h"

// An offset's constant is added as a signed number, which lets it join the instruction. It is small
// enough that the rest of the offset fits in 32 bits whenever the whole does.
enum { LARGEST_DISPLACEMENT = 1 << 20 };

const char *address_space(const Writer *writer, Expr memory) {
    if (map_get(&writer->is_private, KEY(memory))) return "private";
    const Tenant *tenant = find_tenant(writer->kernel, memory);
    return tenant && !writer->kernel->pools.items[tenant->pool].is_global ? "local" : "global";
}

const char *array_declaration(const Writer *writer, const Stmt *allocation, const char *name) {
    Expr memory = allocation->allocation.memory;
    int64_t count = value_of(allocation->allocation.count);
    return FORMAT("%s %s[%" PRId64 "] = {0};", stored_type(writer, memory->symbol->element), name,
                  count ? count : 1);
}

const char *restriction(const Writer *writer, Expr memory) {
    // What a kernel only reads, nothing else is writing. A task on the host has no such promise.
    bool is_constant = writer->description && !map_get(&writer->written, KEY(memory));
    return writer->may_see_others_writes && !is_constant ? "" : "restrict ";
}

static const char *offset_text(Writer *writer, Expr offset) {
    int64_t shift =
        offset->op == OP_ADD && is_const(offset->args[1]) ? value_of(offset->args[1]) : 0;
    if (shift == 0 || shift > LARGEST_DISPLACEMENT || shift < -LARGEST_DISPLACEMENT)
        return operand(writer, offset);
    return FORMAT("(%s %c %" PRId64 ")", named(writer, offset->args[0]), shift < 0 ? '-' : '+',
                  shift < 0 ? -shift : shift);
}

static bool look_for_negative_term(Expr node, void *data) {
    bool *found = data;
    *found |= !is_index(node->type) || node->op == OP_SUB || node->facts.range.min < 0;
    return !*found;
}

// A driver sees through casts and clamps, so a term counts at any depth, and so does all arithmetic
// in other types. What is left is made of counters, and keeps an unrolled array in registers.
static bool may_have_negative_term(Expr offset) {
    Linear sum = linear_of(offset);
    Map seen = {.arena = scratch_arena()};
    bool found = false;
    for (int i = 0; i < sum.count && !found; i++) {
        found = sum.items[i].factor < 0;
        visit_nodes(sum.items[i].atom, &seen, look_for_negative_term, &found);
    }
    return found;
}

// The preambles define WHOLE.
const char *element(Writer *writer, Expr memory, Expr offset, Type type) {
    const char *name = operand(writer, memory), *index = bare(offset_text(writer, offset));
    if (writer->description && map_get(&writer->is_private, KEY(memory)) &&
        may_have_negative_term(offset))
        index = FORMAT("WHOLE(%s)", index);
    const char *text = FORMAT("%s[%s]", name, index);
    if (type.lanes == 1) return text;
    return FORMAT("*(%s%s %s *)&%s", map_get(&writer->written, KEY(memory)) ? "" : "const ",
                  address_space(writer, memory), stored_type(writer, type), text);
}

const char *prefetched_address(Writer *writer, const Stmt *prefetch) {
    Expr memory = prefetch->prefetch.memory;
    return FORMAT("((uintptr_t)%s + (uintptr_t)%s * %d)", operand(writer, memory),
                  operand(writer, prefetch->prefetch.offset), type_bytes(memory->symbol->element));
}

static const char *assignment_of(Writer *writer, const Write *write) {
    const char *value = bare(operand(writer, write->value));
    return FORMAT("%s = %s", element(writer, write->memory, write->offset, write->value->type),
                  value);
}

// Loads are variables, so nothing in the assignments reads memory.
void write_store(Writer *writer, const Stmt *stmt) {
    VECTOR(const char *) assignments = {0};
    FOR_EACH (write, stmt->store.writes) {
        const char *action = write->value->op == OP_WRITE_IMAGE
                                 ? writer->access_image(writer, write->value)
                                 : assignment_of(writer, write);
        const char *guard =
            write->mask ? FORMAT("if (%s) ", bare(operand(writer, write->mask))) : "";
        PUSH(scratch_arena(), assignments, FORMAT("%s%s;", guard, action));
    }
    FOR_EACH (assignment, assignments)
        put_line(writer, *assignment);
}
