/* Calls iteration(counter, stream, ahead) for each counter from first to last. As many runs of `length` iterations as
   there are come from one graph. If its kernels use the counter, they add *ahead to it, which each run moves on. */
template <class Iteration>
static void loopsmith_repeat(long first, long last, long length, int uses_counter, loopsmith_stream on, int &ok, Iteration iteration) {
  const long times = (last - first + 1) / length;
  if (ok && times > 1) {
    char *ahead = uses_counter ? loopsmith_allocate(sizeof(long), on) : 0;
    const auto advance = [&](long by, loopsmith_stream stream) {
      void *arguments[] = {&ahead, &by};
      ok = ok && (!uses_counter || (ahead && LOOPSMITH_LAUNCH(loopsmith_advance, 1, 1, 1, 1, 0, stream, arguments)));
    };
    advance(0, on);
    if (const loopsmith_stream recording = ok ? loopsmith_record(on) : 0) {
      for (long step = 0; step < length; step++) iteration(first + step, recording, ahead);
      advance(length, recording);
      ok = loopsmith_replay(recording, ok ? times : 0, on) && ok;
      first += times * length;
    }
    loopsmith_release(ahead, on);
  }
  for (; ok && first <= last; first++) iteration(first, on, 0);
}
