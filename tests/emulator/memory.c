// Loads, stores and atomics, with their checks.
//
// Global and local addresses are the host's own. An address in shared memory is small, and its
// generic form lies in a window that no host address does. Two accesses to a shared byte race
// unless a barrier of the block, or of their one warp, has started a new epoch between them.
#include "emulator.h"

#include <stdlib.h>
#include <string.h>

#define SHARED_WINDOW 0x4000000000000000UL

typedef struct Allocation {
    uint8_t *start;
    size_t bytes;
} Allocation;

static Arena arena;
static VEC(Allocation) allocations;

void add_allocation(void *start, size_t bytes)
{
    VEC_PUSH(&arena, allocations, (Allocation){start, bytes});
}

void remove_allocation(void *start)
{
    VEC_EACH (allocation, allocations)
        if (allocation->start == start)
            *allocation = allocations.items[--allocations.count];
}

static bool is_within(uint64_t address, size_t bytes, const uint8_t *start, size_t size)
{
    return bytes <= size && address - (uint64_t)start <= size - bytes;
}

uint8_t *global_at(const Thread *thread, uint64_t address, size_t bytes)
{
    if (address % bytes != 0)
        fail(thread, "the address %#lx is not aligned to %zu bytes", address, bytes);
    if (is_within(address, bytes, thread->stack, thread->frame.function->module->stack_bytes))
        return (uint8_t *)address;
    if (thread->is_early)
        fail(thread, "it reaches memory before it has waited for the kernel before");
    for (int i = allocations.count - 1; i >= 0; i--)
        if (is_within(address, bytes, allocations.items[i].start, allocations.items[i].bytes))
            return (uint8_t *)address;
    fail(thread, "the address %#lx is in no allocation", address);
}

uint8_t *shared_at(const Thread *thread, const Block *block, uint32_t address, size_t bytes)
{
    if (address < SHARED_START || address + bytes > block->shared_end)
        fail(thread, "the address %u is outside the shared memory, which ends at %u", address,
             block->shared_end);
    return block->shared + address;
}

static bool is_ordered(const Thread *thread, const Touch *touch)
{
    if (touch->block_epoch != thread->block->epoch || touch->thread == thread->index)
        return true;
    return touch->thread != SEVERAL_WARPS &&
           touch->thread % SEVERAL_LANES / LANES == thread->index / LANES &&
           touch->warp_epoch != thread->warp->epoch;
}

static void watch_byte(const Thread *thread, uint32_t address, bool is_write)
{
    Touch *read = &thread->block->reads[address], *write = &thread->block->writes[address];
    if (!is_ordered(thread, write) || (is_write && !is_ordered(thread, read)))
        fail(thread, "its %s of shared byte %u races with a %s", is_write ? "store" : "load",
             address - SHARED_START, is_ordered(thread, write) ? "load" : "store");
    Touch now = {thread->block->epoch, thread->warp->epoch, (int16_t)thread->index};
    if (!is_write && !is_ordered(thread, read)) {
        bool is_one_warp = read->thread != SEVERAL_WARPS &&
                           read->thread % SEVERAL_LANES / LANES == thread->index / LANES;
        now.thread = (int16_t)(is_one_warp ? SEVERAL_LANES + thread->index : SEVERAL_WARPS);
    }
    *(is_write ? write : read) = now;
}

uint8_t *touch_shared(Thread *thread, uint32_t address, size_t bytes, bool is_write)
{
    uint8_t *memory = shared_at(thread, thread->block, address, bytes);
    Chunk *chunk = &thread->block->chunks[address / CHUNK];
    if (address % bytes != 0)
        fail(thread, "the shared address %u is not aligned to %zu bytes", address, bytes);
    if (chunk->writes || (is_write && chunk->reads))
        fail(thread, "shared byte %u is still being %s by an operation in flight",
             address - SHARED_START, chunk->writes ? "written" : "read");
    for (uint32_t i = 0; i < bytes; i++)
        watch_byte(thread, address + i, is_write);
    if (is_write)
        *chunk = (Chunk){.writer = thread->index + 1, .fences = thread->fences};
    else
        chunk->reader = thread->index + 1, chunk->reader_fences = thread->fences;
    return memory;
}

// An atomic is not watched for races.
static uint8_t *locate(Thread *thread, const Instruction *instruction, uint64_t address,
                       size_t bytes, bool is_write, bool is_atomic)
{
    bool is_in_window = address >> 32 == SHARED_WINDOW >> 32 && !HAS(instruction, global);
    if (!HAS(instruction, shared) && !is_in_window)
        return global_at(thread, address, bytes);
    return is_atomic ? shared_at(thread, thread->block, (uint32_t)address, bytes)
                     : touch_shared(thread, (uint32_t)address, bytes, is_write);
}

static bool run_access(Thread *thread, const Instruction *instruction)
{
    bool is_store = instruction->variant;
    const Operand *data = &instruction->operands[is_store];
    const Operand *items = data->items.count ? data->items.items : data;
    size_t size = (size_t)type_bits(instruction->types[0]) / 8, count = MAX(data->items.count, 1);
    uint8_t *memory = locate(thread, instruction, GET(!is_store), size * count, is_store,
                             HAS(instruction, volatile));
    for (size_t i = 0; i < count; i++, memory += size) {
        uint64_t value = is_store ? get(thread, &items[i]) : 0;
        memcpy(is_store ? (void *)memory : &value, is_store ? (void *)&value : memory, size);
        if (!is_store)
            set(thread, &items[i], extended(instruction->types[0], value));
    }
    return true;
}

static uint64_t updated(const Thread *thread, const Instruction *instruction, uint64_t old,
                        uint64_t value)
{
    Type type = instruction->types[0];
    bool is_less = type >= T_s8 ? (int64_t)value < (int64_t)old : value < old;
    if (HAS(instruction, add) && type < T_f16x2)
        return type < T_f16 ? old + value
                            : encode_real(type, decode_real(type, old) + decode_real(type, value));
    if (HAS(instruction, min) || HAS(instruction, max))
        return is_less == HAS(instruction, min) ? value : old;
    if (HAS(instruction, cas))
        return old == value ? GET(instruction->operand_count - 1) : old;
    if (HAS(instruction, and) || HAS(instruction, or))
        return HAS(instruction, or) ? old | value : old & value;
    if (!HAS(instruction, xor) && !HAS(instruction, exch))
        fail(thread, "there is no model of %s", instruction->opcode);
    return HAS(instruction, xor) ? old ^ value : value;
}

static bool run_atomic(Thread *thread, const Instruction *instruction)
{
    int first = instruction->variant;
    Type type = instruction->types[0];
    size_t size = (size_t)type_bits(type) / 8;
    const Operand *data = &instruction->operands[first + 1];
    const Operand *items = data->items.count ? data->items.items : data;
    size_t count = MAX(data->items.count, 1);
    uint8_t *memory = locate(thread, instruction, GET(first), size * count, true, true);
    uint64_t old = 0;
    for (size_t i = 0; i < count; i++, memory += size) {
        memcpy(&old, memory, size);
        uint64_t value = updated(thread, instruction, extended(type, old),
                                 extended(type, get(thread, &items[i])));
        memcpy(memory, &value, size);
    }
    if (first)
        set(thread, &instruction->operands[0], old);
    return true;
}

static bool run_address(Thread *thread, const Instruction *instruction)
{
    uint64_t window = HAS(instruction, shared) ? SHARED_WINDOW : 0;
    set(thread, &instruction->operands[0],
        HAS(instruction, to) ? GET(1) - window : GET(1) + window);
    return true;
}

static bool run_is_space(Thread *thread, const Instruction *instruction)
{
    bool is_shared = GET(1) >> 32 == SHARED_WINDOW >> 32;
    set(thread, &instruction->operands[0],
        is_shared ? HAS(instruction, shared) : HAS(instruction, global));
    return true;
}

const Model memory_models[] = {
    {"ld", run_access, 0, 0},
    {"st", run_access, 1, 0},
    {"red", run_atomic, 0, 0},
    {"atom", run_atomic, 1, 0},
    {"cvta", run_address, 0, 0},
    {"isspacep", run_is_space, 0, 0},
    {0},
};
