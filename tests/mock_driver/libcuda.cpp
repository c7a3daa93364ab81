// A stand-in for NVIDIA's driver, so that the tuner's GPU path runs where there is no GPU. It finds the source of
// each module beside its CUBIN and runs its threads in turn, so it takes no barriers.
// As on a GPU, a bad address spoils the context for good.
// MOCK_GPUS has a letter for the model of each device. The device MOCK_SICK hangs for good from its first kernel on.
#include <dlfcn.h>
#include <glob.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>
#include <algorithm>
#include <chrono>
#include <cstring>
#include <fstream>
#include <regex>
#include <sstream>
#include <string>
#include <vector>

enum { success = 0, invalid_value = 1, no_device = 100, invalid_context = 201, not_found = 500, illegal_address = 700 };
enum { any_limit = 65536 };
enum { on_host = 1, on_device = 2 };
using Address = unsigned long long;

// Device addresses are host addresses with this bit flipped, so that mixing the two up faults.
static const Address tag = 1ULL << 60;
static int state = invalid_context;
static sigjmp_buf before_kernel;

static char *on_this_side(Address address) { return (char *)(address ^ tag); }

static std::string contents(const std::string &path) { return (std::stringstream() << std::ifstream(path).rdbuf()).str(); }

static std::string setting(const char *name, const char *otherwise) { return getenv(name) ? getenv(name) : otherwise; }

static int first_visible() { return atoi(setting("CUDA_VISIBLE_DEVICES", "0").c_str()); }

static void hang_if_sick(bool falls_sick) {
  const std::string marker = setting("TMPDIR", "") + "/sick";
  if (falls_sick && setting("MOCK_SICK", "") == std::to_string(first_visible())) std::ofstream{marker};
  while (std::ifstream(marker)) pause();
}

static int compile(void **module, const std::string &stem) {
  if ((*module = dlopen((stem + "-mock.so").c_str(), RTLD_NOW))) return success;
  std::string source = contents(stem + ".cu"), launchers;
  const std::regex kernel("__global__ void (?:__launch_bounds__\\([^)]*\\) )?(\\w+)\\(([^)]*)\\)");
  for (std::sregex_iterator each(source.begin(), source.end(), kernel), end; each != end; ++each) {
    std::stringstream parameters((*each)[2]);
    std::string untag, parameter;
    for (int at = 0; std::getline(parameters, parameter, ','); at++)
      if (const std::string word = "*(unsigned long *)a[" + std::to_string(at) + "]"; parameter.find('*') != std::string::npos)
        untag += "if (" + word + ") " + word + " ^= " + std::to_string(tag) + "UL;";
    const std::string name = (*each)[1];
    launchers += "extern \"C\" const long *run_" + name + "(const unsigned *s, void **a) { if (s) {" + untag +
                 "EACH_THREAD(s) twin_run(" + name + ", a);" + untag + "} return twin_sizes(" + name + "); }\n";
  }
  std::ofstream(stem + "-mock.cpp")
      << "#include \"" TWINS "\"\n#define EACH(at, count) for (at = 0; at < count; at++)\n"
      << "#define EACH_THREAD(s) gridDim = {s[0], s[1], s[2]}; loopsmith_hooks.touch = [](const volatile void *, long, int, void *) {}; "
      << "EACH(blockIdx.x, s[0]) EACH(blockIdx.y, s[1]) EACH(blockIdx.z, s[2]) EACH(threadIdx.x, s[3])\n" << source << launchers;
  const std::string command = "c++ -std=c++17 -O1 -w -shared -fPIC -nostdinc++ '" + stem + "-mock.cpp' -o '" + stem + "-mock.so'";
  return system(command.c_str()) == 0 && (*module = dlopen((stem + "-mock.so").c_str(), RTLD_NOW)) ? success : invalid_value;
}

// Runs a grid of the given shape, if there is one, and returns the sizes of the arguments.
using Kernel = const long *(*)(const unsigned *shape, void **arguments);
struct Launch {
  Kernel kernel;
  std::vector<unsigned> shape;
  std::vector<std::string> values;

  void run() {
    std::vector<void *> arguments;
    for (std::string &value : values) arguments.push_back(value.data());
    signal(SIGSEGV, [](int) { siglongjmp(before_kernel, 1); });
    if (sigsetjmp(before_kernel, 1)) state = illegal_address;
    else kernel(shape.data(), arguments.data());
    signal(SIGSEGV, SIG_DFL);
  }
};
// A stream that is being captured, and the graph that it becomes.
using Graph = std::vector<Launch>;

struct Copy2D {
  struct { size_t x, y; int memory; char *host; Address device; void *array; size_t pitch; } from, to;
  size_t width, height;
};

extern "C" {
int cuGetErrorString(int, const char **text) { return *text = "a mock error", success; }
int cuInit(unsigned) { return setting("CUDA_VISIBLE_DEVICES", "0").empty() ? no_device : success; }
int cuDriverGetVersion(int *version) { return *version = std::stoi(setting("MOCK_DRIVER", "13000")), success; }
int cuDeviceGetCount(int *count) {
  const std::string visible = setting("CUDA_VISIBLE_DEVICES", "");
  return *count = visible.empty() ? setting("MOCK_GPUS", "A").size() : 1 + std::count(visible.begin(), visible.end(), ','), success;
}
int cuDeviceGet(int *device, int) { return *device = 0; }
int cuDeviceGetName(char *name, int, int) { return sprintf(name, "Mock GPU %c", setting("MOCK_GPUS", "A").at(first_visible())), success; }
int cuDeviceGetAttribute(int *value, int attribute, int) {
  const int capability = std::stoi(setting("MOCK_CAPABILITY", "80"));
  return *value = attribute == 75 ? capability / 10 : attribute == 76 ? capability % 10 : any_limit, success;
}
int cuDevicePrimaryCtxRetain(void **context, int) { return *context = &state, success; }
int cuCtxSetCurrent(void *) { return state = success; }
int cuCtxSynchronize() { return hang_if_sick(false), state; }
int cuEventCreate(double **event, unsigned flags) { return *event = new double, flags ? invalid_value : state; }
int cuEventSynchronize(double *) { return state; }
int cuEventElapsedTime(float *milliseconds, double *start, double *end) { return *milliseconds = *end - *start, state; }
int cuEventRecord(double *event, void *) {
  return *event = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now().time_since_epoch()).count(), state;
}
int cuMemAlloc_v2(Address *address, size_t bytes) { return *address = (Address)memset(malloc(bytes), 0xff, bytes) ^ tag, state; }
int cuMemFree_v2(Address address) { return free(on_this_side(address)), state; }
int cuMemsetD8_v2(Address to, unsigned char value, size_t bytes) { return memset(on_this_side(to), value, bytes), state; }
int cuMemcpyHtoD_v2(Address to, const void *from, size_t bytes) { return memcpy(on_this_side(to), from, bytes), state; }
int cuMemcpyDtoH_v2(void *to, Address from, size_t bytes) { return memcpy(to, on_this_side(from), bytes), state; }
int cuMemcpy2DUnaligned_v2(const Copy2D *copy) {
  const auto row = [](const auto &side, size_t y) { return (side.memory == on_host ? side.host : on_this_side(side.device)) + y * side.pitch; };
  for (size_t y = 0; y < copy->height; y++) memcpy(row(copy->to, y), row(copy->from, y), copy->width);
  return copy->width > copy->to.pitch || copy->to.pitch > any_limit ? invalid_value : state;
}

int cuModuleLoadData(void **module, const char *image) {
  glob_t found;
  glob((std::string(getenv("TMPDIR")) + "/.*/*.cubin").c_str(), 0, nullptr, &found);
  for (size_t at = 0; state == success && at < found.gl_pathc; at++) {
    const std::string path = found.gl_pathv[at], cubin = contents(path);
    if (std::equal(cubin.begin(), cubin.end(), image, [](char a, char b) { return a == b; }))
      return compile(module, path.substr(0, path.size() - strlen(".cubin")));
  }
  return state == success ? not_found : state;
}
int cuModuleUnload(void *) { return state; }
int cuModuleGetFunction(void **function, void *module, const char *name) {
  return (*function = dlsym(module, (std::string("run_") + name).c_str())) ? state : not_found;
}

int cuFuncSetAttribute(Kernel, int, int) { return state; }
int cuLaunchKernel(Kernel kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned,
                   Graph *stream, void **arguments, void **) {
  if (state != success) return state;
  hang_if_sick(true);
  if (!gx || !gy || !gz || gy > 65535 || gz > 65535 || bx > 1024 || by * bz != 1) return invalid_value;
  Launch launch = {kernel, {gx, gy, gz, bx}, {}};
  for (const long *size = kernel(nullptr, nullptr); *size; size++) launch.values.emplace_back((char *)*arguments++, *size);
  return stream ? stream->push_back(launch) : launch.run(), success;
}

int cuStreamCreate(Graph **stream, unsigned) { return *stream = new Graph, state; }
int cuStreamBeginCapture_v2(Graph *, int) { return state; }
int cuStreamEndCapture(Graph *stream, Graph **graph) { return *graph = new Graph(*stream), state; }
int cuGraphInstantiateWithFlags(Graph **runnable, Graph *graph, unsigned long long) { return *runnable = new Graph(*graph), state; }
int cuGraphLaunch(Graph *runnable, void *) {
  for (Launch &launch : *runnable) launch.run();
  return state;
}
int cuStreamDestroy_v2(Graph *stream) { return delete stream, state; }
int cuGraphDestroy(Graph *graph) { return delete graph, state; }
int cuGraphExecDestroy(Graph *runnable) { return delete runnable, state; }
}
