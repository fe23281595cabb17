// Addresses, aliasing, and the forms that values have in memory.
#include "base/text.h"
#include "llvm/emitter.h"

// Each memory is a type of its own, for type-based alias analysis, which takes constant space.
void tag_access(Emitter *em, Value access, Expr memory) {
    Value tag = map_get(&em->alias_tags, KEY(memory));
    if (!tag) {
        Value zero = i64_constant(em, 0), title = metadata_string(em, "memories");
        Value root = metadata_node(em, VALUES(title));
        Value name = metadata_string(em, arena_print(scratch_arena(), "%u", em->alias_tags.count));
        Value type = metadata_node(em, VALUES(name, root, zero));
        tag = metadata_node(em, VALUES(type, type, zero));
        map_put(&em->alias_tags, KEY(memory), tag);
    }
    set_metadata(em, access, "tbaa", tag);
}

Value element_address(Emitter *em, Expr memory, Value offset) {
    return offset_by(em, emit(em, memory), memory_type(em, memory->symbol->element), offset);
}

Value from_memory(Emitter *em, Value value, Type type) {
    if (is_bool(type)) return LLVMBuildIsNotNull(em->builder, value, "");
    return is_index(type) ? resize(em, value, register_type(em, type), true) : value;
}

Value to_memory(Emitter *em, Value value, Type type) {
    if (!is_bool(type) && !is_index(type)) return value;
    return resize(em, value, memory_type(em, type), is_index(type));
}
