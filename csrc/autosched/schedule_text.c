// Directives are read back from what they left in the snapshot, so the text is equivalent to what
// the user wrote, not equal to it: `tile` comes out as splits and a reorder.
#include "autosched/schedule_text.h"

#include <ctype.h>
#include <string.h>

#include "autosched/directives.h"
#include "base/stack.h"
#include "base/text.h"
#include "ir/print.h"
#include "lang/names.h"

// Shared operands are written out at each use, so a term's text can grow exponentially.
enum { LONGEST_TERM = 1 << 16 };

typedef struct NamedLoop {
    const char *name, *identifier;
    bool is_reduction;
} NamedLoop;

typedef struct Writer {
    Arena *arena;
    Text declarations, directives;
    Map taken;                     // The hashes of the identifiers in use.
    const char **func_identifiers; // NULL until each is declared.
    const char **parameter_identifiers;
    VECTOR(NamedLoop) loops;
} Writer;

static const char *const tail_names[] = {
    "RoundUp",      "GuardWithIf",          "Predicate",       "PredicateLoads", "PredicateStores",
    "ShiftInwards", "ShiftInwardsAndBlend", "RoundUpAndBlend",
};
static const char *const loop_directives[] = {NULL,          "parallel",  "vectorize",  "unroll",
                                              "gpu_threads", "gpu_lanes", "gpu_blocks", "gpu_grid"};
static const char *const partition_names[] = {NULL, "Never", "Always"};
static const char *const memory_names[] = {NULL,       "Heap",      "Stack",
                                           "Register", "GPUShared", "GPUTexture"};
static const char *const prefetch_names[] = {"Clamp", "GuardWithIf", "NonFaulting"};
static const char *const alignment_names[] = {"AlignStart", "AlignEnd", "NoAlign", "Auto"};

static const char reserved_words[] =
    " False None True and as assert async await break class continue def del elif else except "
    "finally for from global if import in is lambda nonlocal not or pass raise return try while "
    "with yield hl pipeline __debug__ ";

static const char *quoted(Writer *writer, const char *words) {
    Text text = {.arena = writer->arena};
    for (const unsigned char *c = (const unsigned char *)words; *c; c++)
        text_print(&text, *c < ' ' || *c == '"' || *c == '\\' ? "\\x%02x" : "%c", *c);
    return arena_print(writer->arena, "\"%s\"", text_string(&text));
}

// Returns whether the identifier was free.
static bool claim(Writer *writer, const char *identifier) {
    uint64_t hash = 1;
    for (const char *c = identifier; *c; c++)
        hash = hash_mix(hash, (unsigned char)*c);
    if (map_get(&writer->taken, hash)) return false;
    map_put(&writer->taken, hash, identifier);
    return !strstr(reserved_words, arena_print(writer->arena, " %s ", identifier));
}

static const char *new_identifier(Writer *writer, const char *name) {
    bool needs_prefix = !*name || isdigit((unsigned char)*name);
    char *plain = arena_string(writer->arena,
                               arena_print(writer->arena, "%s%s", needs_prefix ? "_" : "", name));
    for (char *c = plain; *c; c++)
        if (!isascii(*c) || !isalnum(*c)) *c = '_';
    const char *identifier = plain;
    for (unsigned suffix = writer->taken.count; !claim(writer, identifier); suffix++)
        identifier = arena_print(writer->arena, "%s_%u", plain, suffix);
    return identifier;
}

static const char *func_named(Writer *writer, const Func *func) {
    int index = func->object.index;
    if (index < 0) return arena_print(writer->arena, "hl.Func(%s)", quoted(writer, func->name));
    if (!writer->func_identifiers[index]) {
        writer->func_identifiers[index] = new_identifier(writer, given_name(func->name));
        text_print(&writer->declarations, "%s = pipeline.get_func(%d)\n",
                   writer->func_identifiers[index], index);
    }
    return writer->func_identifiers[index];
}

static const char *loop_named(Writer *writer, const char *name, bool is_reduction) {
    FOR_EACH (loop, writer->loops)
        if (loop->is_reduction == is_reduction && strcmp(loop->name, name) == 0)
            return loop->identifier;
    const char *identifier = new_identifier(writer, name);
    PUSH(writer->arena, writer->loops, (NamedLoop){name, identifier, is_reduction});
    text_print(&writer->declarations, "%s = hl.%s(%s)\n", identifier, is_reduction ? "RVar" : "Var",
               quoted(writer, name));
    return identifier;
}

static const char *variable_named(Writer *writer, const Stage *stage, int index) {
    const Variable *variable = &stage->variables.items[index];
    if (variable->kind == VARIABLE_OUTERMOST) return "hl.Var.outermost()";
    return loop_named(writer, variable->name, variable->is_reduction);
}

// A loop that a directive knows by name alone, in some stage of `func`.
static const char *loop_of(Writer *writer, const Func *func, const char *name) {
    FOR_EACH (stage, func->stages)
        for (int i = 0; i < (*stage)->variables.count; i++)
            if (strcmp((*stage)->variables.items[i].name, name) == 0)
                return variable_named(writer, *stage, i);
    return loop_named(writer, name, false);
}

static void write_type(Type type, Text *text) {
    const char *kind = type.code == TYPE_BFLOAT ? "BFloat"
                       : is_float(type)         ? "Float"
                       : is_signed(type)        ? "Int"
                                                : "UInt";
    text_print(text, "hl.%s(%d), ", kind, type.bits);
}

static void write_leaf(Writer *writer, const Term *term, Text *text) {
    if (term->op != OP_CONST) {
        text_print(text, "%s", writer->parameter_identifiers[term->parameter->object.index]);
        if (term->op != OP_PARAM)
            text_print(text, ".dim(%d).%s()", term->slot, op_table[term->op].spelling);
    } else if (is_bool(term->type)) {
        text_print(text, "hl.Expr(%s)", term->bits ? "True" : "False");
    } else if (same_type(term->type, INT(32))) {
        text_print(text, "%d", (int32_t)term->bits);
    } else {
        text_print(text, "hl.cast(");
        write_type(term->type, text);
        text_print(text, is_float(term->type) ? "float(\"%s\"))" : "%s)",
                   value_text(writer->arena, term->type, term->bits));
    }
}

static void write_term(Writer *writer, const Term *term, Text *text) {
    take_step();
    if (text->length > LONGEST_TERM)
        fail(ERROR_HALIDE, "An expression in the schedule is too long to be written out.");
    if (term->count == 0) {
        write_leaf(writer, term, text);
        return;
    }
    const char *spelling = op_table[term->op].spelling;
    bool is_operator = !isalpha((unsigned char)*spelling);
    text_print(text, !is_operator ? "hl.%s(" : term->count == 1 ? "%s(" : "(", spelling);
    if (term->op == OP_CAST || term->op == OP_REINTERPRET) write_type(term->type, text);
    for (int i = 0; i < term->count; i++) {
        if (i) text_print(text, is_operator ? " %s " : ", ", spelling);
        write_term(writer, term->args[i], text);
    }
    text_print(text, ")");
}

static const char *written(Writer *writer, const Term *term) {
    Text text = {.arena = writer->arena};
    if (term) write_term(writer, term, &text);
    return term ? text_string(&text) : "None";
}

static const char *level_text(Writer *writer, LoopLevel level) {
    const char *func = func_named(writer, level.func);
    const char *loop = loop_of(writer, level.func, level.variable);
    if (level.stage < 0) return arena_print(writer->arena, "%s, %s", func, loop);
    return arena_print(writer->arena, "hl.LoopLevel(%s, %s, %d)", func, loop, level.stage);
}

static void write_splits(Writer *writer, const Stage *stage, Text *line) {
    FOR_EACH (split, stage->splits) {
        const char *whole = variable_named(writer, stage, split->whole);
        const char *outer = variable_named(writer, stage, split->outer);
        const char *inner = variable_named(writer, stage, split->inner);
        if (split->is_fuse) {
            text_print(line, ".fuse(%s, %s, %s)", inner, outer, whole);
            continue;
        }
        text_print(line, ".split(%s, %s, %s, %s", whole, outer, inner,
                   written(writer, split->factor));
        if (split->tail != TAIL_AUTO)
            text_print(line, ", hl.TailStrategy.%s", tail_names[split->tail]);
        text_print(line, ")");
    }
}

static const char *original_name(const Stage *stage, const Variable *variable) {
    if (variable->kind == VARIABLE_PURE) return stage->args.items[variable->slot]->text;
    if (variable->kind == VARIABLE_REDUCTION) return stage->domain->axes.items[variable->slot].name;
    return variable->name;
}

static void write_renames(Writer *writer, const Stage *stage, Text *line) {
    FOR_EACH (variable, stage->variables) {
        const char *original = original_name(stage, variable);
        if (strcmp(original, variable->name) == 0) continue;
        const char *old = loop_named(writer, original, variable->is_reduction);
        text_print(line, ".rename(%s, %s)", old,
                   loop_named(writer, variable->name, variable->is_reduction));
    }
}

// Whether nothing is split and the loops are as the definition made them.
static bool has_first_order(const Stage *stage) {
    for (int i = 0; i < stage->loops.count; i++)
        if (stage->loops.items[i].variable != i) return false;
    return stage->splits.count == 0;
}

static void write_loops(Writer *writer, const Stage *stage, Text *line) {
    int count = stage->loops.count - 1; // The last is the outermost, which never moves.
    if (count > 1 && !has_first_order(stage)) {
        for (int i = 0; i < count; i++)
            text_print(line, i ? ", %s" : ".reorder(%s",
                       variable_named(writer, stage, stage->loops.items[i].variable));
        text_print(line, ")");
    }
    FOR_EACH (loop, stage->loops) {
        if (loop->kind != LOOP_SERIAL)
            text_print(line, ".%s(%s%s)", loop_directives[loop->kind],
                       variable_named(writer, stage, loop->variable),
                       loop->kind == LOOP_GPU_GRID && loop->groups
                           ? arena_print(writer->arena, ", %d", loop->groups)
                           : "");
        if (loop->partition != PARTITION_AUTO)
            text_print(line, ".partition(%s, hl.Partition.%s)",
                       variable_named(writer, stage, loop->variable),
                       partition_names[loop->partition]);
    }
}

static void write_neighbours(Writer *writer, const Stage *stage, Text *line) {
    FOR_EACH (prefetch, stage->prefetches) {
        const char *source = prefetch->func
                                 ? func_named(writer, prefetch->func)
                                 : writer->parameter_identifiers[prefetch->image->object.index];
        const char *at = loop_of(writer, stage->func, prefetch->at);
        text_print(line, ".prefetch(%s, %s, %s, %s, hl.PrefetchBoundStrategy.%s)", source, at,
                   loop_of(writer, stage->func, prefetch->from), written(writer, prefetch->offset),
                   prefetch_names[prefetch->strategy]);
    }
    if (stage->computed_with.kind != LEVEL_LOOP) return;
    text_print(line, ".compute_with(%s, [", level_text(writer, stage->computed_with));
    FOR_EACH (loop, stage->alignments)
        text_print(line, "%s(%s, hl.LoopAlignStrategy.%s)",
                   loop == stage->alignments.items ? "" : ", ",
                   loop_of(writer, stage->func, loop->variable), alignment_names[loop->alignment]);
    text_print(line, "])");
}

// A specialization starts as a copy of its stage, so it is written before the stage's own
// directives.
static void write_stage(Writer *writer, const Stage *stage, const char *path, Text line,
                        const char *remark) {
    take_step();
    FOR_EACH (special, stage->specializations) {
        if (!special->stage) {
            text_print(&writer->directives, "%s.specialize_fail(%s)\n", path,
                       quoted(writer, special->failure));
            continue;
        }
        const char *inner = arena_print(writer->arena, "%s.specialize(%s)", path,
                                        written(writer, special->condition));
        write_stage(writer, special->stage, inner, (Text){.arena = writer->arena}, "");
    }
    if (stage->is_atomic) text_print(&line, ".atomic(True)");
    if (stage->allows_races) text_print(&line, ".allow_race_conditions()");
    write_renames(writer, stage, &line);
    write_splits(writer, stage, &line);
    write_loops(writer, stage, &line);
    write_neighbours(writer, stage, &line);
    if (line.length || stage->depth)
        text_print(&writer->directives, "%s%s%s\n", path, text_string(&line), remark);
}

static const char *dimension_named(Writer *writer, const Func *func, int d) {
    return loop_named(writer, func->stages.items[0]->args.items[d]->text, false);
}

static void write_dimension(Writer *writer, const Func *func, int d, Text *line) {
    const DimensionSchedule *schedule = &func->dimensions[d];
    const struct {
        bool is_given;
        const char *directive;
        const Term *first;
        const char *second;
    } directives[] = {
        {schedule->min, "bound", schedule->min, written(writer, schedule->extent)},
        {!schedule->min && schedule->extent, "bound_extent", schedule->extent, NULL},
        {schedule->remainder, "align_bounds", schedule->modulus,
         written(writer, schedule->remainder)},
        {!schedule->remainder && schedule->modulus, "align_extent", schedule->modulus, NULL},
        {schedule->storage_alignment, "align_storage", schedule->storage_alignment, NULL},
        {schedule->storage_bound, "bound_storage", schedule->storage_bound, NULL},
        {schedule->fold_factor, "fold_storage", schedule->fold_factor,
         schedule->folds_backward ? "False" : NULL},
    };
    for (int i = 0; i < COUNT_OF(directives); i++) {
        if (!directives[i].is_given) continue;
        text_print(line, ".%s(%s, %s", directives[i].directive, dimension_named(writer, func, d),
                   written(writer, directives[i].first));
        if (directives[i].second) text_print(line, ", %s", directives[i].second);
        text_print(line, ")");
    }
}

static void write_level(Writer *writer, LoopLevel level, const char *at_root, const char *at_loop,
                        Text *line) {
    if (level.kind == LEVEL_ROOT) text_print(line, ".%s()", at_root);
    if (level.kind == LEVEL_LOOP) text_print(line, ".%s(%s)", at_loop, level_text(writer, level));
}

static void write_requests(Writer *writer, const Requests *requests, Text *line) {
    if (requests->flags & IS_ASYNC) text_print(line, ".async_()");
    if (requests->ring_size)
        text_print(line, ".ring_buffer(%s)", written(writer, requests->ring_size));
    if (requests->flags & IS_MEMOIZED)
        text_print(line, ".memoize(%s)",
                   requests->eviction_key ? written(writer, requests->eviction_key) : "");
}

static Text placement_of(Writer *writer, const Func *func) {
    Text line = {.arena = writer->arena};
    write_level(writer, func->computed_at, "compute_root", "compute_at", &line);
    write_level(writer, func->stored_at, "store_root", "store_at", &line);
    write_level(writer, func->hoisted_to, "hoist_storage_root", "hoist_storage", &line);
    if (func->memory_type != MEMORY_AUTO)
        text_print(&line, ".store_in(hl.MemoryType.%s)", memory_names[func->memory_type]);
    write_requests(writer, &func->requests, &line);
    bool is_reordered = false;
    for (int d = 0; d < func->rank; d++) {
        write_dimension(writer, func, d, &line);
        is_reordered |= func->storage_order[d] != d;
    }
    for (int d = 0; is_reordered && d < func->rank; d++)
        text_print(&line, d ? ", %s" : ".reorder_storage(%s",
                   dimension_named(writer, func, func->storage_order[d]));
    if (is_reordered) text_print(&line, ")");
    if (line.length == 0 && !func->output_buffers.count && !func->stages.items[0]->is_scheduled &&
        func->stages.count == 1)
        text_print(&line, ".compute_inline()");
    return line;
}

static bool has_bounds(const Func *func) {
    for (int d = 0; d < func->rank; d++)
        if (func->dimensions[d].min || func->dimensions[d].extent) return true;
    return false;
}

static Writer writer_new(Arena *arena, const Snapshot *snapshot) {
    Writer writer = {arena,
                     {.arena = arena},
                     {.arena = arena},
                     {.arena = arena},
                     NEW_ARRAY(arena, const char *, snapshot->funcs.count),
                     NEW_ARRAY(arena, const char *, snapshot->parameters.count),
                     {0}};
    for (int i = 0; i < snapshot->parameters.count; i++) {
        const Parameter *parameter = snapshot->parameters.items[i];
        if (!parameter->is_output)
            writer.parameter_identifiers[i] = new_identifier(&writer, parameter->name);
    }
    return writer;
}

static const char *whole_text(const Writer *writer) {
    return arena_print(writer->arena, "%s\n%s", text_string(&writer->declarations),
                       text_string(&writer->directives));
}

static void write_factoring(Writer *writer, const Stage *stage, const Rewrite *rewrite) {
    Text *line = &writer->directives, pairs = {.arena = writer->arena};
    FactorNames names = factor_names(stage);
    text_print(line, "%s.update(%d)", func_named(writer, stage->func), stage->index - 1);
    if (rewrite->lanes) {
        const char *whole = variable_named(writer, stage, rewrite->lane_axis);
        const char *lanes = loop_named(writer, names.lane_rvar, true);
        text_print(line, ".split(%s, %s, %s, %d)", whole, whole, lanes, rewrite->lanes);
        text_print(&pairs, "(%s, %s)", lanes, loop_named(writer, names.lane_var, false));
    }
    if (rewrite->strip) {
        const char *whole = variable_named(writer, stage, rewrite->strip_axis);
        const char *strips = loop_named(writer, names.strip_rvar, true);
        text_print(line, ".split(%s, %s, %s, %d)", whole, strips, whole, rewrite->strip);
        text_print(&pairs, "%s(%s, %s)", rewrite->lanes ? ", " : "", strips,
                   loop_named(writer, names.strip_var, false));
    }
    text_print(line, ".rfactor([%s])%s\n", text_string(&pairs), rewrite->role ? ".in_()" : "");
}

const char *rewrites_text(Arena *arena, const Snapshot *snapshot, const Rewrite *rewrites,
                          int count) {
    Writer writer = writer_new(arena, snapshot);
    for (const Rewrite *rewrite = rewrites; rewrite < rewrites + count; rewrite++) {
        const Func *func = rewrite->func < 0 ? NULL : snapshot->funcs.items[rewrite->func];
        if (func && rewrite->kind == REWRITE_FACTOR) {
            write_factoring(&writer, func->stages.items[rewrite->stage], rewrite);
            continue;
        }
        if (func && rewrite->kind == REWRITE_SPLIT_SUM) {
            text_print(&writer.directives, "%s.update(0).split_sum([", func_named(&writer, func));
            FOR_EACH (extent, rewrite->extents)
                text_print(&writer.directives,
                           extent == &LAST(rewrite->extents) ? "%d])\n" : "%d, ", *extent);
            continue;
        }
        const char *source =
            func ? func_named(&writer, func) : writer.parameter_identifiers[rewrite->image];
        if (rewrite->kind == REWRITE_CLONE)
            text_print(&writer.directives, "%s.clone_in(%s)\n", source,
                       func_named(&writer, snapshot->funcs.items[rewrite->consumer]));
        else
            text_print(&writer.directives, "%s.in_()%s\n", source,
                       rewrite->is_twice ? ".in_()" : "");
    }
    return whole_text(&writer);
}

static const char *remark_on(Arena *arena, const PlannedFunc *planned, int stage) {
    double tasks = planned && stage < planned->stage_count ? planned->stages[stage].tasks : 0;
    return tasks > 1 ? arena_print(arena, "  # %.0f tasks", tasks) : "";
}

const char *schedule_text(Arena *arena, const Snapshot *snapshot, const PlannedFunc *plan) {
    Writer writer = writer_new(arena, snapshot);
    int slot = snapshot->input_count;
    FOR_EACH (output, snapshot->outputs)
        for (int i = 0; i < (*output)->types.count; i++)
            writer.parameter_identifiers[slot++] =
                arena_print(arena, "%s.output_buffers()[%d]", func_named(&writer, *output), i);
    FOR_EACH (item, snapshot->funcs) {
        const Func *func = *item;
        if (!func->is_scheduled && !has_bounds(func)) continue;
        const char *name = func_named(&writer, func);
        const PlannedFunc *planned = plan ? &plan[func->object.index] : NULL;
        write_stage(&writer, func->stages.items[0], name, placement_of(&writer, func),
                    remark_on(arena, planned, 0));
        for (int i = 1; i < func->stages.count; i++)
            write_stage(&writer, func->stages.items[i],
                        arena_print(arena, "%s.update(%d)", name, i - 1), (Text){.arena = arena},
                        remark_on(arena, planned, i));
    }
    if (writer.directives.length == 0) return "# Every Func has the default schedule.\n";
    return whole_text(&writer);
}
