// Which Func did not fit in memory. Compiled code says only how many bytes it wanted, so the Func
// is found by its size, which is usually a constant or in the closure.
#include "driver/shortage.h"

#include <string.h>

typedef struct Search {
    const Variant *variant;
    const uint64_t *closure;
    int64_t bytes;
    const char *match;   // The first whose size is that.
    const char *varying; // One whose size is known only inside a loop...
    bool has_rival;      // ...and whether there is another.
} Search;

static bool find_count(const Search *search, Expr count, int64_t *value) {
    const Variant *variant = search->variant;
    if (is_const(count)) {
        *value = value_of(count);
        return true;
    }
    int position = tape_find(&variant->tape, count);
    for (int slot = 0; slot < variant->captures.count; slot++) {
        if (variant->captures.items[slot] != position) continue;
        *value = (int64_t)search->closure[slot];
        return true;
    }
    // Of `x + 1`, the closure has only `x`.
    if (count->op != OP_ADD || !is_const(count->args[1])) return false;
    if (!find_count(search, count->args[0], value)) return false;
    *value += value_of(count->args[1]);
    return true;
}

static void search_allocations(const Stmt *stmt, void *data) {
    Search *search = data;
    if (stmt->kind != STMT_ALLOCATE) {
        visit_children(stmt, search_allocations, search);
        return;
    }
    const Symbol *memory = stmt->allocation.memory->symbol;
    int64_t count;
    if (!find_count(search, stmt->allocation.count, &count)) {
        search->has_rival |= search->varying && strcmp(search->varying, memory->name) != 0;
        search->varying = memory->name;
    } else if (!search->match && count == search->bytes / type_bytes(memory->element)) {
        search->match = memory->name;
    }
}

static const Func *func_of_size(const Variant *variant, const uint64_t *closure, int64_t bytes) {
    Search search = {variant, closure, .bytes = bytes};
    if (bytes) search_allocations(variant->program->body, &search);
    const char *name = search.match ? search.match : search.has_rival ? NULL : search.varying;
    FOR_EACH (func, variant->snapshot->funcs)
        if (name && strcmp((*func)->name, name) == 0) return *func;
    return NULL;
}

bool refuse_memory(const Variant *variant, const uint64_t *closure, int64_t bytes, Call *call) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    const Func *output = variant->snapshot->outputs.items[0];
    if (!bytes)
        return refuse(call, ERROR_MEMORY, "Ran out of memory while computing %s (defined at %s).",
                      output->name, output->place);
    double size = (double)bytes;
    int unit = 0;
    for (; size >= 1000; unit++)
        size /= 1024;
    const Func *func = func_of_size(variant, closure, bytes);
    if (!func)
        return refuse(call, ERROR_MEMORY,
                      "Ran out of memory: a Func inside the loops of %s (defined at %s) needs %.3g "
                      "%s. Compute it for smaller tiles.",
                      output->name, output->place, size, units[unit]);
    return refuse(call, ERROR_MEMORY,
                  "Ran out of memory: Func %s (defined at %s) needs %.3g %s. Inline it, or compute "
                  "it a tile at a time with compute_at.",
                  func->name, func->place, size, units[unit]);
}
