// The build cache: a folder for each result, named by the hash of the build's fingerprint.
//
// A result counts only if the record beside it is, byte for byte, what would be written for it now.
// That rules out another format, a build that was cut short and any damage alike. The record's lock
// is held from the look-up on, so of many processes that want one result, one builds it.
#include "commands/private.h"
#include "core/files.h"
#include "cuda/toolkit.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define VARIABLE "KC_BUILD_CACHE"

enum { FORMAT_VERSION = 1, RECORD_BYTES = 128, LOCK_ATTEMPTS = 10 };

const char *cache_folder(Arena *arena, const char **problem)
{
    char given[PATH_MAX], *folder = arena_alloc(arena, PATH_MAX);
    if (!kc_cache_folder(VARIABLE, "builds", given)) {
        *problem = kc_setting(VARIABLE, NULL) ? VARIABLE " is off" : "HOME is not set";
        return NULL;
    }
    kc_make_folders_above(arena_format(arena, "%s/", given));
    struct statvfs system;
    if (!realpath(given, folder) || access(arena_format(arena, "%s/", folder), W_OK | X_OK) != 0)
        *problem = arena_format(arena, "%s cannot be written: %s", given, strerror(errno));
    else if (statvfs(folder, &system) == 0 && system.f_flag & ST_NOEXEC)
        *problem = arena_format(arena, "no program can run from %s", given);
    else
        return folder;
    return NULL;
}

bool cache_accepts(const Session *session, const Options *options, const char *asker)
{
    if (options->output)
        FAIL(session->context, "%s keeps its result in the build cache, so it takes no -o", asker);
    else if (options->mode != MODE_LINK || options->writes_dependencies)
        FAIL(session->context,
             "%s only links, so it takes no -c, -E, -M..., -fsyntax-only or --emit", asker);
    return !session->context->error_count;
}

const char *cache_result_name(Arena *arena, const Options *options)
{
    const char *name = "program";
    for (int i = options->inputs.count - 1; i >= 0; i--) {
        const Input *input = &options->inputs.items[i];
        if (input->kind != INPUT_FLAG && path_name(input->text)[0] != '.')
            name = path_name(input->text);
    }
    return path_with_suffix(arena, name, options->is_shared ? ".so" : "");
}

// The key

typedef struct Request {
    const Session *session;
    const Options *options;
} Request;

static int print_key(const void *data)
{
    const Request *request = data;
    Buffer text = {.arena = request->session->arena};
    if (!driver_fingerprint(request->session->context, request->options, &text))
        return 1;
    printf("%016" PRIx64, hash_bytes(buffer_text(&text), text.length));
    return 0;
}

// Returns NULL after an error.
static const char *find_key(const Session *session, const Options *options)
{
    Buffer key = {.arena = session->arena};
    Child child = {.work = print_key, .data = &(Request){session, options}, .output = &key};
    return child_run(session, child) == 0 ? buffer_text(&key) : NULL;
}

// The entry

// Another user's folder could hold any program.
static bool make_own_folder(const char *folder)
{
    struct stat status;
    if ((mkdir(folder, S_IRWXU) != 0 && errno != EEXIST) || lstat(folder, &status) != 0)
        return false;
    errno = EPERM;
    return S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

// It tries again if another process removes the entry meanwhile. Sets errno when it returns false.
static bool open_entry(Arena *arena, CacheEntry *entry)
{
    const char *path = arena_format(arena, "%s/" CACHE_RECORD, entry->folder);
    errno = ENOENT;
    for (int i = 0; i < LOCK_ATTEMPTS && errno == ENOENT; i++) {
        if (!make_own_folder(entry->folder))
            continue;
        entry->record = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
        if (entry->record < 0)
            continue;
        if (cache_lock(entry->record, path, true))
            return true;
        close(entry->record);
        errno = ENOENT;
    }
    return false;
}

// Returns NULL if there is no result to describe.
static const char *describe_result(Arena *arena, const CacheEntry *entry)
{
    size_t size = 0;
    const char *data = read_file(arena, entry->result, &size);
    if (!data || access(entry->result, X_OK) != 0)
        return NULL;
    return arena_format(arena, "kernelc build %d\nsize %zu\nhash %016" PRIx64 "\n", FORMAT_VERSION,
                        size, hash_bytes(data, size));
}

static bool is_whole(Arena *arena, const CacheEntry *entry)
{
    char found[RECORD_BYTES] = "";
    const char *expected = describe_result(arena, entry);
    return expected && pread(entry->record, found, sizeof found - 1, 0) > 0 &&
           strcmp(found, expected) == 0;
}

// dlopen() knows a library by its path, so a process that had loaded this one would never see the
// right one in its place.
static void set_aside(Arena *arena, CacheEntry *entry)
{
    const char *path =
        arena_format(arena, "%s/%ld.%s", entry->folder, (long)getpid(), path_name(entry->result));
    if (rename(entry->result, path) == 0)
        entry->result = path;
}

// A source that changed during the build leaves a result that is good for this once, and no record.
static bool fill_entry(const Session *session, const Options *options, CacheEntry *entry)
{
    bool is_blank = ftruncate(entry->record, 0) == 0;
    if (!child_compile(session, options, entry->result, NULL))
        return false;
    const char *key = find_key(session, options), *record = describe_result(session->arena, entry);
    bool is_unchanged = key && strcmp(key, path_name(entry->folder)) == 0;
    if (is_unchanged && record && is_blank)
        write_all(entry->record, record, strlen(record));
    if (!is_unchanged && options->is_shared)
        set_aside(session->arena, entry);
    return key;
}

CacheOutcome cache_build(const Session *session, const Options *options, CacheEntry *entry,
                         const char **problem)
{
    Arena *arena = session->arena;
    const char *cache = cache_folder(arena, problem);
    if (!cache)
        return CACHE_UNUSABLE;
    const char *key = find_key(session, options);
    if (!key)
        return CACHE_BUILD_FAILED;
    entry->folder = arena_format(arena, "%s/%s", cache, key);
    entry->result = arena_format(arena, "%s/%s", entry->folder, cache_result_name(arena, options));
    if (!open_entry(arena, entry)) {
        *problem = arena_format(arena, "%s cannot be used: %s", entry->folder, strerror(errno));
        return CACHE_UNUSABLE;
    }
    if (options->report || !is_whole(arena, entry)) {
        cache_make_room(arena, cache); // first, in case the disk is full
        if (!fill_entry(session, options, entry)) {
            cache_remove_entry(arena, entry->folder);
            cache_release(entry);
            return CACHE_BUILD_FAILED;
        }
    }
    futimens(entry->record, NULL);
    return CACHE_READY;
}

void cache_release(const CacheEntry *entry)
{
    flock(entry->record, LOCK_UN);
    close(entry->record);
}
