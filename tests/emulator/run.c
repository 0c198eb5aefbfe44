// Runs a launch: one cluster at a time, and in it one warp for as long as that can go on.
#include "emulator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 1024, SHARED_SPACE = 1 << 19 };

void fail(const Thread *thread, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fputs("emulator: ", stderr);
    if (thread)
        fprintf(stderr, "%s, block %lu, thread %d, %s at line %d of the PTX: ",
                thread->frame.function->name, thread->frame.values[R_CTAID], thread->index,
                thread->frame.next->opcode, thread->frame.next->line);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _Exit(3);
}

uint64_t next_random(void)
{
    static uint64_t calls;
    return hash_bytes((uint64_t[]){machine.seed, calls++}, 2 * sizeof calls) >> 16;
}

// Starting

// Threads keep their memory from launch to launch, since touching it anew takes the most time.
static void reserve(Thread *thread, const Module *module)
{
    if (thread->depth > 0)
        thread->frame = thread->callers[0];
    if (thread->frame.function && thread->frame.function->module == module)
        return;
    free(thread->frame.values);
    free(thread->frame.tickets);
    free(thread->stack);
    thread->frame.values = calloc((size_t)module->stack_registers, sizeof(uint64_t));
    thread->frame.tickets = calloc((size_t)module->stack_registers, sizeof(uint32_t));
    thread->frame.memory = thread->stack = aligned_alloc(128, (size_t)module->stack_bytes + 128);
}

static Groups emptied(Groups groups)
{
    return (Groups){.marks = groups.marks, .capacity = groups.capacity};
}

static void start_thread(const Launch *launch, Block *block, int index, const unsigned position[3])
{
    const Function *function = launch->function;
    Thread *thread = &block->threads[index];
    reserve(thread, function->module);
    Frame frame = thread->frame;
    *thread = (Thread){.frame = frame,
                       .index = index,
                       .block = block,
                       .warp = &block->warps[index / LANES],
                       .is_early = launch->starts_early,
                       .stack = thread->stack,
                       .first_ticket = machine.clock,
                       .settled_ticket = machine.clock,
                       .copies = emptied(thread->copies),
                       .stores = emptied(thread->stores),
                       .products = emptied(thread->products)};
    thread->frame.function = function;
    thread->frame.next = function->code.items;
    thread->warp->lanes = thread - index % LANES;
    thread->warp->present |= 1U << index % LANES;
    uint64_t *values = frame.values;
    for (unsigned axis = 0, rest = (unsigned)index; axis < 3; rest /= launch->block[axis++]) {
        values[R_TID + axis] = rest % launch->block[axis];
        values[R_NTID + axis] = launch->block[axis];
        values[R_CTAID + axis] = position[axis];
        values[R_NCTAID + axis] = launch->grid[axis];
    }
    values[R_FRAME] = (uint64_t)thread->stack;
    values[R_LANEID] = (uint64_t)index % LANES;
    values[R_CLUSTER_BLOCKS] = launch->cluster;
    values[R_CLUSTER_RANK] = (uint64_t)block->rank;
    for (int i = 0; i < function->parameters.count; i++)
        memcpy(thread->stack + function->parameters.items[i].number, launch->parameters[i],
               (size_t)function->parameters.items[i].size);
}

static void start_block(const Launch *launch, Block *block, const unsigned position[3])
{
    if (!block->threads) {
        block->threads = calloc(MAX_THREADS, sizeof *block->threads);
        block->shared = malloc(SHARED_SPACE);
        block->reads = calloc(SHARED_SPACE, sizeof *block->reads);
        block->writes = calloc(SHARED_SPACE, sizeof *block->writes);
        block->chunks = calloc(SHARED_SPACE / CHUNK, sizeof *block->chunks);
    }
    block->shared_end = SHARED_START + (uint32_t)launch->function->module->static_shared_bytes +
                        launch->shared_bytes;
    block->running = block->thread_count =
        (int)(launch->block[0] * launch->block[1] * launch->block[2]);
    block->epoch = ++machine.clock;
    block->votes = 0;
    memset(block->at_barrier, 0, sizeof block->at_barrier);
    memset(block->warps, 0, sizeof block->warps);
    memset(block->shared, 0xff, block->shared_end);
    memset(block->chunks, 0, (block->shared_end / CHUNK + 1) * sizeof *block->chunks);
    for (int index = 0; index < block->thread_count; index++)
        start_thread(launch, block, index, position);
}

// Running

// Each of these returns whether anything happened.
static bool run_thread(Thread *thread)
{
    for (bool has_moved = false;; has_moved = true) {
        if (thread->is_asleep || thread->has_exited)
            return has_moved;
        const Instruction *instruction = thread->frame.next;
        if (!(get(thread, &instruction->guard) & 1) || instruction->run(thread, instruction))
            thread->frame.next++;
        else if (thread->frame.next == instruction && !thread->is_asleep && !thread->has_exited)
            return has_moved;
    }
}

static bool run_warp(const Warp *warp)
{
    bool has_moved = false, is_backwards = next_random() % 2;
    for (bool goes_on = true; goes_on; has_moved |= goes_on) {
        goes_on = false;
        for (int i = 0; i < LANES; i++) {
            int lane = is_backwards ? LANES - 1 - i : i;
            goes_on |= warp->present >> lane & 1 && run_thread(&warp->lanes[lane]);
        }
    }
    return has_moved;
}

static bool run_some_warp(Cluster *cluster)
{
    int in_block = (cluster->blocks[0].thread_count + LANES - 1) / LANES;
    int count = cluster->size * in_block, first = (int)(next_random() % (uint64_t)MAX(count, 1));
    for (int i = first; i < first + count; i++)
        if (run_warp(&cluster->blocks[i % count / in_block].warps[i % in_block]))
            return true;
    return false;
}

static void run_cluster(Cluster *cluster)
{
    while (run_some_warp(cluster) || end_transfer(cluster))
        continue;
    for (int rank = 0; rank < cluster->size; rank++)
        for (int i = 0; i < cluster->blocks[rank].thread_count; i++)
            if (!cluster->blocks[rank].threads[i].has_exited)
                fail(&cluster->blocks[rank].threads[i], "it waits for ever");
}

void run_launch(const Launch *launch)
{
    static Cluster cluster;
    const unsigned *grid = launch->grid;
    cluster.size = (int)launch->cluster;
    for (uint64_t first = 0; first < (uint64_t)grid[0] * grid[1] * grid[2];
         first += launch->cluster) {
        cluster.arrivals = 0;
        for (int rank = 0; rank < cluster.size; rank++) {
            uint64_t number = first + (uint64_t)rank;
            cluster.blocks[rank].cluster = &cluster;
            cluster.blocks[rank].rank = rank;
            start_block(launch, &cluster.blocks[rank],
                        (unsigned[]){number % grid[0], number / grid[0] % grid[1],
                                     number / grid[0] / grid[1]});
        }
        run_cluster(&cluster);
    }
}
