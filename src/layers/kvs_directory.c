/* A store with one file for each entry. The owner holds two locks on the file: one from the start,
 * and one once the content is complete. The system drops both if the owner dies, so a file without
 * them is ignored. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "layers/common.h"
#include "layers/kvs.h"
#include "net/descriptor.h"
#include "util/parse.h"

enum { OWNED_BYTE, COMPLETE_BYTE };

typedef struct {
    tt_kvs_key_t key; /* first, as the key in the tree */
    int file;
} held_t;

typedef struct {
    tt_kvs_t kvs;
    void *held;          /* a tree of this handle's entries */
    char path[PATH_MAX]; /* absolute, in case the program changes directory */
} directory_t;

typedef struct {
    char text[PATH_MAX + 64];
} name_t;

#define STEM "tutti-%016" PRIx64 "."

static name_t name_of(const directory_t *directory, tt_kvs_key_t key)
{
    name_t name;

    snprintf(name.text, sizeof name.text, "%s/" STEM "%" PRId64, directory->path, key.group,
             key.item);
    return name;
}

static tutti_status_t failed(const directory_t *directory, const char *verb, tt_kvs_key_t key)
{
    return tt_fail_errno("cannot %s the registry's file %s", verb, name_of(directory, key).text);
}

static struct flock lock_on(int byte)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

static bool take_lock(int file, int byte)
{
    struct flock lock = lock_on(byte);

    return fcntl(file, F_OFD_SETLK, &lock) == 0;
}

/* Sets *file to -1 if it is missing. An entry may hold a job's secret, so another user's file is
 * refused. */
static tutti_status_t open_entry(const directory_t *directory, tt_kvs_key_t key, int flags,
                                 int *file)
{
    struct stat facts;

    *file = tt_open_private_file(name_of(directory, key).text, flags);
    if (*file < 0)
        return errno == ENOENT && !(flags & O_CREAT) ? TUTTI_OK : failed(directory, "open", key);
    if (fstat(*file, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_uid == geteuid())
        return TUTTI_OK;
    tt_close(file);
    return tt_fail(TUTTI_ERR_SYSTEM, "%s is no file of this user's; use a directory of your own",
                   name_of(directory, key).text);
}

/* Leaves *file owned and empty, or -1 if the key is taken. A dead owner's file is replaced rather
 * than rewritten, since someone may still be reading it. */
static tutti_status_t own_file(const directory_t *directory, tt_kvs_key_t key, int *file)
{
    name_t name = name_of(directory, key);

    for (;;) {
        struct stat opened, named;
        tutti_status_t status = TUTTI_OK;

        TT_TRY(open_entry(directory, key, O_RDWR | O_CREAT, file));
        bool owned = take_lock(*file, OWNED_BYTE);
        if (!owned && errno != EAGAIN && errno != EACCES)
            status = failed(directory, "lock", key);
        if (owned && fstat(*file, &opened) == 0 && stat(name.text, &named) == 0 &&
            opened.st_ino == named.st_ino) {
            if (opened.st_size == 0)
                return TUTTI_OK;
            if (unlink(name.text) != 0)
                status = failed(directory, "replace", key);
        }
        tt_close(file);
        if (!owned || status != TUTTI_OK)
            return status;
    }
}

static void give_up(const directory_t *directory, tt_kvs_key_t key, int file)
{
    unlink(name_of(directory, key).text);
    tt_close(&file);
}

static bool write_all(int file, const char *data, size_t bytes)
{
    for (ssize_t done; bytes > 0; data += done, bytes -= (size_t)done)
        if ((done = write(file, data, bytes)) <= 0)
            return false;
    return true;
}

static tutti_status_t put(tt_kvs_t *kvs, tt_kvs_key_t key, const void *data, size_t bytes,
                          bool *taken)
{
    directory_t *directory = (directory_t *)kvs;
    int file;

    TT_TRY(own_file(directory, key, &file));
    *taken = file < 0;
    if (*taken)
        return TUTTI_OK;

    held_t *held = malloc(sizeof *held);
    tutti_status_t status = TUTTI_OK;

    if (held)
        *held = (held_t){key, file};
    if (!write_all(file, data, bytes) || fdatasync(file) != 0 || !take_lock(file, COMPLETE_BYTE))
        status = failed(directory, "write", key);
    else if (!held || !tsearch(held, &directory->held, tt_kvs_compare_keys))
        status = tt_no_memory("a registry entry");
    if (status != TUTTI_OK) {
        give_up(directory, key, file);
        free(held);
    }
    return status;
}

static tutti_status_t read_if_live(const directory_t *directory, tt_kvs_key_t key, int file,
                                   tt_kvs_entry_t *entry)
{
    struct flock lock = lock_on(COMPLETE_BYTE);
    struct stat facts;

    if (fcntl(file, F_OFD_GETLK, &lock) != 0 || fstat(file, &facts) != 0)
        return failed(directory, "examine", key);
    if (lock.l_type == F_UNLCK || facts.st_size == 0 || facts.st_size > TT_KVS_MAX_ENTRY_BYTES)
        return TUTTI_OK;

    void *data = malloc((size_t)facts.st_size);
    if (!data)
        return tt_no_memory("a registry entry");
    if (pread(file, data, (size_t)facts.st_size, 0) == facts.st_size) {
        *entry = (tt_kvs_entry_t){data, (size_t)facts.st_size};
        return TUTTI_OK;
    }

    tutti_status_t status = failed(directory, "read", key);
    free(data);
    return status;
}

static tutti_status_t get_one(const directory_t *directory, tt_kvs_key_t key, tt_kvs_entry_t *entry)
{
    int file;

    TT_TRY(open_entry(directory, key, O_RDONLY, &file));
    if (file < 0)
        return TUTTI_OK;

    tutti_status_t status = read_if_live(directory, key, file, entry);
    tt_close(&file);
    return status;
}

static tutti_status_t get_any_rank(const directory_t *directory, tt_kvs_key_t key,
                                   tt_kvs_entry_t *entry)
{
    struct dirent **files;
    char stem[32];
    int rank;
    size_t length = (size_t)snprintf(stem, sizeof stem, STEM, key.group);
    int count = scandir(directory->path, &files, NULL, NULL);
    tutti_status_t status = TUTTI_OK;

    if (count < 0)
        return tt_fail_errno("cannot list the registry's directory %s", directory->path);
    for (int i = 0; i < count; i++) {
        if (status == TUTTI_OK && !entry->data && strncmp(files[i]->d_name, stem, length) == 0 &&
            tt_parse_int(files[i]->d_name + length, 0, TUTTI_MAX_RANKS, &rank))
            status = get_one(directory, (tt_kvs_key_t){key.group, rank}, entry);
        free(files[i]);
    }
    free(files);
    return status;
}

static tutti_status_t get(tt_kvs_t *kvs, tt_kvs_key_t key, tt_kvs_entry_t *entry)
{
    *entry = (tt_kvs_entry_t){NULL, 0};
    return (key.item == TT_ITEM_ANY_RANK ? get_any_rank : get_one)((directory_t *)kvs, key, entry);
}

static void drop(tt_kvs_t *kvs, tt_kvs_key_t key)
{
    directory_t *directory = (directory_t *)kvs;
    held_t *held = tt_tree_find(&key, &directory->held, tt_kvs_compare_keys);

    if (!held)
        return;
    tdelete(held, &directory->held, tt_kvs_compare_keys);
    give_up(directory, key, held->file);
    free(held);
}

static void close_directory(tt_kvs_t *kvs)
{
    directory_t *directory = (directory_t *)kvs;

    for (const held_t *held; (held = tt_tree_any(directory->held));)
        drop(kvs, held->key);
    free(directory);
}

tutti_status_t tt_kvs_open_directory(const char *path, tt_kvs_t **kvs)
{
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        return tt_fail_errno("cannot make the registry's directory %s", path);

    directory_t *directory = calloc(1, sizeof *directory);
    struct stat facts;

    if (!directory)
        return tt_no_memory("a registry");
    if (realpath(path, directory->path) && stat(directory->path, &facts) == 0) {
        if (S_ISDIR(facts.st_mode)) {
            directory->kvs = (tt_kvs_t){put, get, drop, close_directory};
            *kvs = &directory->kvs;
            return TUTTI_OK;
        }
        errno = ENOTDIR;
    }

    tutti_status_t status = tt_fail_errno("cannot open the registry's directory %s", path);
    free(directory);
    return status;
}
