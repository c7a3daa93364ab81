// Binds the launchers' calls to a table that the tuner fills with CUDA driver calls. It mirrors `Calls` in gpu.rs.
struct loopsmith_table {
  char *(*allocate)(long);
  void (*release)(char *);
  int (*copy)(const void *, const void *, long, long, long, int);
  int (*launch)(const char *, const unsigned *, void **);
  int (*wait)();
};
extern "C" {
loopsmith_table loopsmith_calls;
}

static int loopsmith_launch(const char *kernel, long gx, long gy, long gz, int bx, int by, int bz, void **arguments) {
  const unsigned shape[] = {(unsigned)gx, (unsigned)gy, (unsigned)gz, (unsigned)bx, (unsigned)by, (unsigned)bz};
  return loopsmith_calls.launch(kernel, shape, arguments);
}

#define loopsmith_allocate loopsmith_calls.allocate
#define loopsmith_release loopsmith_calls.release
#define loopsmith_copy loopsmith_calls.copy
#define loopsmith_wait loopsmith_calls.wait
#define LOOPSMITH_LAUNCH(kernel, ...) loopsmith_launch(#kernel, __VA_ARGS__)
static void loopsmith_lost() {}
