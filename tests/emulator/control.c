// Branches, calls, barriers, and what the lanes of a warp do together.
#include "emulator.h"

#include <stdio.h>
#include <string.h>

static void wake(Thread *thread)
{
    thread->is_asleep = false;
    thread->frame.next++;
}

// Warps

uint32_t meet_warp(Thread *thread, uint32_t mask)
{
    Warp *warp = thread->warp;
    uint32_t own = 1U << thread->index % LANES;
    if (!(mask & own))
        fail(thread, "its lane is not in the mask");
    warp->arrived |= own;
    mask &= warp->present;
    bool have_met = (warp->arrived & mask) == mask;
    for (int lane = 0; lane < LANES && have_met; lane++)
        have_met = !(mask >> lane & 1) || warp->lanes[lane].frame.next == thread->frame.next;
    thread->is_asleep = !have_met;
    return have_met ? mask : 0;
}

bool release_warp(Thread *thread, uint32_t lanes)
{
    Warp *warp = thread->warp;
    warp->arrived &= ~lanes;
    for (int lane = 0; lane < LANES; lane++)
        if (lanes >> lane & 1 && &warp->lanes[lane] != thread)
            wake(&warp->lanes[lane]);
    return true;
}

static bool run_warp_barrier(Thread *thread, const Instruction *instruction)
{
    uint32_t lanes = meet_warp(thread, (uint32_t)GET(0));
    if (lanes)
        thread->warp->epoch = ++machine.clock;
    return lanes && release_warp(thread, lanes);
}

// The lane that a shuffle reads, or -1 if that is out of its range.
static int shuffle_source(const Thread *thread, const Instruction *instruction, int lane)
{
    int b = GET(2) & 31, clamp = GET(3) & 31, segment = GET(3) >> 8 & 31;
    int least = lane & segment, most = least | (clamp & ~segment);
    if (HAS(instruction, up))
        return lane - b >= most ? lane - b : -1;
    int source = HAS(instruction, down)   ? lane + b
                 : HAS(instruction, bfly) ? lane ^ b
                                          : least | (b & ~segment);
    return source <= most ? source : -1;
}

static bool run_shuffle(Thread *thread, const Instruction *instruction)
{
    uint32_t lanes = meet_warp(thread, (uint32_t)GET(4)), values[LANES];
    const Operand *to = &instruction->operands[0];
    Thread *all = thread->warp->lanes;
    for (int lane = 0; lane < LANES && lanes; lane++)
        values[lane] = lanes >> lane & 1 ? get(&all[lane], &instruction->operands[1]) : 0xdeadbeef;
    for (int lane = 0; lane < LANES && lanes; lane++) {
        if (!(lanes >> lane & 1))
            continue;
        int source = shuffle_source(&all[lane], instruction, lane);
        set(&all[lane], to, values[source < 0 ? lane : source]);
        if (to->items.count)
            set(&all[lane], to->items.items, source >= 0);
    }
    return lanes && release_warp(thread, lanes);
}

static bool run_vote(Thread *thread, const Instruction *instruction)
{
    uint32_t lanes = meet_warp(thread, (uint32_t)GET(2)), ballot = 0;
    Thread *all = thread->warp->lanes;
    for (int lane = 0; lane < LANES; lane++)
        if (lanes >> lane & 1)
            ballot |= (uint32_t)get(&all[lane], &instruction->operands[1]) << lane;
    for (int lane = 0; lane < LANES; lane++)
        if (lanes >> lane & 1)
            set(&all[lane], &instruction->operands[0],
                HAS(instruction, all)   ? ballot == lanes
                : HAS(instruction, any) ? ballot != 0
                                        : ballot);
    return lanes && release_warp(thread, lanes);
}

// The manual does not say which lane it is, so it is the last.
static bool run_elect(Thread *thread, const Instruction *instruction)
{
    uint32_t lanes = meet_warp(thread, (uint32_t)GET(1));
    for (int lane = 0; lane < LANES; lane++)
        if (lanes >> lane & 1)
            set(&thread->warp->lanes[lane], instruction->operands[0].items.items,
                lanes >> lane == 1);
    return lanes && release_warp(thread, lanes);
}

// Blocks and clusters

static bool run_barrier(Thread *thread, const Instruction *instruction);

static uint64_t barrier_number(const Thread *thread, const Instruction *instruction)
{
    return GET(HAS(instruction, red)) % BARRIERS;
}

// Only barrier 0 is taken to order shared memory.
static void open_barrier(Block *block, uint64_t number)
{
    for (int i = 0; i < block->thread_count; i++) {
        Thread *thread = &block->threads[i];
        const Instruction *instruction = thread->frame.next;
        if (!thread->is_asleep || instruction->run != run_barrier ||
            barrier_number(thread, instruction) != number)
            continue;
        if (HAS(instruction, red))
            set(thread, &instruction->operands[0],
                HAS(instruction, popc) ? block->votes
                : HAS(instruction, or) ? block->votes > 0
                                       : block->votes == block->at_barrier[number]);
        wake(thread);
    }
    block->at_barrier[number] = block->votes = 0;
    block->epoch = number == 0 ? ++machine.clock : block->epoch;
}

// With a count, a barrier does not allow for threads that have exited.
static bool run_barrier(Thread *thread, const Instruction *instruction)
{
    Block *block = thread->block;
    bool reduces = HAS(instruction, red), has_count = instruction->operand_count == 2 + 2 * reduces;
    bool only_arrives = instruction->variant;
    uint64_t number = barrier_number(thread, instruction);
    block->votes += reduces && GET(instruction->operand_count - 1);
    thread->is_asleep = !only_arrives;
    if (++block->at_barrier[number] == (has_count ? (int)GET(reduces + 1) : block->running))
        open_barrier(block, number);
    return only_arrives;
}

// A kernel may pass the cluster's barrier once.
static bool run_cluster_barrier(Thread *thread, const Instruction *instruction)
{
    Cluster *cluster = thread->block->cluster;
    int all = cluster->size * thread->block->thread_count;
    cluster->arrivals += instruction->variant;
    if (cluster->arrivals > all)
        fail(thread, "there is no model of a second barrier of the cluster");
    return instruction->variant || cluster->arrivals == all;
}

// Jumps

static bool run_branch(Thread *thread, const Instruction *instruction)
{
    thread->frame.next = thread->frame.function->code.items + instruction->operands[0].number - 1;
    return true;
}

static bool run_exit(Thread *thread, const Instruction *instruction)
{
    (void)instruction;
    Block *block = thread->block;
    if (thread->stores.count || thread->products.count)
        fail(thread, "it exits while an operation in flight still reads shared memory");
    thread->has_exited = true;
    thread->warp->present &= ~(1U << thread->index % LANES);
    if (--block->running == block->at_barrier[0] && block->running > 0)
        open_barrier(block, 0);
    // Those that wait for this lane look again.
    for (int lane = 0; lane < LANES; lane++)
        if (thread->warp->arrived >> lane & 1)
            thread->warp->lanes[lane].is_asleep = false;
    return false;
}

static void print(const char *format, const uint8_t *arguments)
{
    while (*format) {
        size_t length = *format == '%' ? strcspn(format + 1, "%cdiouxXaAeEfFgGsp") + 2 : 1;
        char piece[32] = "", kind = format[length - 1];
        memcpy(piece, format, MIN(length, sizeof piece - 1));
        format += length;
        if (length == 1 || kind == '%') {
            putchar(kind);
            continue;
        }
        bool is_real = strchr("aAeEfFgG", kind);
        size_t size = is_real || strpbrk(piece, "lzsp") ? 8 : 4;
        uint64_t value = 0;
        arguments += -(uintptr_t)arguments % size;
        memcpy(&value, arguments, size);
        arguments += size;
        if (is_real)
            printf(piece, decode_real(T_f64, value));
        else
            printf(piece, value);
    }
}

static bool run_call(Thread *thread, const Instruction *instruction)
{
    const Operand *target = &instruction->operands[!instruction->operands[0].function];
    const Function *callee = target->function;
    const Operand *arguments = target[1].items.items;
    Frame *frame = &thread->frame, caller = *frame;
    if (strcmp(callee->name, "vprintf") == 0) {
        print(*(const char **)get(thread, &arguments[0]), *(uint8_t **)get(thread, &arguments[1]));
        return true;
    }
    if (callee->code.count == 0 || thread->depth == COUNT_OF(thread->callers))
        fail(thread, "it cannot call %s", callee->name);
    thread->callers[thread->depth++] = caller;
    *frame = (Frame){callee, callee->code.items, caller.values + caller.function->register_count,
                     caller.tickets + caller.function->register_count,
                     caller.memory + caller.function->frame_bytes};
    memcpy(frame->values, caller.values, R_FIRST_OWN * sizeof *frame->values);
    frame->values[R_FRAME] = (uint64_t)frame->memory;
    for (int i = 0; i < callee->parameters.count; i++)
        memcpy(frame->memory + callee->parameters.items[i].number,
               caller.memory + arguments[i].number, (size_t)arguments[i].size);
    return false;
}

static bool run_return(Thread *thread, const Instruction *instruction)
{
    if (thread->depth == 0)
        return run_exit(thread, instruction);
    Frame callee = thread->frame;
    thread->frame = thread->callers[--thread->depth];
    VEC_EACH (result, callee.function->results)
        memcpy(thread->frame.memory + thread->frame.next->operands[0].items.items[0].number,
               callee.memory + result->number, (size_t)result->size);
    return true;
}

static bool run_kernel_wait(Thread *thread, const Instruction *instruction)
{
    (void)instruction;
    thread->is_early = false;
    return true;
}

static bool run_nothing(Thread *thread, const Instruction *instruction)
{
    (void)thread, (void)instruction;
    return true;
}

// The four warps of a warpgroup must agree, but one of them is enough to see that lanes do.
static bool run_aligned(Thread *thread, const Instruction *instruction)
{
    (void)instruction;
    uint32_t lanes = meet_warp(thread, ~0U);
    return lanes && release_warp(thread, lanes);
}

const Model control_models[] = {
    {"bra", run_branch, 0, 0},
    {"call", run_call, 0, 0},
    {"ret", run_return, 0, 0},
    {"exit", run_exit, 0, 0},
    {"bar.warp.sync", run_warp_barrier, 0, 0},
    {"bar.sync", run_barrier, 0, 0},
    {"bar.arrive", run_barrier, 1, 0},
    {"bar.red", run_barrier, 0, 0},
    {"barrier.sync", run_barrier, 0, 0},
    {"barrier.cluster.arrive", run_cluster_barrier, 1, 90},
    {"barrier.cluster.wait", run_cluster_barrier, 0, 90},
    {"shfl", run_shuffle, 0, 0},
    {"vote", run_vote, 0, 0},
    {"elect", run_elect, 0, 90},
    {"setmaxnreg", run_aligned, 0, 90},
    {"membar", run_nothing, 0, 0},
    {"fence", run_nothing, 0, 0},
    {"prefetch", run_nothing, 0, 0},
    {"griddepcontrol.wait", run_kernel_wait, 0, 90},
    {"griddepcontrol.launch_dependents", run_nothing, 0, 90},
    {0},
};
