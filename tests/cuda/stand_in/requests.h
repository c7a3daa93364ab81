// What runtime.cpp asks of device.h, through the pipes between their two processes.
#include <unistd.h>

struct Request {
  enum { allocate, release, write, read, describe, launch } kind;
  // Of memory; the bytes follow a `write`, and answer a `read`. `allocate` is answered with an address.
  char *address;
  long bytes;
  // `describe` is answered with the number of its arguments and the size of each. Their values follow a `launch`.
  char kernel[256];
  unsigned grid[3], block[3], shared_bytes;
};

// Calls `move`, which is `read` or `write`, until all bytes are through. Returns false if the other process has gone.
template <class Move> static bool move_all(Move move, int pipe, const void *data, long bytes) {
  for (long done = 0, more; done < bytes; done += more)
    if ((more = move(pipe, (char *)data + done, bytes - done)) <= 0) return false;
  return true;
}
