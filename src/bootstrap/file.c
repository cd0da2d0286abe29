/* Bootstrap at a path: rank 0 writes a unique id there. A file left by a killed job leads nowhere,
 * since its socket and secret died with that job, and the next rank 0 writes over it. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bootstrap/root.h"
#include "net/descriptor.h"

/* Opening the directory also makes NFS forget that a name was missing from it. */
static bool refresh_directory(const tt_root_t *root)
{
    char path[sizeof root->text];

    memcpy(path, root->text, sizeof path);

    int directory = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory >= 0)
        close(directory);
    return directory >= 0 || (errno != ENOENT && errno != ENOTDIR);
}

tutti_status_t tt_name_bootstrap_file(const char *path, tt_root_t *root)
{
    struct stat status;
    bool is_directory = stat(path, &status) == 0 && S_ISDIR(status.st_mode);

    snprintf(root->text, sizeof root->text, "%s%s", path, is_directory ? "/tutti-meeting" : "");
    root->is_file = true;
    root->tcp = TT_TCP_ON_REQUEST;
    if (!refresh_directory(root))
        return tt_fail(TUTTI_ERR_INVALID,
                       "cannot bootstrap at %.800s: its directory does not exist", path);
    return TUTTI_OK;
}

static void accept_with_secret(const tt_unique_id_t *unique_id, const tt_settings_t *settings,
                               tt_root_t *root)
{
    tt_accept_unique_id(unique_id, root);
    tt_auth_add_secret(&root->auth, settings->secret, strlen(settings->secret));
}

/* An empty file will do, as from mktemp. Any other that Tutti did not write is left alone. */
static tutti_status_t read_unique_id(const tt_root_t *root, int file, tt_unique_id_t *unique_id)
{
    struct stat status;

    memset(unique_id, 0, sizeof *unique_id);
    if (fstat(file, &status) != 0)
        return tt_fail_errno("cannot bootstrap at %.800s", root->text);
    if (status.st_uid != geteuid() && geteuid() != 0)
        return tt_fail(TUTTI_ERR_INVALID, "cannot bootstrap at %.800s: it belongs to another user",
                       root->text);

    ssize_t got = S_ISREG(status.st_mode) ? pread(file, unique_id, sizeof *unique_id, 0) : 1;
    if (got > 0 && strncmp(unique_id->magic, TT_UNIQUE_ID_MAGIC, sizeof unique_id->magic) != 0)
        return tt_fail(
            TUTTI_ERR_INVALID,
            "cannot bootstrap at %.800s: it holds something else; give a new name, an empty "
            "file or a directory",
            root->text);
    return TUTTI_OK;
}

static bool is_still_named(const tt_root_t *root, int file)
{
    struct stat opened;
    struct stat named;

    return fstat(file, &opened) == 0 && stat(root->text, &named) == 0 &&
           opened.st_ino == named.st_ino;
}

/* Where the file system has no locks, a second rank 0 goes unnoticed until the timeout. */
static tutti_status_t lock_file(const tt_root_t *root, int *file, bool *taken)
{
    for (int tries = 0; tries < 8; tries++) {
        tt_close(file);
        *file = tt_open_private_file(root->text, O_RDWR | O_CREAT);
        if (*file < 0)
            return tt_fail_errno("cannot create the bootstrap file %.800s", root->text);
        *taken = flock(*file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        if (*taken)
            return tt_fail(TUTTI_ERR_SYSTEM, "another rank 0 is using %.800s", root->text);
        if (is_still_named(root, *file))
            break;
    }
    return TUTTI_OK;
}

static tutti_status_t claim_file(const tt_root_t *root, const tt_unique_id_t *unique_id, int *file,
                                 bool *taken)
{
    tt_unique_id_t old;

    TT_TRY(lock_file(root, file, taken));
    TT_TRY(read_unique_id(root, *file, &old));
    tt_request_tcp(root, false);
    fchmod(*file, 0600);
    if (pwrite(*file, unique_id, sizeof *unique_id, 0) != sizeof *unique_id) {
        tt_set_system_error("cannot write the bootstrap file %.800s", root->text);
        unlink(root->text);
        return TUTTI_ERR_SYSTEM;
    }
    /* NFS writes back when any descriptor of the file is closed. */
    int copy = fcntl(*file, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0)
        close(copy);
    return TUTTI_OK;
}

tutti_status_t tt_post_bootstrap_file(tt_root_t *root, const tt_settings_t *settings, int *file,
                                      bool *taken)
{
    tt_unique_id_t unique_id;

    TT_TRY(tt_make_unique_id(settings->interface, &unique_id));

    tutti_status_t status = claim_file(root, &unique_id, file, taken);
    if (status == TUTTI_OK)
        accept_with_secret(&unique_id, settings, root);
    else
        tt_close(file);
    return status;
}

void tt_remove_bootstrap_file(const tt_root_t *root, int *file)
{
    if (*file < 0)
        return;
    tt_request_tcp(root, false);
    unlink(root->text);
    tt_close(file);
}

tutti_status_t tt_read_bootstrap_file(tt_root_t *root, const tt_settings_t *settings)
{
    tt_unique_id_t unique_id;

    refresh_directory(root);

    int file = tt_open_private_file(root->text, O_RDONLY);
    if (file < 0)
        return errno == ENOENT || errno == ESTALE
                   ? TUTTI_OK
                   : tt_fail_errno("cannot read the bootstrap file %.800s", root->text);

    tutti_status_t status = read_unique_id(root, file, &unique_id);
    tt_close(&file);
    if (status == TUTTI_OK && tt_unique_id_is_valid(&unique_id))
        accept_with_secret(&unique_id, settings, root);
    return status == TUTTI_ERR_SYSTEM && errno == ESTALE ? TUTTI_OK : status;
}

static void name_request(const tt_root_t *root, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s.tutti-remote", root->text);
}

void tt_request_tcp(const tt_root_t *root, bool wanted)
{
    char path[PATH_MAX];

    name_request(root, path);
    if (wanted) {
        int file = tt_open_private_file(path, O_WRONLY | O_CREAT);

        tt_close(&file);
    } else {
        unlink(path);
    }
}

bool tt_is_tcp_requested(const tt_root_t *root)
{
    char path[PATH_MAX];

    name_request(root, path);
    refresh_directory(root);
    return access(path, F_OK) == 0;
}

bool tt_has_rank_ended(const tt_root_t *root)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s" TT_ENDED_SUFFIX, root->text);
    return access(path, F_OK) == 0;
}
