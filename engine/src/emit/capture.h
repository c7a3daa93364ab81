/* Under private names, so that they clash with nothing that the user's file declares or includes. */
extern char *loopsmith_getenv(const char *) __asm__("getenv");
extern int loopsmith_creat(const char *, unsigned) __asm__("creat");
extern long loopsmith_pwrite(int, const void *, unsigned long, long) __asm__("pwrite");
extern int loopsmith_ftruncate(int, long) __asm__("ftruncate");
extern int loopsmith_close(int) __asm__("close");
extern int loopsmith_rename(const char *, const char *) __asm__("rename");

static char loopsmith_final_path[4096], loopsmith_partial_path[4200];
static int loopsmith_file, loopsmith_is_whole;
static long loopsmith_position;

static void loopsmith_capture_open(const char *ls_region) {
  __builtin_snprintf(loopsmith_final_path, 4096, "%s/%s", loopsmith_getenv("LOOPSMITH_CAPTURE"), ls_region);
  __builtin_snprintf(loopsmith_partial_path, 4200, "%s.partial", loopsmith_final_path);
  loopsmith_file = loopsmith_creat(loopsmith_partial_path, 0600);
  loopsmith_is_whole = 1;
  loopsmith_position = 0;
}

/* Writes at ls_place bytes past the current position, which does not move. */
static void loopsmith_capture_write(const void *ls_data, long ls_length, long ls_place) {
  for (long ls_done = 0, ls_more; loopsmith_is_whole && ls_done < ls_length; ls_done += ls_more) {
    const long ls_at = loopsmith_position + ls_place + ls_done;
    const char *const ls_from = (const char *)ls_data + ls_done;
    const long ls_left = ls_length - ls_done, ls_page = 4096 - (long)((unsigned long)ls_from % 4096);
    ls_more = loopsmith_pwrite(loopsmith_file, ls_from, ls_left, ls_at);
    if (ls_more < 0) ls_more = loopsmith_pwrite(loopsmith_file, ls_from, ls_left < ls_page ? ls_left : ls_page, ls_at);
    /* Where tests keep the region from a page, that need not be mapped (EFAULT), and it is left as zeros. */
    if (ls_more < 0 && *loopsmith_errno() == 14) ls_more = ls_page;
    loopsmith_is_whole = ls_more > 0;
  }
}

static void loopsmith_capture_advance(long ls_length) { loopsmith_position += ls_length; }

static void loopsmith_capture_close(void) {
  loopsmith_is_whole &= !loopsmith_ftruncate(loopsmith_file, loopsmith_position);
  if (!loopsmith_close(loopsmith_file) && loopsmith_is_whole)
    loopsmith_rename(loopsmith_partial_path, loopsmith_final_path);
}

/* Writes three pieces of text beside the region's file, as the cause of its first failed guard. Returns 0. */
#define loopsmith_capture_refuse(...) (ls_0has_refused ? 0 : (ls_0has_refused = 1, loopsmith_capture_cause(ls_0region, __VA_ARGS__)))
static int loopsmith_capture_cause(const char *ls_region, const char *ls_first, const char *ls_second, const char *ls_third) {
  char ls_path[4200], ls_text[1000];
  __builtin_snprintf(ls_path, sizeof ls_path, "%s/%s.refused", loopsmith_getenv("LOOPSMITH_CAPTURE"), ls_region);
  __builtin_snprintf(ls_text, sizeof ls_text, "%s%s%s", ls_first, ls_second, ls_third);
  const int ls_file = loopsmith_creat(ls_path, 0600);
  loopsmith_pwrite(ls_file, ls_text, __builtin_strlen(ls_text), 0);
  loopsmith_close(ls_file);
  return 0;
}

/* Names two of the sorted spans that overlap. */
#define loopsmith_capture_overlap(spans, count, texts) \
  for (long ls_0i = 0; ls_0i < count && !ls_0has_refused; ls_0i++) \
    for (long ls_0j = ls_0i + 1; ls_0j < count && spans[ls_0j].ls_start < spans[ls_0i].ls_end; ls_0j++) \
      if (spans[ls_0i].ls_written || spans[ls_0j].ls_written) \
        loopsmith_capture_refuse(texts[spans[ls_0i].ls_argument], " overlaps ", \
                                 spans[ls_0i].ls_argument == spans[ls_0j].ls_argument ? "itself" : texts[spans[ls_0j].ls_argument])
