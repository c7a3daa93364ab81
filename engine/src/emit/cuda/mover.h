
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>
#ifndef _Bool
#define _Bool bool
#endif

/* Stores to `host` the elements in which `after` differs from `before`. */
typedef void loopsmith_storer(char *host, const char *before, const char *after, long bytes);
template <int Size> static void loopsmith_store_changes(char *host, const char *before, const char *after, long bytes) {
  for (long at = 0; at < bytes; at += Size)
    if (memcmp(before + at, after + at, Size)) memcpy(host + at, after + at, Size);
}

/* Copies those of the bytes that can be read. The system does it, so an address that is not mapped is no fault. */
static inline int loopsmith_fetch_readable(char *to, char *from, long bytes) {
  const long page = 4096;
  for (long done = 0, most = bytes; done < bytes; most = page - (unsigned long)(from + done) % page) {
    const size_t length = most < bytes - done ? most : bytes - done;
    const iovec local = {to + done, length}, remote = {from + done, length};
    const long fetched = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
    if (fetched < 0 && errno != EFAULT) return 0;
    done += fetched > 0 ? fetched : page - (unsigned long)(from + done) % page;
  }
  return 1;
}

namespace {
/* Moves some bytes of one array between the host and the device: while (mover.pass(to_device)) mover.add(...);
   The first pass sees how the bytes lie. The second copies them straight if they lie in few pieces. Otherwise they go
   through a buffer with the device's layout, so that one copy does, and the host's bytes in between are left alone. */
class loopsmith_mover {
 public:
  /* With `may_be_absent`, the bytes for the device may be more than the caller has.
     With a `storer`, those for the host may be more than were written, and only the elements that changed are stored. */
  loopsmith_mover(char *device, bool may_be_absent, loopsmith_storer *storer, int &ok)
      : device_(device), may_be_absent_(may_be_absent), storer_(storer), ok_(ok) {}
  ~loopsmith_mover() { free(buffer_); }

  bool pass(bool to_device) {
    finish_piece();
    if (stage_ == idle) {
      if (!ok_ || !loopsmith_moves_data) return false;
      to_device_ = to_device, copies_ = rows_ = 0, stage_ = surveying;
    } else if (stage_ == surveying && copies_ > 0) {
      stage_ = start_buffer() ? buffered : straight;
    } else {
      if (stage_ == buffered) finish_buffer();
      stage_ = idle;
    }
    return stage_ != idle;
  }

  /* `rows` runs of `width` bytes, `pitch` apart, from `host` on one side and from the offset `at` on the other. */
  void add(const void *host, long at, long width, long rows, long pitch) {
    const long bridged = may_be_absent_ && to_device_ ? 4096 : 0;
    if (rows == 1 || pitch <= width + bridged) width += (rows - 1) * pitch, rows = 1;
    const long ahead = at - piece_.at;
    const bool follows = ahead >= 0 && ahead <= piece_.width + bridged && (unsigned long)host - (unsigned long)piece_.host == (unsigned long)ahead;
    if (rows == 1 && piece_.rows == 1 && follows) {
      if (ahead + width > piece_.width) piece_.width = ahead + width;
      return;
    }
    finish_piece();
    piece_ = {(char *)host, at, width, rows, pitch};
  }

 private:
  void finish_piece() {
    const piece own = piece_;
    piece_.rows = 0;
    if (own.rows == 0 || !ok_) return;
    if (stage_ == surveying) {
      const long end = own.at + (own.rows - 1) * own.pitch + own.width;
      if (copies_ == 0 || own.at < start_) start_ = own.at;
      if (copies_ == 0 || end > end_) end_ = end;
      copies_++, rows_ += own.rows;
    } else if (stage_ == straight) {
      copy(own.host, own.at, own.width, own.rows, own.pitch);
    } else {
      for (long row = 0; row < own.rows; row++) pass_through_buffer(own.host + row * own.pitch, own.at + row * own.pitch, own.width);
    }
  }

  void copy(char *host, long at, long width, long rows, long pitch) {
    char *const device = device_ + at;
    ok_ = ok_ && loopsmith_copy(to_device_ ? device : host, to_device_ ? host : device, width, rows, pitch, to_device_);
  }

  /* A storer's buffer has room for the results from the start, since nothing may fail once they are being stored. */
  bool start_buffer() {
    const long bytes = end_ - start_, call_in_bytes = 16384, row_in_bytes = 128;
    const bool is_needed = storer_ || (may_be_absent_ && to_device_);
    if (!is_needed && (copies_ - 1) * call_in_bytes + (rows_ - copies_) * row_in_bytes <= bytes) return false;
    if (to_device_ || !storer_) {
      buffer_ = (char *)calloc(storer_ ? 2 : 1, bytes), buffer_start_ = start_, results_ = storer_ ? bytes : 0;
      if (!buffer_ && is_needed) ok_ = 0;
      if (!buffer_) return false;
    }
    if (!to_device_) copy(buffer_ + results_ + (start_ - buffer_start_), start_, bytes, 1, 0);
    return true;
  }

  void pass_through_buffer(char *host, long at, long bytes) {
    char *const own = buffer_ + (at - buffer_start_);
    if (to_device_ && may_be_absent_) ok_ = ok_ && loopsmith_fetch_readable(own, host, bytes);
    else if (to_device_) memcpy(own, host, bytes);
    else if (storer_) storer_(host, own, own + results_, bytes);
    else memcpy(host, own, bytes);
  }

  void finish_buffer() {
    if (to_device_) copy(buffer_, start_, end_ - start_, 1, 0);
    if (!storer_) free(buffer_), buffer_ = 0;
  }

  char *const device_;
  const bool may_be_absent_;
  loopsmith_storer *const storer_;
  int &ok_;
  enum { idle, surveying, straight, buffered } stage_ = idle;
  bool to_device_ = false;
  /* What has been added, and may yet grow. */
  struct piece { char *host; long at, width, rows, pitch; } piece_ = {};
  /* What the first pass found. */
  long copies_ = 0, rows_ = 0, start_ = 0, end_ = 0;
  /* It holds the array from the offset `buffer_start_` on, and `results_` bytes further what comes back. */
  char *buffer_ = 0;
  long buffer_start_ = 0, results_ = 0;
};
}
