// Preloaded, this makes the disk seem to fill up when a journal reaches ROOM bytes.
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int file, const void *bytes, size_t count) {
  char link[64], path[4096] = "";
  sprintf(link, "/proc/self/fd/%d", file);
  if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/journal")) {
    const long left = ROOM - lseek(file, 0, SEEK_END);
    if (left <= 0) return errno = ENOSPC, -1;
    if (count > (size_t)left) count = left;
  }
  return syscall(SYS_write, file, bytes, count);
}
