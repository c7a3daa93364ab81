/* Preloaded into the user's program. It reads the real files, and all that it changes goes to copies: the file /a/b
   becomes $LOOPSMITH_OVERLAY/a/b once it is written. The folder above that one is scratch, and is used as it is.

   A "name" is an absolute path without links, as the program believes it to be. This file's own work is done by
   system calls, since the library's functions lead back here. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A path that cannot exist. The copy of a removed file is a link to it. */
#define REMOVED "/proc/loopsmith-removed"
#define MAX_LINKS 40

typedef char Path[2 * PATH_MAX];

/* What a call does with a path. */
enum { READS = 0, FOLLOWS = 1, CHANGES = 2, CREATES = 4, EMPTIES = 8, OPENS = 16 };

static Path overlay;

/* The program may clear its environment later. */
__attribute__((constructor)) static void find_overlay(void) {
  if (!*overlay) snprintf(overlay, PATH_MAX, "%s", getenv("LOOPSMITH_OVERLAY") ?: REMOVED "/overlay");
}

static int is_under(const char *name, const char *folder, size_t length) {
  return !strncmp(name, folder, length) && (name[length] == '/' || !name[length]);
}

static int is_exempt(const char *name) {
  return is_under(name, "/proc", strlen("/proc")) || is_under(name, overlay, strrchr(overlay, '/') - overlay);
}

/* 0 if nothing is there. */
static mode_t mode_of(const char *path) {
  struct stat known;
  return syscall(SYS_newfstatat, AT_FDCWD, path, &known, AT_SYMLINK_NOFOLLOW) ? 0 : known.st_mode;
}

static int read_link(const char *path, Path target) {
  const long length = syscall(SYS_readlinkat, AT_FDCWD, path, target, PATH_MAX - 1);
  target[length < 0 ? 0 : length] = 0;
  return length > 0;
}

static int is_removed(const char *copy) {
  Path target;
  return read_link(copy, target) && !strcmp(target, REMOVED);
}

static char *copy_of(const char *name, Path copy) { return strcat(strcpy(copy, overlay), name); }

/* Where `name` is to be read. A folder that is in both places is listed without its changes. */
static const char *current(const char *name, Path buffer) {
  const mode_t mode = mode_of(copy_of(name, buffer));
  if (!mode || (S_ISDIR(mode) && S_ISDIR(mode_of(*name ? name : "/")))) return strcpy(buffer, *name ? name : "/");
  return is_removed(buffer) ? REMOVED : buffer;
}

static void leave_overlay(Path name) {
  const size_t length = strlen(overlay);
  if (is_under(name, overlay, length)) memmove(name, name + length, strlen(name + length) + 1);
}

/* The name of `path`, which is relative to the folder `at`. The root's is empty. Returns 0 if there is none. */
static int resolve(int at, const char *path, int use, Path name) {
  Path rest, link, target;
  find_overlay();
  *name = 0;
  if (*path != '/') {
    if (at != AT_FDCWD) sprintf(link, "/proc/self/fd/%d", at);
    if (!read_link(at == AT_FDCWD ? "/proc/self/cwd" : link, name) || *name != '/') return 0;
    if (!name[1]) *name = 0;
    leave_overlay(name);
  }
  if (strlen(path) >= PATH_MAX) return 0;
  char *next = strcpy(rest, path);
  for (int links = 0; *(next += strspn(next, "/"));) {
    const size_t length = strcspn(next, "/"), end = strlen(name);
    const char *const part = next;
    next += length;
    if (length <= 2 && !strncmp(part, "..", length)) {
      if (length == 2 && end) *strrchr(name, '/') = 0;
      continue;
    }
    if (end + 1 + length >= PATH_MAX) return 0;
    strncat(strcat(name, "/"), part, length);
    leave_overlay(name);
    /* The links in /proc are not paths. */
    if (!strcmp(name, "/proc")) return strlen(strcat(name, next)) < PATH_MAX;
    if ((!*next && !(use & FOLLOWS)) || !read_link(current(name, link), target)) continue;
    if (++links > MAX_LINKS || strlen(strcat(target, next)) >= PATH_MAX) return 0;
    name[*target == '/' ? 0 : end] = 0;
    next = strcpy(rest, target);
  }
  return 1;
}

/* Makes the folders above the copy of `name`, if the program sees the one that `name` is in. */
static int make_folders(const char *name) {
  Path folder, buffer;
  if (*name) *strrchr(strcpy(folder, name), '/') = 0;
  if (!*name || !S_ISDIR(mode_of(current(folder, buffer)))) return 0;
  for (char *slash = copy_of(name, buffer) + strlen(overlay); slash; slash = strchr(slash + 1, '/')) {
    *slash = 0;
    syscall(SYS_mkdirat, AT_FDCWD, buffer, 0700);
    *slash = '/';
  }
  return 1;
}

static int copy_file(const char *name, const char *copy, int use) {
  const mode_t mode = mode_of(name);
  Path target;
  if (S_ISDIR(mode)) return !syscall(SYS_mkdirat, AT_FDCWD, copy, 0700);
  if (read_link(name, target)) return !syscall(SYS_symlinkat, target, AT_FDCWD, copy);
  const int to = syscall(SYS_openat, AT_FDCWD, copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode & 0777);
  if (to < 0) return errno == EEXIST;
  long moved = 0;
  if (S_ISREG(mode) && !(use & EMPTIES)) {
    const int from = syscall(SYS_openat, AT_FDCWD, name, O_RDONLY | O_CLOEXEC);
    while ((moved = syscall(SYS_sendfile, to, from, NULL, 1L << 30)) > 0) {}
    close(from);
  }
  close(to);
  if (moved < 0) syscall(SYS_unlinkat, AT_FDCWD, copy, 0);
  return moved == 0;
}

static const char *place_for(const char *name, int use, Path buffer) {
  if (is_exempt(name)) return strcpy(buffer, name);
  if (!(use & CHANGES)) return current(name, buffer);
  const mode_t real = mode_of(name);
  if (mode_of(copy_of(name, buffer))) {
    if (!is_removed(buffer)) return buffer;
    return use & CREATES && !syscall(SYS_unlinkat, AT_FDCWD, buffer, 0) ? buffer : REMOVED;
  }
  const int is_device = real && !S_ISREG(real) && !S_ISDIR(real) && !S_ISLNK(real);
  if (is_device && use & OPENS) return strcpy(buffer, name);
  return make_folders(name) && (!real || copy_file(name, buffer, use)) ? buffer : REMOVED;
}

/* The path to hand to the C library in place of `path`. */
static const char *redirect(int at, const char *path, int use, Path buffer) {
  if (!path || !*path) return path;
  Path name;
  const int error = errno;
  const char *const place = resolve(at, path, use, name) ? place_for(name, use, buffer) : use & CHANGES ? REMOVED : path;
  errno = error;
  return place;
}

static int fail(int error) { return errno = error, -1; }

/* Hides the real file, once its copy has gone. */
static int mark_removed(const char *name) {
  Path copy;
  return mode_of(name) ? syscall(SYS_symlinkat, REMOVED, AT_FDCWD, copy_of(name, copy)) : 0;
}

/* A real folder stays in sight. */
static int remove_at(int at, const char *path, int flags) {
  Path name, copy;
  if (!*path || !resolve(at, path, READS, name)) return fail(ENOENT);
  if (is_exempt(name)) return syscall(SYS_unlinkat, AT_FDCWD, name, flags);
  const mode_t mode = mode_of(current(name, copy));
  if (!mode || !make_folders(name)) return fail(ENOENT);
  if (!S_ISDIR(mode) != !(flags & AT_REMOVEDIR)) return fail(S_ISDIR(mode) ? EISDIR : ENOTDIR);
  syscall(SYS_unlinkat, AT_FDCWD, copy_of(name, copy), flags);
  return S_ISDIR(mode) ? 0 : mark_removed(name);
}

static int rename_at(int from_at, const char *from, int to_at, const char *to, unsigned flags) {
  Path name, old, new;
  if (!*from || !resolve(from_at, from, READS, name) || !mode_of(current(name, old))) return fail(ENOENT);
  if (!is_exempt(name) && S_ISDIR(mode_of(name))) return fail(EXDEV);
  const char *const source = place_for(name, CHANGES, old);
  const char *const target = redirect(to_at, to, CHANGES | CREATES | (flags ? 0 : EMPTIES), new);
  if (syscall(SYS_renameat2, AT_FDCWD, source, AT_FDCWD, target, flags)) return -1;
  return is_exempt(name) || mode_of(source) ? 0 : mark_removed(name);
}

static int open_at(int at, const char *path, int flags, mode_t mode) {
  const int is_new = flags & O_CREAT && flags & O_EXCL;
  int use = OPENS | (flags & O_NOFOLLOW || is_new ? 0 : FOLLOWS);
  if (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) use |= CHANGES;
  if (flags & O_CREAT) use |= CREATES;
  if (flags & O_TRUNC && !is_new) use |= EMPTIES;
  return syscall(SYS_openat, at, redirect(at, path, use, (Path){0}), flags, mode);
}

static int stream_use(const char *mode) {
  if (*mode == 'r') return OPENS | FOLLOWS | (strchr(mode, '+') ? CHANGES : 0);
  return OPENS | FOLLOWS | CHANGES | CREATES | (*mode == 'w' && !strchr(mode, 'x') ? EMPTIES : 0);
}

/* As mkostemps, or with O_DIRECTORY as mkdtemp. */
static int make_temporary(char *pattern, int suffix, int flags) {
  static unsigned count;
  const long start = (long)strlen(pattern) - suffix - 6;
  if (start < 0 || strncmp(pattern + start, "XXXXXX", 6)) return fail(EINVAL);
  for (;;) {
    char digits[7];
    sprintf(digits, "%06x", (getpid() * 4099u + __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED)) & 0xffffff);
    memcpy(pattern + start, digits, 6);
    const int made = flags & O_DIRECTORY ? mkdir(pattern, 0700) : open_at(AT_FDCWD, pattern, flags | O_RDWR | O_CREAT | O_EXCL, 0600);
    if (made >= 0 || errno != EEXIST) return made;
  }
}

static FILE *temporary_stream(void) {
  Path path;
  find_overlay();
  const int file = make_temporary(strcat(strcpy(path, overlay), "-XXXXXX"), 0, 0);
  return file < 0 ? NULL : fdopen(file, "w+");
}

/* Under a name of its own in C, so that the headers' prototypes do not matter. */
#define REPLACE(type, function, parameters) \
  type own_##function parameters __asm__(#function); \
  type own_##function parameters
#define DEFINE(type, function, parameters, value) \
  REPLACE(type, function, parameters) { return value; }
#define FORWARD(type, function, parameters, arguments) \
  DEFINE(type, function, parameters, ((type(*) parameters)dlsym(RTLD_NEXT, #function))arguments)
#define WITH_64(define, type, function, ...) define(type, function, __VA_ARGS__) define(type, function##64, __VA_ARGS__)
#define OPEN(type, function, parameters, at) \
  REPLACE(type, function, parameters) { \
    va_list rest; \
    va_start(rest, flags); \
    const mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0; \
    va_end(rest); \
    return open_at(at, path, flags, mode); \
  }
#define AT(at, path, use) redirect(at, path, use, (Path){0})
#define HERE(path, use) AT(AT_FDCWD, path, use)
#define BY(flags) (flags & AT_SYMLINK_NOFOLLOW ? READS : FOLLOWS)
#define NEW (CHANGES | CREATES)

typedef const char *Text;

WITH_64(OPEN, int, open, (Text path, int flags, ...), AT_FDCWD)
WITH_64(OPEN, int, openat, (int at, Text path, int flags, ...), at)
DEFINE(int, __open_2, (Text path, int flags), open_at(AT_FDCWD, path, flags, 0))
DEFINE(int, __open64_2, (Text path, int flags), open_at(AT_FDCWD, path, flags, 0))
DEFINE(int, __openat_2, (int at, Text path, int flags), open_at(at, path, flags, 0))
DEFINE(int, __openat64_2, (int at, Text path, int flags), open_at(at, path, flags, 0))
WITH_64(DEFINE, int, creat, (Text path, mode_t mode), open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, mode))
WITH_64(FORWARD, FILE *, fopen, (Text path, Text mode), (HERE(path, stream_use(mode)), mode))
WITH_64(FORWARD, FILE *, freopen, (Text path, Text mode, FILE *file), (HERE(path, stream_use(mode)), mode, file))

WITH_64(DEFINE, FILE *, tmpfile, (void), temporary_stream())
WITH_64(DEFINE, int, mkstemp, (char *pattern), make_temporary(pattern, 0, 0))
WITH_64(DEFINE, int, mkstemps, (char *pattern, int suffix), make_temporary(pattern, suffix, 0))
WITH_64(DEFINE, int, mkostemp, (char *pattern, int flags), make_temporary(pattern, 0, flags))
WITH_64(DEFINE, int, mkostemps, (char *pattern, int suffix, int flags), make_temporary(pattern, suffix, flags))
DEFINE(char *, mkdtemp, (char *pattern), make_temporary(pattern, 0, O_DIRECTORY) ? NULL : pattern)

DEFINE(int, unlink, (Text path), remove_at(AT_FDCWD, path, 0))
DEFINE(int, unlinkat, (int at, Text path, int flags), remove_at(at, path, flags))
DEFINE(int, rmdir, (Text path), remove_at(AT_FDCWD, path, AT_REMOVEDIR))
DEFINE(int, remove, (Text path), remove_at(AT_FDCWD, path, S_ISDIR(mode_of(HERE(path, READS))) ? AT_REMOVEDIR : 0))
DEFINE(int, rename, (Text from, Text to), rename_at(AT_FDCWD, from, AT_FDCWD, to, 0))
DEFINE(int, renameat, (int at, Text from, int to_at, Text to), rename_at(at, from, to_at, to, 0))
DEFINE(int, renameat2, (int at, Text from, int to_at, Text to, unsigned flags), rename_at(at, from, to_at, to, flags))

FORWARD(int, mkdir, (Text path, mode_t mode), (HERE(path, NEW), mode))
FORWARD(int, mkdirat, (int at, Text path, mode_t mode), (at, AT(at, path, NEW), mode))
FORWARD(int, mkfifo, (Text path, mode_t mode), (HERE(path, NEW), mode))
FORWARD(int, symlink, (Text target, Text path), (target, HERE(path, NEW)))
FORWARD(int, symlinkat, (Text target, int at, Text path), (target, at, AT(at, path, NEW)))
FORWARD(int, link, (Text from, Text to), (HERE(from, CHANGES), HERE(to, NEW)))
FORWARD(int, linkat, (int at, Text from, int to_at, Text to, int flags),
        (at, AT(at, from, CHANGES | (flags & AT_SYMLINK_FOLLOW ? FOLLOWS : 0)), to_at, AT(to_at, to, NEW), flags))

WITH_64(FORWARD, int, truncate, (Text path, off_t length), (HERE(path, FOLLOWS | CHANGES), length))
FORWARD(int, chmod, (Text path, mode_t mode), (HERE(path, FOLLOWS | CHANGES), mode))
FORWARD(int, fchmodat, (int at, Text path, mode_t mode, int flags), (at, AT(at, path, BY(flags) | CHANGES), mode, flags))
FORWARD(int, chown, (Text path, uid_t user, gid_t group), (HERE(path, FOLLOWS | CHANGES), user, group))
FORWARD(int, fchownat, (int at, Text path, uid_t user, gid_t group, int flags),
        (at, AT(at, path, BY(flags) | CHANGES), user, group, flags))
FORWARD(int, utime, (Text path, void *times), (HERE(path, FOLLOWS | CHANGES), times))
FORWARD(int, utimes, (Text path, void *times), (HERE(path, FOLLOWS | CHANGES), times))
FORWARD(int, utimensat, (int at, Text path, void *times, int flags), (at, AT(at, path, BY(flags) | CHANGES), times, flags))

WITH_64(FORWARD, int, stat, (Text path, void *known), (HERE(path, FOLLOWS), known))
WITH_64(FORWARD, int, lstat, (Text path, void *known), (HERE(path, READS), known))
WITH_64(FORWARD, int, fstatat, (int at, Text path, void *known, int flags), (at, AT(at, path, BY(flags)), known, flags))
/* The same, before glibc 2.33. */
WITH_64(FORWARD, int, __xstat, (int version, Text path, void *known), (version, HERE(path, FOLLOWS), known))
WITH_64(FORWARD, int, __lxstat, (int version, Text path, void *known), (version, HERE(path, READS), known))
WITH_64(FORWARD, int, __fxstatat, (int version, int at, Text path, void *known, int flags),
        (version, at, AT(at, path, BY(flags)), known, flags))
FORWARD(int, statx, (int at, Text path, int flags, unsigned mask, void *known),
        (at, AT(at, path, BY(flags)), flags, mask, known))
FORWARD(int, access, (Text path, int mode), (HERE(path, FOLLOWS), mode))
FORWARD(int, faccessat, (int at, Text path, int mode, int flags), (at, AT(at, path, BY(flags)), mode, flags))
FORWARD(ssize_t, readlink, (Text path, char *target, size_t room), (HERE(path, READS), target, room))
FORWARD(void *, opendir, (Text path), (HERE(path, FOLLOWS)))
FORWARD(int, chdir, (Text path), (HERE(path, FOLLOWS)))
