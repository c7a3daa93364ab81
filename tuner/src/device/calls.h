// Binds the launchers' calls to a table that the tuner fills for a GPU or for the emulator. It mirrors calls.rs.
struct loopsmith_launch {
  const char *name;
  unsigned grid[3], block[3], shared_bytes;
  void *stream, **arguments;
  // For the emulator: runs one thread, and the size of each argument, then 0.
  void (*run)(void **);
  const long *sizes;
};

struct loopsmith_table {
  char *(*allocate)(long);
  void (*release)(char *);
  int (*copy)(const void *, const void *, long, long, long, int);
  int (*launch)(const loopsmith_launch *);
  void *(*record)();
  int (*replay)(void *, long);
  int (*wait)();
};
extern "C" {
loopsmith_table loopsmith_calls;
// The emulator clears it to count launches at sizes too large to fill.
int loopsmith_moves_data = 1;
// The checker sets the first to have every launch take a kernel's general version. The second tells if one has not.
int loopsmith_stays_general, loopsmith_was_special;
// A call has failed because it needed a general version, and the library was built without those.
int loopsmith_lacked_general;
}

#ifndef LOOPSMITH_TWIN
#define LOOPSMITH_TWIN(kernel) 0, 0
#endif
static int loopsmith_start(const loopsmith_launch &launch) { return loopsmith_calls.launch(&launch); }

typedef void *loopsmith_stream;
#define loopsmith_allocate(bytes, stream) loopsmith_calls.allocate(bytes)
#define loopsmith_release(memory, stream) loopsmith_calls.release(memory)
#define loopsmith_copy loopsmith_calls.copy
#ifndef LOOPSMITH_DO_WITHOUT_GENERAL
#define LOOPSMITH_DO_WITHOUT_GENERAL 0
#endif
#define LOOPSMITH_SUITS(tests)                                             \
  ((!loopsmith_stays_general && (tests) && (loopsmith_was_special = 1)) || \
   (LOOPSMITH_DO_WITHOUT_GENERAL && (loopsmith_ok = 0, loopsmith_lacked_general = 1)))
#define LOOPSMITH_LAUNCH(kernel, x, y, z, threads, shared_bytes, stream, arguments)                                 \
  loopsmith_start({#kernel, {(unsigned)(x), (unsigned)(y), (unsigned)(z)}, {threads, 1, 1}, shared_bytes, stream, \
                   arguments, LOOPSMITH_TWIN(kernel)})
#define loopsmith_record(stream) loopsmith_calls.record()
#define loopsmith_replay(recording, times, stream) loopsmith_calls.replay(recording, times)
#define loopsmith_wait(stream) loopsmith_calls.wait()
static void loopsmith_lost() {}
