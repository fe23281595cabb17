// Watching each access that a program with kernels makes.
//
// Two accesses to an element race if one writes, they are not both atomic, and they are made by
// different work-groups, or by different work-items of one with no barrier between. Writing the
// value that is there already is harmless, and is how overlapping tiles meet. They also meet at
// points that nobody needs, where one may write `0 * poison` and the other 0. That leaves poison,
// which is reported if it reaches an output.
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "interp/simulator.h"

static const char *describe_ids(const int64_t *thread, const int64_t *group) {
    return arena_print(scratch_arena(),
                       "work-item (%" PRId64 ", %" PRId64 ", %" PRId64 ") of group (%" PRId64
                       ", %" PRId64 ", %" PRId64 ")",
                       thread[0], thread[1], thread[2], group[0], group[1], group[2]);
}

const char *describe_item(const Simulator *simulator, int64_t group, int64_t thread) {
    int64_t threads[GPU_DIMENSIONS], groups[GPU_DIMENSIONS];
    split_number(thread, simulator->grid.threads, threads);
    split_number(group, simulator->grid.groups, groups);
    return describe_ids(threads, groups);
}

Watch *watch_of(const Simulator *simulator, Expr memory) {
    const Tenant *tenant = simulator->kernel ? find_tenant(simulator->kernel, memory) : NULL;
    if (tenant) return &simulator->pools[tenant->pool].watch;
    return &simulator
                ->watches[memory_of(simulator->checker, memory) - simulator->checker->memories];
}

// One access.
typedef struct Access {
    Simulator *simulator;
    Expr memory, offset;
    int64_t at;
    Touch touch;
} Access;

static int64_t group_of(const Simulator *simulator, Touch touch) {
    return (int64_t)(touch.item - 1) / simulator->group_size;
}

static bool is_concurrent(const Access *access, Touch earlier) {
    const Simulator *self = access->simulator;
    return earlier.item && earlier.item != access->touch.item &&
           (group_of(self, earlier) != self->group || earlier.epoch == self->epoch);
}

static bool conflicts(const Access *access, Touch earlier) {
    return is_concurrent(access, earlier) && !(earlier.is_atomic && access->touch.is_atomic);
}

static void check_race(const Access *access, const char *verb, Touch earlier,
                       const char *earlier_verb) {
    if (!conflicts(access, earlier)) return;
    const Simulator *self = access->simulator;
    fault(self->checker, access->offset,
          arena_print(scratch_arena(),
                      "a data race on %s at offset %" PRId64
                      ": %s %s it, and %s %s it, with no barrier between",
                      access->memory->symbol->name, access->at,
                      describe_item(self, group_of(self, earlier),
                                    (int64_t)(earlier.item - 1) % self->group_size),
                      earlier_verb, describe_item(self, self->group, self->thread), verb));
}

// The element's history, if it has one. An access that is out of bounds is left for the checker.
static History *begin_access(Access *access, int lanes, int lane, bool writes) {
    Simulator *self = access->simulator;
    Checker *checker = self->checker;
    Watch *watch = watch_of(self, access->memory);
    if (!self->kernel) {
        if (watch->custody == WITH_DEVICE || (writes && watch->custody == WITH_BOTH))
            fault(checker, access->memory, "the host uses an array that it has not fetched");
        return NULL;
    }
    if (lane == 0 && access->at % lanes)
        fault(checker, access->offset, "a wide access is not aligned");
    Memory *memory = memory_of(checker, access->memory);
    if (!watch->histories || access->at < memory->first || access->at > memory->last) return NULL;
    const Tenant *tenant = find_tenant(self->kernel, access->memory);
    if (tenant && watch->tenant != access->memory) {
        // Work-items that have copies of their own move from one tenant to the next separately.
        const Pool *pool = &self->kernel->pools.items[tenant->pool];
        if (!pool->is_global && (!watch->tenant || pool->is_shared)) memory_forget(memory);
        watch->tenant = access->memory;
    }
    access->touch = (Touch){(uint64_t)(self->group * self->group_size + self->thread + 1),
                            self->epoch, checker->is_atomic};
    return &watch->histories[access->at - memory->first];
}

static void note_if_blank(const Access *access) {
    Simulator *self = access->simulator;
    if (!memory_is_blank(memory_of(self->checker, access->memory), access->at)) return;
    struct BlankRead *blank = &self->latest_blank;
    *blank = (struct BlankRead){self->checker->producing, access->memory->symbol->name,
                                .offset = access->at};
    split_number(self->thread, self->grid.threads, blank->thread);
    split_number(self->group, self->grid.groups, blank->group);
}

void watch_load(const Checker *checker, Expr load, int lane, int64_t offset) {
    Simulator *self = checker->simulator;
    Access access = {self, load->args[0], load->args[1], .at = offset};
    History *history = begin_access(&access, load->type.lanes, lane, false);
    if (self->kernel) note_if_blank(&access);
    if (!history) return;
    check_race(&access, "reads", history->write, "writes");
    bool rival_is_distant =
        history->rival_read.item && group_of(self, history->rival_read) != self->group;
    if (is_concurrent(&access, history->read) && !rival_is_distant)
        history->rival_read = history->read;
    history->read = access.touch;
}

Lane watch_store(Checker *checker, const Write *write, int lane, int64_t offset, Lane value) {
    Simulator *self = checker->simulator;
    Access access = {self, write->memory, write->offset, .at = offset};
    History *history = begin_access(&access, write->value->type.lanes, lane, true);
    if (!history) return value;
    const Memory *memory = memory_of(checker, write->memory);
    if (value.is_poison && memory->role == MEMORY_OUTPUT) self->blamed_blank = self->latest_blank;
    Lane old;
    memory_load(memory, write->value->type, offset, &old);
    bool is_same = old.is_poison ? value.is_poison : !value.is_poison && old.bits == value.bits;
    if (conflicts(&access, history->write)) history->rival_write = history->write;
    bool is_spoiled = old.is_poison != value.is_poison && !memory_is_blank(memory, offset) &&
                      conflicts(&access, history->rival_write);
    if (!is_same) {
        if (!is_spoiled) check_race(&access, "writes", history->rival_write, "writes");
        check_race(&access, "writes", history->read, "reads");
        check_race(&access, "writes", history->rival_read, "reads");
    }
    history->write = access.touch;
    return (Lane){value.bits, value.is_poison || is_spoiled};
}

const char *origin_of_poison(const Simulator *simulator) {
    const struct BlankRead *blank = simulator ? &simulator->blamed_blank : NULL;
    if (!blank || !blank->stage) return "";
    return arena_print(
        scratch_arena(),
        " While computing %s, %s read %s at offset %" PRId64 ", where nothing had been written.",
        blank->stage, describe_ids(blank->thread, blank->group), blank->memory, blank->offset);
}
