#include "lang/domain.h"

#include "base/text.h"
#include "lang/func.h"
#include "lang/names.h"
#include "lang/parameter.h"
#include "lang/typing.h"

static void check_rank(int rank) {
    if (rank < 1 || rank > MAX_DIMENSIONS)
        fail(ERROR_HALIDE, "An RDom has from 1 to %d dimensions, not %d.", MAX_DIMENSIONS, rank);
}

Domain *domain_of_axes(const DomainAxis *axes, int count, const char *name) {
    check_rank(count);
    Domain *domain = object_new(OBJECT_DOMAIN, sizeof(Domain));
    Arena *arena = object_arena(domain);
    domain->name = arena_string(arena, name);
    for (int i = 0; i < count; i++) {
        DomainAxis axis = {arena_string(arena, axes[i].name), object_hold(domain, axes[i].min),
                           object_hold(domain, axes[i].extent)};
        PUSH(arena, domain->axes, axis);
    }
    return domain;
}

// Unlike a schedule's numbers, a domain's may be floats, which are truncated.
static Term *domain_limit(Term *limit, const char *role, const char *name) {
    if (!limit) fail(ERROR_HALIDE, "The RDom %s needs a %s in every dimension.", name, role);
    if (is_float(limit->type)) limit = term_cast(INT(32), limit);
    return fixed_integer(limit, ERROR_HALIDE, role,
                         arena_print(scratch_arena(), "the RDom %s", name));
}

Domain *domain_new(TermList ranges, const char *name) {
    int rank = ranges.count / 2;
    check_rank(rank);
    if (!name || !*name) name = fresh_name('r');
    DomainAxis axes[MAX_DIMENSIONS];
    for (int i = 0; i < rank; i++) {
        axes[i].name = i < 4 ? arena_print(scratch_arena(), "%s$%c", name, "xyzw"[i])
                             : arena_print(scratch_arena(), "%s$%d", name, i);
        axes[i].min = domain_limit(*ranges.items++, "min", name);
        axes[i].extent = domain_limit(*ranges.items++, "extent", name);
    }
    return domain_of_axes(axes, rank, name);
}

Domain *domain_over(Parameter *buffer) {
    TermList ranges = {0};
    for (int i = 0; i < buffer->rank; i++) {
        PUSH(scratch_arena(), ranges, buffer_field(buffer, OP_BUFFER_MIN, i));
        PUSH(scratch_arena(), ranges, buffer_field(buffer, OP_BUFFER_EXTENT, i));
    }
    return domain_new(ranges, buffer->name);
}

Term *domain_variable(Domain *domain, int axis) {
    if (axis < 0 || axis >= domain->axes.count)
        fail(ERROR_HALIDE, "The RDom %s has %d dimensions, so it has no dimension %d.",
             domain->name, domain->axes.count, axis);
    return term_reference(OP_RVAR, INT(32), domain, axis, (TermList){0});
}

void domain_where(Domain *domain, Term *predicate) {
    if (domain->is_frozen)
        fail(ERROR_HALIDE,
             "The RDom %s is already used in a definition, so it cannot be narrowed. Call where "
             "first, or make another RDom.",
             domain->name);
    predicate = term_condition(predicate, "where");
    domain_of(TERMS(domain_variable(domain, 0), predicate), "A where condition");
    if (domain->predicate) predicate = term_binary(OP_AND, domain->predicate, predicate);
    domain->predicate = object_hold(domain, predicate);
}
