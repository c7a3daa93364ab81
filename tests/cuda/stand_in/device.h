// The stand-in's device: it serves the requests on standard input in `tune emulate`, so its memory is out of the
// program's reach, and the emulator checks each access of a kernel. It follows the kernels and their table, `kernels`.
#include <string.h>
#include "requests.h"

static void receive(void *data, long bytes) {
  if (!move_all(read, STDIN_FILENO, data, bytes)) _exit(0);
}

static void answer(const void *data, long bytes) {
  if (!move_all(write, STDOUT_FILENO, data, bytes)) _exit(0);
}

// The table holds functions, since no code may run before the emulator has bound its hooks.
static Kernel find(const char *name) {
  for (auto *each = kernels; *each; each++)
    if (!strcmp((*each)().name, name)) return (*each)();
  abort();
}

static long count_arguments(const Kernel &kernel) {
  long count = 0;
  while (kernel.sizes[count]) count++;
  return count;
}

static void launch(const Request &request) {
  const Kernel kernel = find(request.kernel);
  const long count = count_arguments(kernel);
  void **arguments = (void **)calloc(count + 1, sizeof(void *));
  for (long at = 0; at < count; at++) receive(arguments[at] = malloc(kernel.sizes[at]), kernel.sizes[at]);
  const unsigned *grid = request.grid, *block = request.block;
  loopsmith_start({kernel.name, {grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]}, request.shared_bytes, 0,
                   arguments, kernel.run, kernel.sizes});
  for (long at = 0; at < count; at++) free(arguments[at]);
  free(arguments);
  answer("", 1);
}

extern "C" void loopsmith_main() {
  for (Request request;;) {
    receive(&request, sizeof request);
    if (request.kind == Request::allocate) {
      const char *address = loopsmith_allocate(request.bytes, 0);
      answer(&address, sizeof address);
    } else if (request.kind == Request::release) {
      loopsmith_release(request.address, 0);
    } else if (request.kind == Request::write) {
      receive(request.address, request.bytes);
    } else if (request.kind == Request::read) {
      answer(request.address, request.bytes);
    } else if (request.kind == Request::describe) {
      const long count = count_arguments(find(request.kernel));
      answer(&count, sizeof count);
      answer(find(request.kernel).sizes, count * sizeof(long));
    } else {
      launch(request);
    }
  }
}
